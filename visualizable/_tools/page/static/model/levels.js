/** Chooses the boxes to open: for the first picture, and for a picture of a given depth. */

import { sumOf } from "./collections.js";
import { openedWith, roleOf } from "./tree.js";

/** @import { Unit } from "./tree.js" */

const MOST_AT_FIRST = 26;
const FEW_STEPS = 6;

/**
 * Picks the boxes to open, so that the first picture shows the model's steps.
 *
 * @param {Unit} root
 */
export function firstOpen(root) {
  const blocks = blocksIn(root);
  const ranges = blocks.filter(({ kind }) => kind === "range"); // Their names tell of no layer.
  const open = new Set([...ranges, ...blocks.filter(hidesLoss)].map(({ path }) => path));
  const whole = workIn(root);
  /** @param {Unit} unit */
  const weight = (unit) => (whole ? workIn(unit) : unit.size);
  let closed = [...root.children];
  for (;;) {
    const candidates = closed.filter((unit) => (isBlock(unit) || isOnlyBox(unit)) && !unit.fold);
    const largest = candidates.find((unit) => weight(unit) * 2 > (whole || root.size));
    if (!largest) return open;
    const chain = openedWith(largest).filter((unit) => unit === largest || isBlock(unit));
    const inside = chain.at(-1).children;
    const fits = closed.length + inside.length <= MOST_AT_FIRST;
    const steps = closed.filter((unit) => unit.members.length && weight(unit));
    if (!fits && steps.length >= FEW_STEPS) return open;
    for (const { path } of chain) open.add(path);
    closed = [...closed.filter((unit) => unit !== largest), ...inside];
  }
}

/**
 * Lists the boxes to open for some levels. Only blocks are opened, and a lone one costs no level.
 *
 * @param {Unit} unit @param {number} depth @returns {string[]}
 */
export function openToDepth(unit, depth) {
  const lone = loneBoxIn(unit);
  return unit.members
    .filter((member) => member === lone || (depth > 1 && isBlock(member)))
    .flatMap((box) => [box.path, ...openToDepth(box, box === lone ? depth : depth - 1)]);
}

/**
 * Lists the blocks in a unit, each before those inside it.
 *
 * @param {Unit} unit @returns {Unit[]}
 */
function blocksIn(unit) {
  return unit.members.filter(isBlock).flatMap((block) => [block, ...blocksIn(block)]);
}

/**
 * A block with a loss beside an optimizer would pass for the optimizer if it were closed.
 *
 * @param {Unit} block
 */
function hidesLoss(block) {
  const hasLoss = block.members.some(({ kind }) => kind === "loss");
  return hasLoss && ["gradient", "update"].includes(roleOf(block));
}

/** @param {Unit} unit */
const isOneStep = ({ kind }) => kind !== null && kind !== "range";

/**
 * Finds a box like `main`, which does most of the work and has no peer to be told apart from.
 *
 * @param {Unit} unit
 */
function loneBoxIn(unit) {
  const blocks = unit.members.filter((member) => isBlock(member) || isOnlyBox(member));
  const weighty = blocks.filter(({ scope }) => scope?.params || scope?.hasUnknownWeights);
  const peers = weighty.length ? weighty : blocks;
  return peers.length === 1 && workIn(peers[0]) * 2 > workIn(unit) ? peers[0] : null;
}

/**
 * A block is made of steps. A layer, a loss, a metric, an optimizer and an op's helpers are one.
 *
 * @param {Unit} unit @returns {boolean}
 */
function isBlock(unit) {
  if (isOneStep(unit) || !unit.members.length) return false;
  return !unit.op || unit.members.some((member) => member.kind === "layer" || isBlock(member));
}

/**
 * A box that holds all of a graph's work is what the reader came to see, whatever it is.
 *
 * @param {Unit} unit
 */
function isOnlyBox(unit) {
  /** @param {Unit} other */
  const isEnd = ({ op }) => op && (op.role !== "op" || op.type === "Identity");
  const { parent, members } = unit;
  if (parent.parent || !members.length) return false;
  return parent.members.every((other) => other === unit || isEnd(other));
}

/**
 * Counts the drawn ops of the model itself, without its inputs, losses, metrics and optimizers.
 *
 * @param {Unit} unit @returns {number}
 */
function workIn(unit) {
  if (!unit.members.length) return unit.op?.role === "input" ? 0 : unit.model;
  if (isOneStep(unit) && !isOnlyBox(unit)) return unit.kind === "layer" ? unit.model : 0;
  return sumOf(unit.members, workIn);
}
