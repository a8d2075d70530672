/** Builds the analysis's tree as one picture shows it, with the links between its leaves. */

import { foldRepeats } from "./folds.js";
import { isBackward, isScalar, isWeight } from "./graph.js";
import { markHidden, withoutHidden } from "./hiding.js";
import { lastPart, parentPath } from "./text.js";

/**
 * @import { Figures, Measure } from "./figures.js"
 * @import { Fold } from "./folds.js"
 * @import { Graph, Op, ScopeFigures } from "./graph.js"
 * @import { Kind, Role } from "./packed.js"
 */

/**
 * @typedef {object} Unit A scope, or an op.
 * @property {string} path Its place in the tree.
 * @property {string} name Its name in the view.
 * @property {Unit | null} parent
 * @property {Unit[]} children Those that are drawn.
 * @property {Unit[]} members With the repeats that are folded away, and with what is hidden.
 * @property {Op | null} op For a scope, the op that has its name, if any.
 * @property {Op[]} own The ops that lie in no child, hidden ones included.
 * @property {number} size How many leaves it holds, apart from those that only "Constants" shows.
 * @property {number} model How many of those are neither gradients nor updates.
 * @property {Op | null} last The op that it ends in.
 * @property {Fold | null} fold The closed fold whose first repeat it is a member of.
 * @property {Unit[]} [counterparts] With a `fold`, itself and the same member of each later repeat.
 * @property {Fold} [repeats] The fold, open or closed, that it is a member of in any repeat.
 * @property {{first: Unit, fold: Fold, repeat: number}} [alias] If folded away, what stands for it.
 * @property {string} [group] For the frame of a fusion, its type.
 * @property {ScopeFigures} [scope] The analysis's figures and source, if it has this unit as a scope.
 * @property {Kind} kind What it is, if a reader takes it as one step.
 * @property {boolean} [isHidden] Whether it was asked to be left out of the picture.
 * @property {boolean} holdsChange Whether a comparison found a change in any op in it.
 * @property {string} [look] What its repeats share. This and the rest are noted at their first use.
 * @property {Figures} [figures]
 * @property {string[]} [shapes]
 * @property {Record<string, number>} [counts] Of its changes.
 *
 * @typedef {object} Link
 * @property {Unit} from
 * @property {Unit} to
 * @property {"data"|"control"|"saved"|"gradient"|"step"} kind A "saved" one runs from the model to
 *   a gradient or an update, and a "step" from a gradient to an update.
 * @property {boolean} isVariable Whether it carries a variable, and nothing that was computed.
 * @property {boolean} isLost Whether only the first side of a comparison has it.
 *
 * @typedef {object} Tree
 * @property {Unit} root
 * @property {Map<string, Unit>} byPath
 * @property {Map<string, Unit>} byName
 * @property {Map<Op, Unit>} homes The innermost unit around each op.
 * @property {Link[]} links
 *
 * @typedef {object} Options What a picture shows.
 * @property {boolean} details
 * @property {boolean} together Whether each gradient lies beside its forward op.
 * @property {Measure | ""} colour
 * @property {Set<string>} unfolded The keys of the folds that are open.
 * @property {Set<Op>} [hidden] The ops to leave out.
 */

/** @param {Op} op */
export function isDetail(op) {
  return !op.isPinned && (op.role === "detail" || op.role === "read");
}

/** @param {Graph} graph @param {Options} options @returns {Tree} */
export function buildTree(graph, options) {
  const root = newUnit("", "", null);
  const byPath = new Map([["", root]]);
  // A gradient that is moved beside its forward op keeps the `prefix` that its name has.
  /** @param {string} path @param {string} prefix @returns {Unit} */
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
  /** @param {Op} op */
  const prefixOf = (op) => (options.together && !op.inGroup ? gradientPrefix(op) : "");
  /** @param {Op} op */
  const place = (op) => op.inGroup ?? op.place.slice(prefixOf(op).length);
  shown.forEach((op) => {
    const unit = unitAt(place(op), prefixOf(op));
    unit.op = op;
    unit.name = op.name;
  });
  const homes = homesOf(byPath);
  const links = leafLinks(shown, homes);
  /** @param {string} path @returns {Unit} */
  const around = (path) => byPath.get(path) ?? around(parentPath(path));
  graph.ops.forEach((op) => {
    if (!homes.has(op)) homes.set(op, around(place(op)));
    homes.get(op).own.push(op);
  });
  for (const [path, group] of graph.groups ?? []) Object.assign(byPath.get(path) ?? {}, { group });
  addTotals(root, graph.scopes, (op) => options.details && isDetail(op));
  if (options.hidden?.size) markHidden(root, options.hidden);
  /** @type {Tree["byName"]} */
  const byName = new Map();
  byPath.forEach((unit) => byName.has(unit.name) || byName.set(unit.name, unit));
  foldRepeats(graph.repeats, byName, options.unfolded);
  const tree = { root, byPath, byName, homes, links };
  return options.hidden?.size ? withoutHidden(tree) : tree;
}

/**
 * Maps each shown op to its leaf. An op that has helpers gets one among them, in parentheses.
 *
 * @param {Tree["byPath"]} byPath
 */
function homesOf(byPath) {
  /** @type {Tree["homes"]} */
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

/** @param {string} path @param {string} name @param {Unit | null} parent */
function newUnit(path, name, parent) {
  /** @type {Unit[]} */
  const members = [];
  /** @type {Unit} */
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
    kind: null,
    size: 0,
    model: 0,
    last: null,
    holdsChange: false,
  };
  parent?.members.push(unit);
  return unit;
}

