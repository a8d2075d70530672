/** Draws the picture that Python asks for: with a depth, and with boxes opened or hidden. */

import { standIn } from "../model/folds.js";
import { reachable } from "../model/graph.js";
import { openToDepth } from "../model/levels.js";
import { opsIn } from "../model/tree.js";
import { pictureText } from "./picture_export.js";

/**
 * @import { Scene } from "../layout/scene.js"
 * @import { Graph, Op } from "../model/graph.js"
 */

/**
 * @typedef {object} Choice
 * @property {number | null} depth The levels of boxes to show, or null for the first picture's.
 * @property {string[]} open Names, in which `*` stands for any text within one part.
 * @property {string[]} hide
 */

/**
 * @param {Scene} scene @param {Choice} choice
 * @returns {{text: string} | {unknown: string, names: string[]}} The SVG, or a name that nothing has.
 */
export function drawChoice(scene, { depth, open, hide }) {
  // A layer that made no op has no unit, but its name is no mistake.
  const names = [...scene.tree.byName.keys(), ...Object.keys(scene.boxes)].filter(Boolean);
  const unknown = [...open, ...hide].find((pattern) => !names.some(matcherOf(pattern)));
  if (unknown !== undefined) return { unknown, names: [...scene.tree.byName.keys()] };
  const hidden = hide.flatMap((pattern) => unitsNamed(scene, pattern));
  if (depth !== null) scene.open = new Set(openToDepth(scene.tree.root, depth));
  hideOps(scene.graph, new Set(hidden.flatMap((unit) => opsIn(unit))));
  scene.build();
  const wanted = open.flatMap((pattern) => unitsNamed(scene, pattern));
  const chosen = new Set(wanted);
  // Repeats that are all opened stay folded, since the first shows them.
  for (const unit of wanted.filter((unit) => !(unit.alias && chosen.has(standIn(unit))))) {
    scene.reveal(unit.name);
    scene.open.add(unit.path);
  }
  scene.draw();
  return { text: pictureText(scene) };
}

/** @param {string} pattern @returns {(name: string) => boolean} */
function matcherOf(pattern) {
  /** @param {string} text */
  const literal = (text) => text.replace(/[^\w/]/g, "\\$&");
  const matcher = new RegExp(`^${pattern.split("*").map(literal).join("[^/]*")}$`);
  return (name) => matcher.test(name);
}

/** @param {Scene} scene @param {string} pattern */
function unitsNamed(scene, pattern) {
  const matches = matcherOf(pattern);
  return [...scene.tree.byName].filter(([name]) => name && matches(name)).map(([, unit]) => unit);
}

/**
 * The model's data goes on through what is hidden, so that no step seems to come from nowhere.
 *
 * @param {Graph} graph @param {Set<Op>} hidden
 */
function hideOps(graph, hidden) {
  /** @param {Op} op */
  const isPassing = (op) => hidden.has(op) && op.role === "op";
  /** @param {Op} op */
  const behind = (op) => (isPassing(op) ? op.inputs.map((input) => input.op) : []);
  for (const op of graph.ops.filter((op) => !hidden.has(op) && op.role === "op")) {
    const passing = op.inputs.map((input) => input.op).filter(isPassing);
    const sources = [...reachable(passing, behind)].filter((source) => !hidden.has(source));
    op.inputs = [...op.inputs, ...sources.map((source) => ({ op: source, port: 0 }))];
  }
  for (const op of hidden) Object.assign(op, { role: "detail", isPinned: false });
}
