/** Works out what is true of a unit, for its label and for the panel of information alike. */

import { sumOf } from "./collections.js";
import { figuresOf } from "./figures.js";
import { borderOf, isScalar, mainOutputsOf, reachable } from "./graph.js";
import { opsIn, roleOf } from "./tree.js";

/**
 * @import { Measure } from "./figures.js"
 * @import { Op, Tensor } from "./graph.js"
 * @import { Boxes, RareFigures } from "./packed.js"
 * @import { Unit } from "./tree.js"
 */

/** @type {[RegExp, string][]} */
const CONTROL_FLOW = [
  [/^(Stateless)?If$|^(Ref)?Merge$/, "cond"],
  [/^(Stateless)?Case$/, "switch_case"],
  [/^(Stateless)?While$|^(Ref)?Exit$/, "while_loop"],
];
const STACKING = /^TensorListStack$|^TensorArrayGather/; // These end `map_fn` and `scan`.
const PRODUCT = /Conv(\dD|2d|$)|MatMul|Einsum/;
const LEFT_OUT = { values: "Const, values left out", op: "left out of the file" };

/**
 * Names a unit's class, function or type of op, or returns "" where it has none.
 *
 * @param {Unit} unit @param {Boxes} boxes
 */
export function typeOf(unit, boxes) {
  const [type, { op }] = [boxes[unit.name]?.type, unit];
  if (type && type !== "scope") return type;
  if (!op) return constructAround(unit) ?? typeOfOnlyLayer(unit, boxes);
  if (op.leftOut) return LEFT_OUT[op.leftOut];
  if (op.role === "variable") return op.type === "Const" ? "frozen variable" : "variable";
  return unit.members.length ? typeWithHelpers(unit) : typeAlone(unit);
}

/**
 * `conv1 = tf.layers.conv2d(...)` is a scope that holds just the layer.
 *
 * @param {Unit} unit @param {Boxes} boxes @returns {string}
 */
function typeOfOnlyLayer({ members }, boxes) {
  const [only, ...others] = members.filter((member) => member.size);
  return only?.kind === "layer" && !others.length ? typeOf(only, boxes) : "";
}

/** @param {Op} op */
function constructOf(op) {
  return CONTROL_FLOW.find(([types]) => types.test(op.type))?.[1];
}

/**
 * In TensorFlow 1 no op stands for a branch or a loop, but each has a marker in its scope.
 *
 * @param {Unit} unit
 */
function constructAround(unit) {
  // A hidden scope's ops are among a unit's own, but its marker is not the unit's.
  const depth = unit.name.split("/").length + 1;
  const own = unit.own.filter((op) => op.place.split("/").length <= depth);
  for (const op of [...own, ...unit.members.map((member) => member.op)]) {
    if (op?.type === "LoopCond") return "while_loop";
    if (op?.type === "Identity" && op.live.endsWith("/pred_id")) return "cond";
  }
  return null;
}

/**
 * The op that names a branch, a loop or a call may only hand on its result.
 *
 * @param {Unit} unit
 */
function typeWithHelpers(unit) {
  const { op } = unit;
  let maker = op;
  while (maker.type === "Identity" || STACKING.test(maker.type)) {
    const source = maker.inputs.at(maker.type.startsWith("TensorArray") ? -1 : 0)?.op;
    if (!source?.place.startsWith(`${op.place}/`)) break;
    maker = source;
  }
  return constructOf(maker) ?? (isCall(maker) ? maker.type : (op.finishes ?? withProduct(unit)));
}

/**
 * `relu(conv2d(x, w))` is a convolution above all, and reads `Conv2D, Relu`.
 *
 * @param {Unit} unit
 */
function withProduct(unit) {
  const { op } = unit;
  /** @param {Op} one */
  const cost = (one) => one.flops + one.spareFlops;
  const products = opsIn(unit).filter((one) => one.role === "op" && PRODUCT.test(one.type));
  if (op.role !== "op" || PRODUCT.test(op.type) || !products.length) return op.type;
  return `${products.reduce((a, b) => (cost(b) > cost(a) ? b : a)).type}, ${op.type}`;
}

/**
 * In `a, b = tf.cond(...)`, each variable names an op that only hands a result on.
 *
 * @param {Unit} unit
 */
