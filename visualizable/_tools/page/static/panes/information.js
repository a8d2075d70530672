/** The "More information" panel shows all that is known of an op or a scope. */

import { definitions, disclosure, div, html, nameLink, small, someOf } from "../dom.js";
import { includesHelpers, otherWeightsOf, skippedOf, typeOf } from "../model/captions.js";
import { sumOf } from "../model/collections.js";
import { figuresOf } from "../model/figures.js";
import { borderOf, variablesUsedBy } from "../model/graph.js";
import { duration, inBytes, whole } from "../model/text.js";
import { opsIn } from "../model/tree.js";

/**
 * @import { Content } from "../dom.js"
 * @import { Measure } from "../model/figures.js"
 * @import { Op, Tensor } from "../model/graph.js"
 * @import { OpAttributes } from "../model/packed.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @param {Viewer} viewer @param {Unit} unit */
export function information(viewer, unit) {
  const { op } = unit;
  const inside = opsIn(unit);
  /** @param {Op} target */
  const to = (target, text = target.name) => nameLink(text, 3, () => viewer.go(target.name));
  /** @param {Tensor} tensor */
  const tensor = ({ op: source, port }) =>
    div(to(source, source.name + (port ? `:${port}` : "")), " ", small(source.outputs[port]));
  /** @template T @param {T[]} items @param {(item: T) => Content} render */
  const listed = (items, render) => items.length > 0 && someOf(items, render);
  /** @param {Op[]} ops */
  const named = (ops) => listed(ops, (other) => div(to(other)));
  const isOneOp = op && !unit.members.length;
  const border = borderOf(inside);
  const type = typeOf(unit, viewer.scene.boxes);
  const skipped = skippedOf(unit).map(({ flops, where }) => `${whole(flops)} in ${where}`);
  /** @param {Measure} measure @param {(amount: number) => string} spell */
  const ownShare = (measure, spell) =>
    includesHelpers(unit, measure)
      ? ` in all, of which ${spell(op[measure] ?? 0)} in the ${op.type} op itself`
      : "";
  const { flops, unknown, spareFlops, spareUnknown, time, memory } = figuresOf(unit);
  const spare = flopsText(spareFlops, spareUnknown);
  const devices = new Set(inside.map((inner) => inner.device).filter(Boolean));
  const gradients = viewer.scene.graph.ops.filter((other) => op && other.forward === op);
  return [
    definitions([
      ["Type", unit.group || type || "scope"],
      ["Variable", op?.variable],
      ["Live name", op?.live !== op?.name && op.live],
      ["Device", [...devices].join(", ") || "any"],
      ["Ops", !isOneOp && whole(inside.length)],
      ["Repeats", unit.fold && `${unit.fold.times}; the figures are those of one`],
      ["Parameters", parametersText(unit) + sharedText(unit, inside)],
      ["FLOPs", flopsText(flops, unknown, ownShare("flops", whole))],
      ["FLOPs that are not counted", skipped.join("; ")],
      ["FLOPs that the outputs do not need", spare !== "0" && spare],
      ["Time", time > 0 && duration(time) + ownShare("time", duration)],
      ["Memory at the peak", memory > 0 && inBytes(memory) + ownShare("memory", inBytes)],
      ["Inputs", listed(isOneOp ? op.inputs : border.inputs, tensor)],
      ["Waits for", op && named(op.controls)],
      ["Outputs", isOneOp ? op.outputs.join(", ") : listed(border.outputs, tensor)],
      ["Used by", op && named(op.consumers)],
      ["Gradient of", op?.forward && to(op.forward)],
      ["Gradient", named(gradients)],
    ]),
    op &&
      !op.leftOut && // Its attributes are those of a stand-in.
      Object.keys(op.attributes).length > 0 && [
        html("h3", {}, type === op.type ? "Attributes" : `Attributes of its ${op.type} op`),
        attributeList(op.attributes),
      ],
  ];
}

/**
 * The total is the table's, which has the weights that are not trainable too.
 *
 * @param {Unit} unit
 */
function parametersText(unit) {
  const { fixed, isLowerBound } = otherWeightsOf(unit);
  const { params } = figuresOf(unit);
  const kinds = fixed ? ` (${whole(params)} trainable, ${whole(fixed)} non-trainable)` : "";
  const total = whole(params + fixed) + kinds;
  return isLowerBound ? `unknown, at least ${total}` : total;
}

/**
 * Shared weights are counted once, in the box that holds them.
 *
 * @param {Unit} unit @param {Op[]} inside
 */
function sharedText(unit, inside) {
  const used = unit.members.length ? variablesUsedBy(inside) : [];
  const count = sumOf(used, (op) => op.params + (op.fixed ?? 0));
  const bound = used.some((op) => op.hasUnknownWeights) ? "at least " : "";
  return count ? `; it shares ${bound}${whole(count)} that are counted elsewhere` : "";
}

/** @param {number} flops @param {string[]} unknown */
function flopsText(flops, unknown, share = "") {
  const reasons = [...new Set(unknown)].join("; ");
  if (!reasons) return whole(flops) + share;
  return `${flops ? `at least ${whole(flops)}${share}` : "unknown"}; there is ${reasons}`;
}

/**
 * A value is a text, or a summary with what lies inside it.
 *
 * @param {OpAttributes} values @returns {HTMLElement}
 */
function attributeList(values) {
  return definitions(
    Object.entries(values).map(([name, value]) => {
      if (typeof value === "string") return [name, value || '""'];
      const [summary, inside] = value;
      return [name, disclosure(summary, attributeList(inside))];
    }),
  );
}
