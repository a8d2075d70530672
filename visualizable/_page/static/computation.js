/** The "Show computation" panel shows the tensors before and after an op or a scope. */

import { definitions, html, lastPart, linkButton, someOf, whole } from "./dom.js";
import { borderOf } from "./graph.js";
import { isDetail, opsIn } from "./tree.js";

const SIDE = 88; // pixels, as in page.css
const NOT_FINITE = 255; // in a heat map, whose other bytes run from the least value to the greatest

/** @param {import("./viewer.js").Viewer} viewer */
export function computation(viewer, unit) {
  const { values } = viewer.data;
  if (values.why) return html("p", {}, values.why);
  const { op } = unit;
  const { inputs, outputs } = op ? { ...borderOf([op]), inputs: op.inputs } : mainBorder(unit);
  const cards = (tensors) =>
    tensors.length
      ? someOf(tensors, (tensor) => tensorCard(viewer, tensor), 6)
      : html("p", {}, "No tensors.");
  const side = (name, content) =>
    html("section", { "aria-label": name }, html("h3", {}, name), content);
  const unrun = op && !outputs.length && values.reasons[values.missing[op.index]];
  return [
    html(
      "div",
      { class: "sides" },
      side("Before", cards(inputs)),
      side("After", unrun ? html("p", {}, unrun) : cards(outputs)),
    ),
    values.notes.map((note) => html("p", { class: "note" }, note)),
  ];
}

/** Lists a scope's tensors, without the shapes, constants and gradients that also cross a scope's border. */
function mainBorder(unit) {
  const isMain = (op) =>
    !isDetail(op) && (!unit.model || !["gradient", "update"].includes(op.role));
  const inside = new Set(opsIn(unit));
  const leaves = ({ op }) =>
    op.role !== "variable" &&
    (!op.consumers.some(isMain)
      ? op === unit.last
      : op.consumers.some((user) => isMain(user) && !inside.has(user)));
  const { inputs, outputs } = borderOf([...inside]);
  return {
    inputs: inputs.filter(({ op }) => isMain(op) || op.role === "read"),
    outputs: outputs.filter((tensor) => isMain(tensor.op) && leaves(tensor)),
  };
}

function tensorCard(viewer, { op, port }) {
  const { previews, missing, reasons } = viewer.data.values;
  const preview = previews[op.index]?.[port];
  const named = op.role === "read" ? op.inputs[0].op : op;
  const name = linkButton(lastPart(named.name) + (port ? `:${port}` : ""), () =>
    viewer.go(named.name),
  );
  name.title = named.name;
  const head = html("div", {}, name, " ", html("small", {}, preview?.shape ?? op.outputs[port]));
  const why = reasons[missing[op.index]] ?? "It holds no numbers.";
  return html("div", { class: "tensor" }, head, preview ? shown(preview) : html("p", {}, why));
}

function shown({ numbers, slice, heat, statistics, size }) {
  const rows = numbers.map((row) =>
    html(
      "tr",
      {},
      row.map((text) => html("td", {}, text)),
    ),
  );
  const count = numbers.flat().length;
  const part = count < size && `${count} of ${whole(size)}, from the corner of ${slice}`;
  return [
    html(
      "div",
      { class: "overview" },
      heat && heatMap(heat, slice),
      definitions(Object.entries(statistics)),
    ),
    html("div", { class: "numbers" }, html("table", {}, rows)),
    part && html("small", {}, part),
  ];
}

/** Values are blue below zero and red above. What is not finite is magenta. */
function heatMap({ bytes, width, height, least, greatest }, slice) {
  const label = `Heat map of ${slice}, from ${least.toPrecision(3)} to ${greatest.toPrecision(3)}`;
  const canvas = html("canvas", { width, height, role: "img", "aria-label": label, title: label });
  const image = new ImageData(width, height);
  const farthest = Math.max(-least, greatest) || 1;
  [...atob(bytes)].forEach((character, position) => {
    const byte = character.charCodeAt(0);
    const share = (least + ((greatest - least) * byte) / (NOT_FINITE - 1)) / farthest;
    const full = share < 0 ? [33, 102, 172] : [200, 50, 30];
    const colour = full.map((channel) => 247 + (channel - 247) * Math.abs(share));
    image.data.set([...(byte === NOT_FINITE ? [255, 0, 255] : colour), 255], position * 4);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.style.height = `${Math.max(14, Math.min(SIDE, (SIDE * height) / width))}px`;
  return canvas;
}
