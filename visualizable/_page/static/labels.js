/** Works out what a node says, and how much room that takes. */

import { duration, lastPart, rounded } from "./dom.js";
import { roleOf } from "./tree.js";

const FAMILY = "system-ui, sans-serif";
const FONTS = { title: `600 13px ${FAMILY}`, caption: `11px ${FAMILY}` };
const AMOUNTS = {
  params: (n) => `${rounded(n)} params`,
  flops: (n) => `${rounded(n)} FLOPs`,
  time: duration,
};
const ruler = document.createElement("canvas").getContext("2d");
const widths = new Map();

export function textWidth(text, font) {
  const key = font + text;
  if (!widths.has(key)) {
    ruler.font = FONTS[font];
    widths.set(key, Math.ceil(ruler.measureText(text).width));
  }
  return widths.get(key);
}

export function typeOf(unit, boxes) {
  const type = boxes[unit.name]?.type;
  return type && type !== "scope" ? type : (unit.op?.type ?? "");
}

/** Adds up a measure over all the repeats that a unit stands for. */
export function amountOf(unit, measure) {
  return unit.fold ? unit.twins.reduce((sum, twin) => sum + twin[measure], 0) : unit[measure];
}

/** The colour for FLOPs also shows those that the outputs do not need, such as gradients. */
export function spareOf(unit, measure) {
  return measure === "flops" ? amountOf(unit, "spareFlops") : 0;
}

/** @returns {{title: string, caption: string, badge: string}} */
export function labelOf(unit, isOpen, boxes, colour) {
  const own = lastPart(unit.path);
  const title = unit.fold ? `${own} … ${lastPart(unit.twins.at(-1).path)}` : own;
  const type = unit.group ?? typeOf(unit, boxes);
  const shape =
    unit.op?.outputs[0] ??
    boxes[unit.name]?.output ??
    (roleOf(unit) === "op" && unit.last.outputs[0]);
  const amount = colour && amountOf(unit, colour);
  const parts = [
    unit.op?.mark,
    type !== own && !unit.fold && (unit.op?.role === "variable" ? "" : type),
    !isOpen && shape,
    amount && AMOUNTS[colour](amount),
    spareOf(unit, colour) && `${AMOUNTS.flops(spareOf(unit, colour))} not needed`,
  ];
  const kind = type || own.replace(/[-_\d]+$/, "");
  const badge = unit.fold ? `${kind} ×${unit.fold.times}` : "";
  return { title, caption: parts.filter(Boolean).join(" · "), badge };
}

export function badgeWidth({ badge }) {
  return badge ? textWidth(badge, "caption") + 16 : 0;
}

export function sizeOf(label, isOpen, canOpen) {
  const title =
    textWidth(label.title, "title") +
    (canOpen ? 16 : 0) +
    (label.badge ? badgeWidth(label) + 8 : 0);
  const caption = textWidth(label.caption, "caption");
  if (isOpen) return { width: title + caption + 40 };
  return { width: Math.max(title, caption) + 24, height: label.caption ? 40 : 28 };
}
