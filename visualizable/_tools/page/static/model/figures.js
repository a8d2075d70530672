/** Adds up a unit's figures when they are first asked for, since the first picture needs none. */

import { sumOf } from "./collections.js";

/** @import { Unit } from "./tree.js" */

/**
 * @typedef {"params" | "flops" | "time" | "memory"} Measure What the picture can be coloured by.
 * @typedef {{unknown: string[], spareUnknown: string[]}} Reasons Why there may be more FLOPs.
 * @typedef {Record<Measure | "spareFlops", number> & Reasons} Figures
 */

const AMOUNTS_ADDED = /** @type {const} */ (["params", "flops", "spareFlops", "time", "memory"]);
const REASONS_JOINED = /** @type {const} */ (["unknown", "spareUnknown"]);

/**
 * A scope has the analysis's figures. A single op, or a fused group, adds up what it holds.
 *
 * @param {Unit} unit @returns {Figures}
 */
export function figuresOf(unit) {
  if (unit.figures) return unit.figures;
  const parts = [...unit.own, ...unit.members.map(figuresOf)];
  const figures = /** @type {Figures} */ ({});
  for (const key of AMOUNTS_ADDED) figures[key] = sumOf(parts, (part) => part[key]);
  for (const key of REASONS_JOINED) figures[key] = parts.flatMap((part) => part[key]);
  return (unit.figures = Object.assign(figures, unit.scope));
}

/**
 * Gives what a unit is coloured by. A fold has the amount of its greatest repeat, so it compares
 * with its neighbours as one block does. FLOPs that the outputs do not need count too.
 *
 * @param {Unit} unit @param {Measure} measure
 */
export function heatOf(unit, measure) {
  return (unit.fold ? unit.counterparts : [unit])
    .map(figuresOf)
    .map((figures) => figures[measure] + (measure === "flops" ? figures.spareFlops : 0))
    .reduce((most, amount) => Math.max(most, amount));
}
