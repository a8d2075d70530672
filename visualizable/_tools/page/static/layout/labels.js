/** Works out what a node says, and how much room that takes. */

import {
  includesHelpers,
  isCaptionedAsOp,
  otherWeightsOf,
  shapeOf,
  skippedOf,
  typeOf,
} from "../model/captions.js";
import { markOf } from "../model/change_marks.js";
import { entryOf, sumOf } from "../model/collections.js";
import { figuresOf } from "../model/figures.js";
import { countOf } from "../model/folds.js";
import { duration, inBytes, lastPart, rounded } from "../model/text.js";

/**
 * @import { Measure } from "../model/figures.js"
 * @import { Boxes } from "../model/packed.js"
 * @import { Options, Unit } from "../model/tree.js"
 */

const FAMILY = "system-ui, sans-serif";
const FONTS = { title: `600 13px ${FAMILY}`, caption: `11px ${FAMILY}`, note: `10px ${FAMILY}` };
/** @type {Record<Measure, (amount: number) => string>} */
const AMOUNTS = {
  params: (n) => `${rounded(n)} params`,
  flops: (n) => `${rounded(n)} FLOPs`,
  time: duration,
  memory: inBytes,
};
/** @type {CanvasRenderingContext2D} */
let ruler;
/** @type {Map<string, number>} */
const widths = new Map();

/** @param {string} text @param {keyof typeof FONTS} font */
export function textWidth(text, font) {
  return entryOf(widths, font + text, () => {
    ruler ??= document.createElement("canvas").getContext("2d");
    ruler.font = FONTS[font];
    return Math.ceil(ruler.measureText(text).width);
  });
}

/**
 * Adds up a measure over all the repeats that a unit stands for.
 *
 * @param {Unit} unit @param {Measure | "spareFlops"} measure
 */
function amountOf(unit, measure) {
  return sumOf(unit.fold ? unit.counterparts : [unit], (each) => figuresOf(each)[measure]);
}

/**
 * The colour for FLOPs also shows those that the outputs do not need, such as gradients.
 *
 * @param {Unit} unit @param {Measure | ""} measure
 */
function spareOf(unit, measure) {
  return measure === "flops" ? amountOf(unit, "spareFlops") : 0;
}

/** @typedef {{title: string, caption: string, badge: string}} Label */

/**
 * @param {Unit} unit @param {boolean} isOpen @param {Boxes} boxes @param {Options["colour"]} colour
 * @returns {Label}
 */
export function labelOf(unit, isOpen, boxes, colour) {
  const own = lastPart(unit.path);
  const title = unit.fold ? `${own} … ${lastPart(unit.counterparts.at(-1).path)}` : own;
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

/** @param {Unit} unit @param {Measure | ""} measure */
function spareText(unit, measure) {
  const amount = spareOf(unit, measure);
  if (!amount) return "";
  return `${figuresOf(unit).spareUnknown.length ? "≥ " : ""}${AMOUNTS.flops(amount)} not needed`;
}

/**
 * Says how much of a measure a unit has, and what that figure leaves out or takes in.
 *
 * @param {Unit} unit @param {Measure} measure @param {Boxes} boxes
 */
function amountTexts(unit, measure, boxes) {
  const [amount, times] = [amountOf(unit, measure), unit.fold ? unit.counterparts.length : 1];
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

/** @param {{badge: string}} label */
export function badgeWidth({ badge }) {
  return badge ? textWidth(badge, "caption") + 16 : 0;
}

/**
 * An open box takes its height from what it holds.
 *
 * @param {Label} label @param {boolean} isOpen @param {boolean} canOpen
 */
export function sizeOf(label, isOpen, canOpen) {
  const title =
    textWidth(label.title, "title") +
    (canOpen ? 16 : 0) +
    (label.badge ? badgeWidth(label) + 8 : 0);
  const caption = textWidth(label.caption, "caption");
  if (isOpen) return { width: title + caption + 40, height: 0 };
  return { width: Math.max(title, caption) + 24, height: label.caption ? 40 : 28 };
}
