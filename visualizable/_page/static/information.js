/** The "More information" panel shows all that is known of an op or a scope. */

import { definitions, html, nameLink, someOf, whole } from "./dom.js";
import { borderOf } from "./graph.js";
import { typeOf } from "./labels.js";
import { opsIn } from "./tree.js";

/** @param {import("./viewer.js").Viewer} viewer */
export function information(viewer, unit) {
  const { op } = unit;
  const inside = opsIn(unit);
  const to = (target, text = target.name) => nameLink(text, 3, () => viewer.go(target.name));
  const tensor = ({ op: source, port }) =>
    html(
      "div",
      {},
      to(source, source.name + (port ? `:${port}` : "")),
      " ",
      html("small", {}, source.outputs[port]),
    );
  const listed = (items, render) => items.length > 0 && someOf(items, render);
  const named = (ops) => listed(ops, (other) => html("div", {}, to(other)));
  const border = borderOf(inside);
  const spare = flopsText(unit.spareFlops, unit.spareUnknown);
  const gradients = viewer.scene.graph.ops.filter((other) => op && other.forward === op);
  return [
    definitions([
      ["Type", typeOf(unit, viewer.scene.boxes) || "scope"],
      ["Variable", op?.variable],
      ["Live name", op?.live !== op?.name && op.live],
      [
        "Device",
        [...new Set(inside.map((inner) => inner.device).filter(Boolean))].join(", ") || "any",
      ],
      ["Ops", !op && whole(inside.length)],
      ["Repeats", unit.fold && `${unit.fold.times}; the figures are those of one`],
      ["Parameters", whole(unit.params)],
      ["FLOPs", flopsText(unit.flops, unit.unknown)],
      ["FLOPs that the outputs do not need", spare !== "0" && spare],
      ["Inputs", listed(op ? op.inputs : border.inputs, tensor)],
      ["Waits for", op && named(op.controls)],
      ["Outputs", op ? op.outputs.join(", ") : listed(border.outputs, tensor)],
      ["Used by", op && named(op.consumers)],
      ["Gradient of", op?.forward && to(op.forward)],
      ["Gradient", named(gradients)],
    ]),
    op &&
      Object.keys(op.attributes).length > 0 && [
        html("h3", {}, "Attributes"),
        attributeList(op.attributes),
      ],
  ];
}

function flopsText(flops, unknown) {
  const reasons = [...new Set(unknown)].join("; ");
  return reasons ? `at least ${whole(flops)}; there is ${reasons}` : whole(flops);
}

/** A value is a text, or a summary with what lies inside it. */
function attributeList(values) {
  return definitions(
    Object.entries(values).map(([name, value]) => {
      if (typeof value === "string") return [name, value || '""'];
      const [summary, inside] = value;
      return [name, html("details", {}, html("summary", {}, summary), attributeList(inside))];
    }),
  );
}
