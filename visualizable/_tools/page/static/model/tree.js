/** Builds the analysis's tree as one picture shows it, with the links between its leaves. */

import { lastPart, parentPath } from "../dom.js";
import { foldRepeats } from "./folds.js";
import { isBackward, isWeight } from "./graph.js";

/**
 * @typedef {object} Unit A scope, or an op.
 * @property {string} path Its place in the tree.
 * @property {string} name Its name in the view.
 * @property {Unit | null} parent
 * @property {Unit[]} children Without the repeats that are folded away.
 * @property {Unit[]} members With them.
 * @property {import("./graph.js").Op | null} op For a scope, the op that has its name, if any.
 * @property {import("./graph.js").Op[]} own The ops that lie in no child, hidden ones included.
 * @property {import("./folds.js").Fold | null} fold
 * @property {object} [scope] The analysis's figures and source, if it has this unit as a scope.
 * @property {boolean} holdsChange Whether a comparison found a change in any op in it.
 *
 * @typedef {object} Link
 * @property {Unit} from
 * @property {Unit} to
 * @property {"data"|"control"|"saved"|"gradient"|"step"} kind A "saved" one runs from the model to
 *   a gradient or an update, and a "step" from a gradient to an update.
 * @property {boolean} isVariable Whether it carries a variable, and nothing that was computed.
 * @property {boolean} isLost Whether only the first side of a comparison has it.
 */

export function isDetail(op) {
  return !op.isPinned && (op.role === "detail" || op.role === "read");
}

/**
 * @param {import("./graph.js").Graph} graph
 * @param {{details: boolean, together: boolean, unfolded: Set<string>}} options
 */
export function buildTree(graph, options) {
  const root = newUnit("", "", null);
  const byPath = new Map([["", root]]);
  // A gradient that is moved beside its forward op keeps the `prefix` that its name has.
  const unitAt = (path, prefix) => {
    let unit = byPath.get(path);
    if (!unit) {
      const parent = unitAt(parentPath(path), prefix && !path.endsWith("_grad") ? prefix : "");
      byPath.set(path, (unit = newUnit(path, prefix + path, parent)));
    }
    return unit;
  };
  const showsAll = options.details || graph.ops.every(isDetail);
  const shown = graph.ops.filter((op) => showsAll || !isDetail(op));
  const prefixOf = (op) => (options.together && !op.inGroup ? gradientPrefix(op) : "");
  const place = (op) => op.inGroup ?? op.place.slice(prefixOf(op).length);
  shown.forEach((op) => {
    const unit = unitAt(place(op), prefixOf(op));
    unit.op = op;
    unit.name = op.name;
  });
  const homes = homesOf(byPath);
  const links = leafLinks(shown, homes);
  const around = (path) => byPath.get(path) ?? around(parentPath(path));
  graph.ops.forEach((op) => {
    if (!homes.has(op)) homes.set(op, around(place(op)));
    homes.get(op).own.push(op);
  });
  for (const [path, group] of graph.groups ?? []) Object.assign(byPath.get(path) ?? {}, { group });
  addTotals(root, graph.scopes);
  const byName = new Map();
  byPath.forEach((unit) => byName.has(unit.name) || byName.set(unit.name, unit));
  foldRepeats(graph.repeats, byName, options.unfolded);
  return { root, byPath, byName, homes, links };
}

/** Maps each shown op to its leaf. An op that has helpers gets one among them, in parentheses. */
function homesOf(byPath) {
  const homes = new Map();
  [...byPath.values()].forEach((unit) => {
    if (unit.op && unit.members.length) {
      const path = `${unit.path}/(${lastPart(unit.path)})`;
      byPath.set(path, Object.assign(newUnit(path, path, unit), { op: unit.op }));
    }
    if (unit.op) homes.set(unit.op, unit.members.at(-1) ?? unit);
  });
  homes.forEach((home, op) => {
    const named = op.place !== op.name && op.place.startsWith(`${op.name}/`) && byPath.get(op.name);
    if (named) [named.op, home.name] = [op, home.path]; // It is its layer's last op, and names it.
  });
  return homes;
}

function newUnit(path, name, parent) {
  const members = [];
  const unit = {
    path,
    name,
    parent,
    members,
    children: members,
    op: null,
    own: [],
    fold: null,
    scope: undefined,
    size: 0,
    model: 0,
    last: null,
    holdsChange: false,
  };
  parent?.members.push(unit);
  return unit;
}

