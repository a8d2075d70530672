/** Finds the work that an op's name stands for: in `features = self.conv(x)`, the whole call. */

import { lastFrameOf } from "./graph.js";
import { lastPart } from "./text.js";
import { ancestorsOf } from "./tree.js";

/**
 * @import { Viewer } from "../viewer.js"
 * @import { PageData, Stack } from "./packed.js"
 * @import { Unit } from "./tree.js"
 */

const ASSIGNED = /^\s*(?!\s|return\b)[^=(]*=/;

/**
 * Returns the box that ends in a unit's op and that the op is named for, if any. That is the unit
 * itself where the op has helpers, or else a call whose result the caller's variable names.
 *
 * @param {Viewer} viewer @param {Unit} unit
 */
export function boxNamedBy({ data, scene }, unit) {
  const { op } = unit;
  if (!op) return null;
  /** @param {Stack | undefined} stack */
  const assigns = (stack) => assignedNames(data, stack).includes(op.variable);
  const isNamedOutside = lastPart(unit.name) === op.variable && !assigns(op.stack);
  /** @param {Unit} outer */
  const isItsCall = (outer) => outer.last === op && assigns(scene.boxes[outer.name]?.stack);
  const call = isNamedOutside && ancestorsOf(unit).findLast(isItsCall);
  return call || (unit.members.length ? unit : null);
}

/**
 * Lists the words left of the `=` in a stack's last statement. Without source there are none.
 *
 * @param {PageData} data @param {Stack | undefined} stack
 */
function assignedNames(data, stack) {
  const frame = lastFrameOf(data, stack);
  const text = (data.sources[frame?.file] ?? []).map(([, piece]) => piece).join("");
  const line = text.split("\n")[frame?.line - 1] ?? "";
  return line.match(ASSIGNED)?.[0].split(/[^\p{L}\p{N}_]+/u) ?? [];
}
