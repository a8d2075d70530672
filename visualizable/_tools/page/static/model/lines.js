/** Chooses what a click on a line of source selects. */

import { lastPart } from "../dom.js";
import { framesOf } from "./graph.js";
import { ancestorsOf, isDetail } from "./tree.js";

/**
 * @typedef {object} Line
 * @property {string} file
 * @property {number} line
 * @property {"before" | "after"} [side] Of a comparison.
 */

/**
 * Names the result of a line's first run, or the scope of what it called.
 *
 * @param {import("../viewer.js").Viewer} viewer
 * @param {import("./graph.js").Op[]} ops All that the line made.
 * @param {Line} line
 */
export function resultOfLine({ data, scene }, ops, { file, line }) {
  const isHere = (stack) => {
    const frame = framesOf(data, stack ?? null).at(-1);
    return frame?.file === file && line >= frame.line && line < frame.line + frame.lines;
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

/** A statement makes its constants first, so this follows the first op to what it was made for. */
export function lastUser(ops) {
  const unvisited = new Set(ops);
  let last;
  for (let op = ops[0]; op; op = op.consumers.find((user) => unvisited.has(user))) {
    unvisited.delete(op);
    last = op;
  }
  return last;
}