/** Without its prefix, `gradients/f/y_grad/Mul` lies beside the forward op `f/y`. */
function gradientPrefix({ place, forward }) {
  return forward ? place.slice(0, Math.max(place.indexOf(`${forward.name}_grad`), 0)) : "";
}

/** @returns {Link[]} A hidden read of a variable is seen through. */
function leafLinks(shown, homes) {
  const [links, lost] = [[], []];
  const add = (direct, op) => {
    let source = direct;
    while (source.role === "read" && !homes.has(source)) source = source.inputs[0].op;
    const from = homes.get(source);
    if (!from) return;
    const kind = op.inputs.length ? kindOfLink(source.role, op.role) : "control";
    const isLost = Boolean(op.isGone || op.lost?.includes(direct));
    (isLost ? lost : links).push({
      from,
      to: homes.get(op),
      kind,
      isVariable: isWeight(source),
      isLost,
    });
  };
  shown.forEach((op) => {
    if (op.inputs.length) op.inputs.forEach((input) => add(input.op, op));
    else op.controls.forEach((source) => add(source, op));
    op.lost?.forEach((source) => add(source, op));
  });
  // Of several links between two boxes the first is drawn, which should be one that is still there.
  return links.concat(lost);
}

function kindOfLink(from, to) {
  if (from === "gradient") return to === "gradient" ? "gradient" : "step";
  return from !== "update" && (to === "gradient" || to === "update") ? "saved" : "data";
}

/** Notes what each unit holds: how many leaves, how many of the model, its last op and any change. */
function addTotals(unit, scopes) {
  unit.size = Number(!unit.members.length && unit.op !== null);
  unit.model = unit.size && Number(!isBackward(unit.op));
  unit.last = unit.op;
  unit.holdsChange = unit.own.some((op) => op.change);
  unit.scope = scopes.get(unit.name);
  unit.members.forEach((member) => {
    addTotals(member, scopes);
    unit.holdsChange ||= member.holdsChange;
    unit.size += member.size;
    unit.model += member.model;
    const isOutlived = member.last?.isGone && unit.last && !unit.last.isGone;
    if (!unit.op && !isOutlived && (member.model || !unit.model)) unit.last = member.last;
  });
}

/** A scope is the model's unless nearly all of it is gradients or updates. */
export function roleOf(unit) {
  if (unit.op) return unit.op.role;
  if (unit.model * 10 > unit.size) return "op";
  return roleOf(unit.members.reduce((a, b) => (b.size > a.size ? b : a)));
}

/** Lists every op in a unit. */
export function opsIn(unit, found = []) {
  for (const op of unit.own) found.push(op);
  for (const member of unit.members) opsIn(member, found);
  return found;
}

/** Lists the units around this one, outermost first and without the root. */
export function ancestorsOf(unit) {
  const found = [];
  for (let outer = unit.parent; outer?.parent; outer = outer.parent) found.unshift(outer);
  return found;
}

/** Lists the boxes that open and close as one with a box: each is all that the one before holds. */
export function openedWith(unit) {
  const holdsOneBox = ({ members }) => members.length === 1 && members[0].members.length > 0;
  const chain = [unit];
  while (chain[0].parent?.parent && holdsOneBox(chain[0].parent)) chain.unshift(chain[0].parent);
  while (holdsOneBox(chain.at(-1))) chain.push(chain.at(-1).members[0]);
  return chain;
}

const MOST_AT_FIRST = 26;

/** Picks the scopes to open, so that the first picture shows the model's steps. */
export function firstOpen(root) {
  const open = new Set();
  const weight = (unit) => (root.model ? unit.model : unit.size);
  let closed = [...root.children];
  for (;;) {
    const candidates = closed.filter((unit) => unit.children.length && !unit.fold);
    const [largest] = candidates.sort((a, b) => weight(b) - weight(a));
    if (!largest) return open;
    const isMost = weight(largest) * 2 > weight(root);
    const chain = openedWith(largest);
    const inside = chain.at(-1).children;
    const fits = closed.length + inside.length <= MOST_AT_FIRST;
    if (!isMost || !(fits || closed.length < 6)) return open;
    for (const { path } of chain) open.add(path);
    closed = [...closed.filter((unit) => unit !== largest), ...inside];
  }
}