function typeAlone({ op, parent }) {
  const maker = op.type === "Identity" ? op.inputs[0]?.op : /Merge|Exit/.test(op.type) && op;
  const construct = op.variable && parent.op !== op && maker && constructOf(maker);
  return construct ? `${construct} result` : op.type;
}

/** @param {Op} op */
function isCall(op) {
  return op.type.endsWith("PartitionedCall");
}

/**
 * Spells what a unit gives, as in `float32[2,8]`, or returns "" where that is not known.
 *
 * @param {Unit} unit @param {Boxes} boxes
 */
export function shapeOf(unit, boxes) {
  const shapes = (unit.shapes ??= shapesOf(unit, boxes));
  if (shapes.length <= 2) return shapes.join(", ");
  const main = shapes.find((shape) => !shape.endsWith("[]")) ?? shapes[0]; // not a loop's counter
  return `${main} and ${shapes.length - 1} more`;
}

/** @param {Unit} unit @param {Boxes} boxes */
function shapesOf(unit, boxes) {
  const { op } = unit;
  if (op && op.outputs.length < 2) return op.outputs;
  // A switch gives one of its outputs or the other, and a merge also tells which input it took.
  if (op && /(Switch|^Merge)$/.test(op.type)) return op.outputs.slice(0, 1);
  if (op && !unit.members.length) return spelled(mainOutputsOf(op));
  if (!op && boxes[unit.name]?.outputs) return boxes[unit.name].outputs;
  if (!op && roleOf(unit) !== "op") return [];
  const ops = opsIn(unit);
  const { outputs } = borderOf(ops);
  const isInOrder = op || outputs.length < 2 || constructAround(unit); // as the code unpacks them
  return spelled(isInOrder ? outputs : resultFirst(outputs, new Set(ops)));
}

/**
 * A box's result comes before the skips that it was computed from, and before scalars.
 *
 * @param {Tensor[]} tensors @param {Set<Op>} inside
 */
function resultFirst(tensors, inside) {
  /** @param {Op} op */
  const before = (op) => op.inputs.map((input) => input.op).filter((other) => inside.has(other));
  const wide = tensors.filter((tensor) => !isScalar(tensor));
  const passed = reachable(
    wide.flatMap(({ op }) => before(op)),
    before,
  );
  /** @param {Tensor} tensor */
  const rank = (tensor) => (isScalar(tensor) ? 2 : Number(passed.has(tensor.op)));
  return [...tensors].sort((a, b) => rank(a) - rank(b));
}

/**
 * The outputs of an op that an optimiser added are not known.
 *
 * @param {Tensor[]} tensors
 */
function spelled(tensors) {
  const shapes = tensors.map(({ op, port }) => op.outputs[port]);
  return shapes.includes(undefined) ? [] : shapes;
}

/**
 * Counts the weights that are not trainable, and tells whether some sizes are unknown.
 *
 * @param {Unit} unit
 */
export function otherWeightsOf(unit) {
  /** @type {RareFigures[]} */
  const holders = unit.scope ? [unit.scope] : opsIn(unit);
  return {
    fixed: sumOf(holders, (holder) => holder.fixed),
    isLowerBound: holders.some((holder) => holder.hasUnknownWeights),
  };
}

/**
 * Adds up the FLOPs that are left out of a unit's count, by the kind of branch they are in.
 *
 * @param {Unit} unit
 */
export function skippedOf(unit) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const { skipped } of opsIn(unit))
    if (skipped) totals.set(skipped.where, (totals.get(skipped.where) ?? 0) + skipped.flops);
  return [...totals].map(([where, flops]) => ({ where, flops }));
}

/**
 * Tells whether a unit is named after one op, and some of its amount is that of other ops.
 *
 * @param {Unit} unit @param {Measure} measure
 */
export function includesHelpers(unit, measure) {
  return Boolean(unit.op) && figuresOf(unit)[measure] > (unit.op[measure] ?? 0);
}

/**
 * A branch, a loop and a call are captioned as such, and all that runs in them is their own.
 *
 * @param {Unit} unit @param {Boxes} boxes
 */
export function isCaptionedAsOp(unit, boxes) {
  return typeOf(unit, boxes).split(", ").at(-1) === unit.op?.type && !isCall(unit.op);
}
