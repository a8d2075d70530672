/** The "Show computation" panel shows the tensors before and after an op or a scope. */

import { focusOn, html, linkButton, paragraph, setContent, sideNote, someOf } from "../dom.js";
import { borderOf, mainOutputsOf } from "../model/graph.js";
import { boxNamedBy } from "../model/named_boxes.js";
import { opsIn } from "../model/tree.js";
import { PlaneChoice } from "./plane_choice.js";
import { previewOf, valueCard } from "./value_card.js";

/**
 * @import { Content } from "../dom.js"
 * @import { Op, Tensor } from "../model/graph.js"
 * @import { Values } from "../model/packed.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @param {Viewer} viewer @param {Unit} unit */
export function computation(viewer, unit) {
  const { values } = viewer.data;
  const panel = html("div", { class: "values" });
  const box = boxNamedBy(viewer, unit);
  /** @param {boolean} isWhole */
  const show = (isWhole) => {
    const toggle = () => {
      show(!isWhole);
      focusOn(panel, ".extent button");
    };
    setContent(
      panel,
      box && extentNote(box, unit.op, isWhole, toggle),
      beforeAndAfter(viewer, unit, isWhole ? aroundBox(box ?? unit, unit.op) : aroundOp(unit.op)),
      unit.fold && sideNote("These are the values of the first repeat."),
      values.notes.map(sideNote),
    );
  };
  // What made a NaN is seen in the op's own inputs, and not in those of its whole statement.
  if (values.why) setContent(panel, paragraph(values.why));
  else show(!unit.op || (Boolean(box) && !isBlamed(values, unit.op)));
  return panel;
}

/** @param {Values} values @param {Op} op */
function isBlamed(values, op) {
  return Boolean(values.firstInvalid) && op.index === values.firstInvalid.op;
}

/** @param {Op} op */
function aroundOp(op) {
  return { inputs: op.inputs, outputs: borderOf([op]).outputs };
}

/**
 * The outputs start with those of the op that names the box, if there is one.
 *
 * @param {Unit} box @param {Op | null} op
 */
function aroundBox(box, op) {
  const { inputs, outputs } = borderOf(opsIn(box));
  const own = outputs.filter((tensor) => tensor.op === op);
  const first = op && !own.length ? mainOutputsOf(op) : own;
  return { inputs, outputs: [...first, ...outputs.filter((tensor) => tensor.op !== op)] };
}

/**
 * Says which of the two things that have the op's name is shown, and leads to the other.
 *
 * @param {Unit} box @param {Op} op @param {boolean} isWhole @param {() => void} toggle
 */
function extentNote(box, op, isWhole, toggle) {
  const [whole, last] = [`all of ${box.name}`, `only the last op, ${op.type}`];
  const [shown, other] = isWhole ? [whole, last] : [last, whole];
  return html("p", { class: "extent" }, `This is ${shown}. `, linkButton(`Show ${other}`, toggle));
}

/**
 * @param {Viewer} viewer @param {Unit} unit @param {{inputs: Tensor[], outputs: Tensor[]}} border
 */
function beforeAndAfter(viewer, unit, { inputs, outputs }) {
  const { values } = viewer.data;
  const previews = [...outputs, ...inputs].map((tensor) => previewOf(values, tensor));
  const choice = new PlaneChoice(viewer, previews.filter(Boolean));
  if (opsIn(unit).some((op) => isBlamed(values, op))) choice.startAtBadElement();
  /** @param {Tensor[]} tensors */
  const cards = (tensors) =>
    tensors.length
      ? someOf(tensors, (tensor) => valueCard(viewer, tensor, choice), 6)
      : paragraph("No tensors.");
  /** @param {string} name @param {Content} content */
  const side = (name, content) =>
    html("section", { "aria-label": name }, html("h3", {}, name), content);
  const unrun = unit.op && !outputs.length && values.reasons[values.missing[unit.op.index]];
  const before = side("Before", cards(inputs));
  const after = side("After", unrun ? paragraph(unrun) : cards(outputs));
  return [choice.element, html("div", { class: "sides" }, before, after)];
}
