/** The "Show computation" panel shows the tensors before and after an op or a scope. */

import { html, linkButton, setContent, someOf } from "../dom.js";
import { borderOf, mainOutputsOf } from "../model/graph.js";
import { boxNamedBy } from "../model/named_boxes.js";
import { opsIn } from "../model/tree.js";
import { PlaneChoice } from "./plane_choice.js";
import { previewOf, valueCard } from "./value_card.js";

/** @param {import("../viewer.js").Viewer} viewer */
export function computation(viewer, unit) {
  const { values } = viewer.data;
  const panel = html("div", { class: "values" });
  const box = boxNamedBy(viewer, unit);
  const show = (isWhole) => {
    const toggle = () => {
      show(!isWhole);
      panel.querySelector(".extent button").focus();
    };
    setContent(
      panel,
      box && extentNote(box, unit.op, isWhole, toggle),
      beforeAndAfter(viewer, unit, isWhole ? aroundBox(box ?? unit, unit.op) : aroundOp(unit.op)),
      unit.fold && html("p", { class: "note" }, "These are the values of the first repeat."),
      values.notes.map((note) => html("p", { class: "note" }, note)),
    );
  };
  // What made a NaN is seen in the op's own inputs, and not in those of its whole statement.
  if (values.why) setContent(panel, html("p", {}, values.why));
  else show(!unit.op || (Boolean(box) && !isBlamed(values, unit.op)));
  return panel;
}

function isBlamed(values, op) {
  return Boolean(values.firstInvalid) && op.index === values.firstInvalid.op;
}

function aroundOp(op) {
  return { inputs: op.inputs, outputs: borderOf([op]).outputs };
}

/** The outputs start with those of the op that names the box, if there is one. */
function aroundBox(box, op) {
  const { inputs, outputs } = borderOf(opsIn(box));
  const own = outputs.filter((tensor) => tensor.op === op);
  const first = op && !own.length ? mainOutputsOf(op) : own;
  return { inputs, outputs: [...first, ...outputs.filter((tensor) => tensor.op !== op)] };
}

/** Says which of the two things that have the op's name is shown, and leads to the other. */
function extentNote(box, op, isWhole, toggle) {
  const [whole, last] = [`all of ${box.name}`, `only the last op, ${op.type}`];
  const [shown, other] = isWhole ? [whole, last] : [last, whole];
  return html("p", { class: "extent" }, `This is ${shown}. `, linkButton(`Show ${other}`, toggle));
}

function beforeAndAfter(viewer, unit, { inputs, outputs }) {
  const { values } = viewer.data;
  const previews = [...outputs, ...inputs].map((tensor) => previewOf(values, tensor));
  const choice = new PlaneChoice(viewer, previews.filter(Boolean));
  if (opsIn(unit).some((op) => isBlamed(values, op))) choice.startAtBadElement();
  const cards = (tensors) =>
    tensors.length
      ? someOf(tensors, (tensor) => valueCard(viewer, tensor, choice), 6)
      : html("p", {}, "No tensors.");
  const side = (name, content) =>
    html("section", { "aria-label": name }, html("h3", {}, name), content);
  const unrun = unit.op && !outputs.length && values.reasons[values.missing[unit.op.index]];
  return [
    choice.element,
    html(
      "div",
      { class: "sides" },
      side("Before", cards(inputs)),
      side("After", unrun ? html("p", {}, unrun) : cards(outputs)),
    ),
  ];
}
