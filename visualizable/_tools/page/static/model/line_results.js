/** Chooses what a click on a line of source selects. */

import { hasLine, lastFrameOf } from "./graph.js";
import { lastPart } from "./text.js";
import { ancestorsOf, isDetail } from "./tree.js";

/**
 * @import { Side } from "../diff/packed_reports.js"
 * @import { Viewer } from "../viewer.js"
 * @import { Op } from "./graph.js"
 * @import { Stack } from "./packed.js"
 */

/**
 * @typedef {object} Line
 * @property {string} file
 * @property {number} line
 * @property {Side} [side] Of a comparison.
 */

/**
 * Names the result of a line's first run, or the scope of what it called.
 *
 * @param {Viewer} viewer
 * @param {Op[]} ops All that the line made.
 * @param {Line} line
 */
export function resultOfLine({ data, scene }, ops, { file, line }) {
  /** @param {Stack | undefined} stack */
  const isHere = (stack) => {
    const frame = lastFrameOf(data, stack);
    return frame && hasLine(frame, file, line);
  };
  const summary = ops.find((op) => /Summary(V\d)?$/.test(op.type) && isHere(op.stack));
  const main = ops.filter((op) => !isDetail(op));
  const assigned = (main.length && !scene.options.details ? main : ops).find(
    (op) => lastPart(op.name) === op.variable && isHere(op.stack),
  );
  const first = main[0] ?? lastUser(ops);
  const home = scene.tree.homes.get(first);
  const called = [...ancestorsOf(home), home].find((unit) => isHere(scene.boxes[unit.name]?.stack));
  return (summary ?? assigned ?? called ?? first).name;
}

/**
 * A statement makes its constants first, so this follows the first op to what it was made for.
 *
 * @param {Op[]} ops
 */
export function lastUser(ops) {
  const unvisited = new Set(ops);
  let last;
  for (let op = ops[0]; op; op = op.consumers.find((user) => unvisited.has(user))) {
    unvisited.delete(op);
    last = op;
  }
  return last;
}
