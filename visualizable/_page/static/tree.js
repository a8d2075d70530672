/** Builds the analysis's tree as one picture shows it, with the links between its leaves. */

import { lastPart, parentPath } from "./dom.js";
import { foldRepeats, linkAcrossFolds } from "./folds.js";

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
 *
 * @typedef {object} Link
 * @property {Unit} from
 * @property {Unit} to
 * @property {"data"|"control"|"saved"|"gradient"|"step"} kind A "saved" one runs from the model to
 *   a gradient or an update, and a "step" from a gradient to an update.
 */

export function isDetail(op) {
  return op.role === "detail" || op.role === "read";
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
    if (!byPath.has(path)) {
      const parent = unitAt(parentPath(path), path.endsWith("_grad") ? "" : prefix);
      byPath.set(path, newUnit(path, prefix + path, parent));
    }
    return byPath.get(path);
  };
  const showsAll = options.details || graph.ops.every(isDetail);
  const shown = graph.ops.filter((op) => showsAll || !isDetail(op));
  const prefixOf = (op) => (options.together && !op.inGroup ? gradientPrefix(op) : "");
  const place = (op) => op.inGroup ?? op.place.slice(prefixOf(op).length);
  for (const op of shown) Object.assign(unitAt(place(op), prefixOf(op)), { op, name: op.name });
  const homes = new Map();
  for (const unit of [...byPath.values()]) {
    if (unit.op && unit.members.length) {
      const path = `${unit.path}/(${lastPart(unit.path)})`;
      byPath.set(path, Object.assign(newUnit(path, path, unit), { op: unit.op }));
    }
    if (unit.op) homes.set(unit.op, unit.members[unit.members.length - 1] ?? unit);
  }
  for (const [op, home] of homes) {
    const named = op.place.startsWith(`${op.name}/`) && byPath.get(op.name);
    if (named) [named.op, home.name] = [op, home.path]; // It is its layer's last op, and names it.
  }
  const links = leafLinks(shown, homes);
  for (const op of graph.ops) {
    let path = homes.get(op)?.path ?? place(op);
    while (!byPath.has(path)) path = parentPath(path);
    homes.set(op, byPath.get(path));
    byPath.get(path).own.push(op);
  }
  for (const [path, group] of graph.groups ?? []) Object.assign(byPath.get(path) ?? {}, { group });
  addTotals(root, graph.scopes);
  const byName = new Map([...byPath.values()].reverse().map((unit) => [unit.name, unit]));
  foldRepeats(graph.repeats, byName, options.unfolded);
  return { root, byPath, byName, homes, links: linkAcrossFolds(links) };
}

function newUnit(path, name, parent) {
  const members = [];
  const unit = { path, name, parent, members, children: members, op: null, own: [], fold: null };
  parent?.members.push(unit);
  return unit;
}

/** Without its prefix, `gradients/f/y_grad/Mul` lies beside the forward op `f/y`. */
function gradientPrefix({ place, forward }) {
  return forward ? place.slice(0, Math.max(place.indexOf(`${forward.name}_grad`), 0)) : "";
}

/** @returns {Link[]} A hidden read of a variable is seen through. */
function leafLinks(shown, homes) {
  const links = [];
  for (const op of shown) {
    const sources = op.inputs.length ? op.inputs.map((input) => input.op) : op.controls;
    for (let source of sources) {
      while (!homes.has(source) && source.role === "read") source = source.inputs[0].op;
      if (!homes.has(source)) continue;
      const kind = op.inputs.length ? kindOfLink(source.role, op.role) : "control";
      links.push({ from: homes.get(source), to: homes.get(op), kind });
    }
  }
  return links;
}

function kindOfLink(from, to) {
  if (from === "gradient") return to === "gradient" ? "gradient" : "step";
  return from !== "update" && (to === "gradient" || to === "update") ? "saved" : "data";
}

/** A scope has the analysis's figures. A single op, or a fused group, adds up what it holds. */
function addTotals(unit, scopes) {
  for (const member of unit.members) addTotals(member, scopes);
  const parts = [...unit.own, ...unit.members];
  for (const key of ["params", "flops", "spareFlops", "time"])
    unit[key] = parts.reduce((sum, part) => sum + (part[key] ?? 0), 0);
  for (const key of ["unknown", "spareUnknown"]) unit[key] = parts.flatMap((part) => part[key]);
  const size = Number(!unit.members.length && unit.op !== null);
  const model = size && Number(!["gradient", "update"].includes(unit.op.role));
  Object.assign(unit, scopes.get(unit.name), { size, model, last: unit.op });
  for (const member of unit.members) {
    unit.size += member.size;
    unit.model += member.model;
    if (!unit.op && (member.model || !unit.model)) unit.last = member.last;
  }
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
    const fits = closed.length + largest.children.length <= MOST_AT_FIRST;
    if (!isMost || !(fits || closed.length < 6)) return open;
    open.add(largest.path);
    closed = [...closed.filter((unit) => unit !== largest), ...largest.children];
  }
}