/**
 * Without its prefix, `gradients/f/y_grad/Mul` lies beside the forward op `f/y`.
 *
 * @param {Op} op
 */
function gradientPrefix({ place, forward }) {
  return forward ? place.slice(0, Math.max(place.indexOf(`${forward.name}_grad`), 0)) : "";
}

/**
 * @param {Op[]} shown @param {Tree["homes"]} homes
 * @returns {Link[]} A hidden read of a variable is seen through.
 */
function leafLinks(shown, homes) {
  /** @type {Link[][]} */
  const [links, lost] = [[], []];
  /** @param {Op} direct @param {Op} op */
  const add = (direct, op) => {
    let source = direct;
    while (source.role === "read" && !homes.has(source)) source = behind(source, homes);
    const from = homes.get(source);
    if (!from) return;
    const kind = op.inputs.length ? kindOfLink(source.role, op.role) : "control";
    const isLost = Boolean(op.isGone || op.lost?.includes(direct));
    const link = { from, to: homes.get(op), kind, isVariable: isWeight(source), isLost };
    (isLost ? lost : links).push(link);
  };
  shown.forEach((op) => {
    if (op.inputs.length) op.inputs.forEach((input) => add(input.op, op));
    else op.controls.forEach((source) => add(source, op));
    op.lost?.forEach((source) => add(source, op));
    if (startsFromLoss(op)) add(op.forward, op);
  });
  // Of several links between two boxes the first is drawn, which should be one that is still there.
  return links.concat(lost);
}

/**
 * A backward pass starts from a constant, and may never read the loss that it is the gradient of.
 *
 * @param {Op} op
 */
function startsFromLoss({ role, forward, inputs }) {
  if (role !== "gradient" || forward?.role !== "op" || !inputs.length) return false;
  return isScalar({ op: forward, port: 0 }) && inputs.every(({ op }) => op.role === "detail");
}

/**
 * A metric's total is not drawn, so its value comes from the write that the read waits for.
 *
 * @param {Op} read @param {Tree["homes"]} homes
 */
function behind(read, homes) {
  const variable = read.inputs[0].op;
  /** @param {Op} op */
  const isItsWrite = (op) => homes.has(op) && op.role === "op" && op.inputs[0]?.op === variable;
  return (!homes.has(variable) && read.controls.find(isItsWrite)) || variable;
}

/** @param {Role} from @param {Role} to @returns {Link["kind"]} */
function kindOfLink(from, to) {
  if (from === "gradient") return to === "gradient" ? "gradient" : "step";
  return from !== "update" && (to === "gradient" || to === "update") ? "saved" : "data";
}

/**
 * Notes what each unit holds: how many leaves, how many of the model, its last op and any change.
 *
 * @param {Unit} unit @param {Graph["scopes"]} scopes @param {(op: Op) => boolean} isExtra
 */
function addTotals(unit, scopes, isExtra) {
  unit.size = Number(!unit.members.length && unit.op !== null && !isExtra(unit.op));
  unit.model = unit.size && Number(!isBackward(unit.op));
  for (const member of unit.members) addTotals(member, scopes, isExtra);
  // A box that is named after a constant, but holds more, is not captioned as that constant.
  if (unit.op && isExtra(unit.op) && unit.members.some(({ size }) => size)) unit.op = null;
  unit.last = unit.op;
  unit.holdsChange = unit.own.some((op) => op.change);
  unit.scope = scopes.get(unit.name);
  unit.kind = unit.scope?.kind ?? null;
  unit.members.forEach((member) => {
    unit.holdsChange ||= member.holdsChange;
    unit.size += member.size;
    unit.model += member.model;
    const isOutlived = member.last?.isGone && unit.last && !unit.last.isGone;
    if (!unit.op && !isOutlived && (member.model || !unit.model)) unit.last = member.last;
  });
}

/**
 * A scope is the model's unless nearly all of it is gradients or updates.
 *
 * @param {Unit} unit @returns {Role}
 */
export function roleOf(unit) {
  if (unit.op) return unit.op.role;
  const isOptimizer = unit.kind === "optimizer"; // The arithmetic of its rate is no model.
  if (!isOptimizer && unit.model * 10 > unit.size) return "op";
  /** @param {Unit} member */
  const weight = ({ size, model }) => (isOptimizer ? size - model : size);
  return roleOf(unit.members.reduce((a, b) => (weight(b) > weight(a) ? b : a)));
}

/**
 * Lists every op in a unit.
 *
 * @param {Unit} unit @param {Op[]} found
 */
export function opsIn(unit, found = []) {
  for (const op of unit.own) found.push(op);
  for (const member of unit.members) opsIn(member, found);
  return found;
}

/** @param {Unit} unit */
export const sourceOf = (unit) => unit.op?.source ?? unit.scope?.source ?? null;

/**
 * Lists the units around this one, outermost first and without the root.
 *
 * @param {Unit} unit
 */
export function ancestorsOf(unit) {
  const found = [];
  for (let outer = unit.parent; outer?.parent; outer = outer.parent) found.unshift(outer);
  return found;
}

/**
 * Lists the boxes that open and close as one with a box: each is all that the one before holds.
 *
 * @param {Unit} unit
 */
export function openedWith(unit) {
  /** @param {Unit} box */
  const holdsOneBox = ({ members }) => members.length === 1 && members[0].members.length > 0;
  const chain = [unit];
  while (chain[0].parent?.parent && holdsOneBox(chain[0].parent)) chain.unshift(chain[0].parent);
  while (holdsOneBox(chain.at(-1))) chain.push(chain.at(-1).members[0]);
  return chain;
}
