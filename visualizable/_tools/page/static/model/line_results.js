/** Chooses what a click on a line of source selects. */

import { framesOf, hasLine, lastFrameOf } from "./graph.js";
import { lastPart, withoutNumber } from "./text.js";
import { ancestorsOf, isDetail, opsIn } from "./tree.js";

/**
 * @import { Side } from "../diff/packed_reports.js"
 * @import { Scene } from "../layout/scene.js"
 * @import { Viewer } from "../viewer.js"
 * @import { Frame, Op } from "./graph.js"
 * @import { Stack } from "./packed.js"
 * @import { Unit } from "./tree.js"
 */

/**
 * @typedef {object} Line
 * @property {string} file
 * @property {number} line
 * @property {Side} [side] Of a comparison.
 */

/**
 * Names the result of a line's first run in the block being read, or the scope of what it called.
 *
 * @param {Viewer} viewer
 * @param {Op[]} ops All that the line made.
 * @param {Line} line
 */
export function resultOfLine({ data, scene, visited }, ops, { file, line }) {
  /** @param {Stack | undefined} stack */
  const isHere = (stack) => {
    const frame = lastFrameOf(data, stack);
    return frame && hasLine(frame, file, line);
  };
  const { homes, byName } = scene.tree;
  const near = inBlockBeingRead(scene, visited, ops);
  const first = near.find((op) => !isDetail(op)) ?? lastUser(near);
  const around = withAncestors(homes.get(first));
  // Nothing called a function that was traced, so its own box has the line that it begins with.
  const made = new Set(ops);
  /** @param {Unit} unit */
  const holdsMore = (unit) => opsIn(unit).some((op) => op.role === "op" && !made.has(op));
  const called = around.find(
    (unit, depth) => isHere(scene.boxes[unit.name]?.stack) && (depth > 0 || !holdsMore(unit)),
  );
  // If the line itself made the block, what it assigns comes later and lies beside that.
  const [inside, scopes] = [new Set(near), new Set([scene.tree.root, ...around])];
  const run = ops
    .slice(ops.indexOf(near[0]))
    .filter((op) => inside.has(op) || scopes.has(byName.get(op.name)?.parent));
  const summary = run.find((op) => /Summary(V\d)?$/.test(op.type) && isHere(op.stack));
  const main = run.filter((op) => !isDetail(op));
  const assigned = (main.length && !scene.options.details ? main : run).find(
    (op) => isNamedAfterVariable(op) && isHere(op.stack),
  );
  return (summary ?? assigned ?? called ?? first).name;
}

/** @param {Op} op Its name is numbered from the second turn of a loop on. */
function isNamedAfterVariable({ name, variable }) {
  return [lastPart(name), withoutNumber(lastPart(name))].includes(variable);
}

/**
 * Narrows a line's ops to the block that is being read, level by level. That is the one with the
 * last selection, or else the open one that was last visited or opened.
 *
 * @param {Pick<Scene, "tree" | "graph" | "open">} scene
 * @param {Set<string>} visited The paths of what was selected and of its boxes, the latest last.
 * @param {Op[]} ops
 */
export function inBlockBeingRead({ tree, graph, open }, visited, ops) {
  const last = withAncestors(tree.byPath.get([...visited].at(-1)));
  const opened = [...open, ...[...visited].filter((path) => open.has(path))];
  const read = [...opened.map((path) => tree.byPath.get(path)), ...last]
    .filter((unit) => unit && !unit.alias)
    .reverse();
  // A box that holds only the line's constants is no reason to pass over what is drawn elsewhere.
  const shown = ops.filter((op) => !isDetail(op));
  let chains = ops.map((op) => ({ op, chain: withAncestors(tree.homes.get(op)) }));
  for (let [box, depth] = [tree.root, 0]; box; depth++) {
    const counted = chains.filter(({ op }) => !(shown.length && isDetail(op)));
    const holding = new Set(counted.map(({ chain }) => chain[depth]));
    const blocks = read
      .filter((unit) => unit.parent === box)
      .flatMap((unit) => [[unit], repeatWith(unit, graph, tree)]);
    const block = blocks.find((units) => units.some((unit) => holding.has(unit)));
    if (block) chains = chains.filter(({ chain }) => block.includes(chain[depth]));
    box = block?.length === 1 ? block[0] : null;
  }
  return chains.map(({ op }) => op);
}

/**
 * Returns the block being read if it passed a line by, which only other runs of its code took.
 *
 * @param {Viewer} viewer
 * @param {Set<string>} visited
 * @param {Op[]} ops All that the line made.
 * @param {Frame} frame The line's statement.
 */
export function blockThatSkips({ data, scene: { tree } }, visited, ops, { file, name }) {
  /** @param {Unit} unit Its ops were made at these lines of the statement's function. */
  const linesIn = (unit) =>
    [...new Set(opsIn(unit).map((op) => op.stack))]
      .flatMap((stack) => framesOf(data, stack))
      .filter((frame) => frame.file === file && frame.name === name)
      .map(({ line }) => line);
  const holding = new Set(ops.flatMap((op) => withAncestors(tree.homes.get(op))));
  const read = withAncestors(tree.byPath.get([...visited].at(-1)));
  const block = read.find((unit) => !holding.has(unit));
  if (!block || block.op) return undefined;
  const own = new Set(linesIn(block));
  const beside = [...holding].filter((unit) => unit.parent === block.parent);
  return beside.some((unit) => linesIn(unit).some((line) => own.has(line))) ? block : undefined;
}

/**
 * Lists the members of the repeat that a unit is one of. A loop's body need not have a box.
 *
 * @param {Unit} unit @param {Scene["graph"]} graph @param {Scene["tree"]} tree
 */
function repeatWith(unit, graph, tree) {
  const repeats = unit.repeats ? graph.repeats.flatMap(({ paths }) => paths) : [];
  const names = repeats.find((members) => members.includes(unit.name)) ?? [];
  return names.map((name) => tree.byName.get(name)).filter(Boolean);
}

/** @param {Unit | undefined} unit */
function withAncestors(unit) {
  return unit?.parent ? [...ancestorsOf(unit), unit] : [];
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
