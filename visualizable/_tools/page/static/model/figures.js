/** Adds up a unit's figures when they are first asked for, since the first picture needs none. */

const AMOUNTS_ADDED = ["params", "flops", "spareFlops", "time", "memory"];
const REASONS_JOINED = ["unknown", "spareUnknown"];

/**
 * A scope has the analysis's figures. A single op, or a fused group, adds up what it holds.
 *
 * @param {import("./tree.js").Unit} unit
 */
export function figuresOf(unit) {
  if (unit.figures) return unit.figures;
  const [parts, figures] = [[...unit.own, ...unit.members.map(figuresOf)], {}];
  for (const key of AMOUNTS_ADDED)
    figures[key] = parts.reduce((sum, part) => sum + (part[key] ?? 0), 0);
  for (const key of REASONS_JOINED) figures[key] = parts.flatMap((part) => part[key]);
  return (unit.figures = Object.assign(figures, unit.scope));
}
