/** Works out what a node says, and how much room that takes. */

import { markOf } from "../diff/change_marks.js";
import { duration, inBytes, lastPart, rounded } from "../dom.js";
import {
  includesHelpers,
  isCaptionedAsOp,
  otherWeightsOf,
  shapeOf,
  skippedOf,
  typeOf,
} from "../model/captions.js";
import { figuresOf } from "../model/figures.js";
import { countOf } from "../model/folds.js";

const FAMILY = "system-ui, sans-serif";
const FONTS = { title: `600 13px ${FAMILY}`, caption: `11px ${FAMILY}`, note: `10px ${FAMILY}` };
const AMOUNTS = {
  params: (n) => `${rounded(n)} params`,
  flops: (n) => `${rounded(n)} FLOPs`,
  time: duration,
  memory: inBytes,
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

/** Adds up a measure over all the repeats that a unit stands for. */
export function amountOf(unit, measure) {
  return (unit.fold ? unit.twins : [unit]).reduce((sum, twin) => sum + figuresOf(twin)[measure], 0);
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
  const isPlainVariable = unit.op?.role === "variable" && !unit.op.leftOut; // Its outline says so.
  const isAlone = unit.fold?.children.length === 1; // A group has one badge, on its frame.
  const parts = [
    unit.op?.mark ?? markOf(unit)?.text,
    type !== own && !isAlone && !isPlainVariable && type,
    !isOpen && shapeOf(unit, boxes),
    ...(colour ? amountTexts(unit, colour, boxes) : []),
    spareText(unit, colour),
  ];
  const kind = type || own.replace(/[-_\d]+$/, "");
  const badge = isAlone ? `${kind} ${countOf(unit.fold)}` : "";
  return { title, caption: parts.filter(Boolean).join(" · "), badge };
}

function spareText(unit, measure) {
  const amount = spareOf(unit, measure);
  if (!amount) return "";
  return `${figuresOf(unit).spareUnknown.length ? "≥ " : ""}${AMOUNTS.flops(amount)} not needed`;
}

/** Says how much of a measure a unit has, and what that figure leaves out or takes in. */
function amountTexts(unit, measure, boxes) {
  const [amount, times] = [amountOf(unit, measure), unit.fold ? unit.twins.length : 1];
  const { fixed, isLowerBound } = measure === "params" ? otherWeightsOf(unit) : {};
  const bound = isLowerBound || (measure === "flops" && figuresOf(unit).unknown.length) ? "≥ " : "";
  const extent =
    includesHelpers(unit, measure) && isCaptionedAsOp(unit, boxes) ? " with helpers" : "";
  const skipped = measure === "flops" && !amount ? skippedOf(unit) : [];
  const spelled = amount && (fixed ? `${rounded(amount)} trainable` : AMOUNTS[measure](amount));
  return [
    amount && bound + spelled + (unit.fold ? " in all" : "") + extent,
    fixed && `${bound}${rounded(fixed * times)} non-trainable`,
    ...skipped.map(({ flops }) => `${AMOUNTS.flops(flops * times)} in a branch not counted`),
  ];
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
