/** Finds and ranks the ops and scopes that a search's words describe. */

import { entryOf } from "./collections.js";
import { isBackward } from "./graph.js";
import { lastPart, withoutNumber } from "./text.js";
import { isDetail } from "./tree.js";

/**
 * @import { Scene } from "../layout/scene.js"
 * @import { Viewer } from "../viewer.js"
 * @import { Graph, Op } from "./graph.js"
 * @import { Boxes, PageData, Stack } from "./packed.js"
 * @import { Tree, Unit } from "./tree.js"
 */

/**
 * @typedef {object} Entry An op or a scope. All texts but `name` and `caption` are in lower case.
 * @property {string} name
 * @property {string} caption
 * @property {string} path Its name.
 * @property {string} given The last part of its name, unless that only repeats an op's type.
 * @property {string[]} labels That part, its live name, its type and its Python variables.
 * @property {string} context The labels of it and of the scopes around it, each between slashes.
 * @property {number} aside 0 for the model, 1 for gradients and updates, and `HIDDEN` for details.
 */

const HIDDEN = 2;
const FIT = { whole: 0, ending: 1, named: 2, labelled: 3, partlyNamed: 4, partly: 5, inside: 6 };
/** @type {WeakMap<Tree, Entry[]>} */
const entriesByTree = new WeakMap(); // They are listed at the first search, not the first drawing.

/**
 * Spaces and slashes part the words. Each must describe the entry, or a scope around it.
 *
 * @param {Viewer} viewer @param {string} text
 * @returns {Entry[]} The best first.
 */
export function entriesMatching({ scene, data }, text) {
  const query = text.trim().toLowerCase().replace(/:\d+$/, "");
  const words = query.split(/[\s/]+/).filter(Boolean);
  if (!words.length) return [];
  return entryOf(entriesByTree, scene.tree, () => listEntries(scene, data))
    .filter(({ context }) => words.every((word) => context.includes(word)))
    .map((entry) => ({ entry, rank: rankOf(entry, words) }))
    .sort((a, b) => a.rank.map((cost, at) => cost - b.rank[at]).find(Boolean) ?? 0)
    .map(({ entry }) => entry);
}

/**
 * Returns the costs that order the entries, the weightiest first.
 *
 * @param {Entry} entry @param {string[]} words
 */
function rankOf(entry, words) {
  const fit = fitOf(entry, words);
  const partial = words.filter((word) => !entry.context.includes(`/${word}/`)).length;
  const depth = fit <= FIT.named ? entry.path.split("/").length : 0;
  // What is hidden comes after what is drawn, unless the words spell out its path.
  const isPassedOver = entry.aside === HIDDEN && fit > FIT.ending;
  return [Number(fit === FIT.inside), Number(isPassedOver), partial, fit, entry.aside, depth];
}

/** @param {Entry} entry @param {string[]} words */
function fitOf({ path, given, labels }, words) {
  const joined = words.join("/");
  if (path === joined) return FIT.whole;
  if (words.length > 1 && (path.endsWith(`/${joined}`) || labels.includes(joined)))
    return FIT.ending;
  const fits = words.map((word) => {
    if (word === given || word === withoutNumber(given)) return FIT.named;
    if (labels.includes(word)) return FIT.labelled;
    if (lastPart(path).includes(word)) return FIT.partlyNamed;
    return labels.some((label) => lastPart(label).includes(word)) ? FIT.partly : FIT.inside;
  });
  return Math.min(...fits);
}

/** @param {Unit} unit @returns {boolean} */
function holdsOnlyDetails({ own, members }) {
  return own.every(isDetail) && members.every(holdsOnlyDetails);
}

/** @param {Scene} scene @param {PageData} data */
function listEntries({ tree, graph, boxes }, data) {
  const assigned = variablesOfCalls(graph, boxes, data);
  /** @type {[Entry[], Map<Unit, string>]} */
  const [entries, contexts] = [[], new Map([[tree.root, "/"]])];
  /** @param {string} name @param {Unit} around @param {Partial<Op>} op @param {number} aside */
  const add = (name, around, { type, live, variable, finishes }, aside) => {
    const variables = assigned.get(name) ?? [];
    const [path, own] = [name.toLowerCase(), lastPart(name.toLowerCase())];
    const labels = [own, live, lastPart(live ?? ""), type, finishes, variable, ...variables]
      .filter(Boolean)
      .map((label) => label.toLowerCase());
    const given = live && withoutNumber(own) === type.toLowerCase() ? "" : own;
    const caption = (variables.length ? `${variables.join(", ")} = ` : "") + (type ?? "scope");
    const context = `${contexts.get(around)}${path}/${labels.join("/")}/`;
    entries.push({ name, caption, path, given, labels, context, aside });
  };
  /** @param {Unit} unit */
  const visit = (unit) => {
    const type = boxes[unit.name]?.type;
    const labels = [type, ...(assigned.get(unit.name) ?? [])].filter(Boolean);
    contexts.set(unit, contexts.get(unit.parent) + [...labels, ""].join("/").toLowerCase());
    const aside = holdsOnlyDetails(unit) ? HIDDEN : Number(!unit.model);
    if (!unit.op) add(unit.name, unit.parent, { type }, aside);
    unit.members.forEach(visit);
  };
  tree.root.members.forEach(visit);
  for (const op of graph.ops) {
    const aside = isDetail(op) ? HIDDEN : Number(isBackward(op));
    add(op.name, tree.homes.get(op), op, aside);
  }
  return entries;
}

/**
 * Maps the box of each call, or else its last op, to the variables that its statement assigns.
 *
 * @param {Graph} graph @param {Boxes} boxes @param {PageData} data
 */
function variablesOfCalls(graph, boxes, { stacks, assigned }) {
  /** @type {Map<Stack, string>} */
  const lastOps = new Map();
  for (const op of graph.ops.filter((op) => !isDetail(op))) {
    for (let row = stacks[op.stack]?.[0] ?? null; row !== null; row = stacks[row][0])
      lastOps.set(row, op.name);
  }
  /** @type {[Stack, string][]} */
  const calls = Object.entries(boxes).map(([name, { stack }]) => [stack, name]);
  for (const [row] of calls) lastOps.delete(row);
  /** @type {Map<string, string[]>} */
  const variables = new Map();
  for (const [row, name] of [...calls, ...lastOps]) {
    const names = assigned?.[stacks[row]?.[1]];
    if (names) variables.set(name, [...(variables.get(name) ?? []), ...names]);
  }
  return variables;
}
