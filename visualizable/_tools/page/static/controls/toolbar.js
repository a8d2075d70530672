/** Builds the controls above the graph. */

import { html } from "../dom.js";
import { drawChoice } from "./picture_choice.js";
import { downloadPicture } from "./picture_export.js";
import { stateText } from "./sharing.js";

/** @param {import("../viewer.js").Viewer} viewer */
export function toolbar(viewer) {
  const { scene, root, host } = viewer;
  const button = (text, title, onclick) => html("button", { type: "button", title, onclick }, text);
  const boxes = {};
  const toggle = (option, text, title) => {
    const onchange = () => scene.rebuild({ [option]: boxes[option].checked });
    boxes[option] = html("input", { type: "checkbox", onchange });
    return html("label", { title }, boxes[option], text);
  };
  const choices = Object.entries({
    "": "No colouring",
    params: "Colour by parameters",
    flops: "Colour by FLOPs",
  });
  if (viewer.data.schedule?.steps.length) choices.push(["time", "Colour by time"]);
  if (Object.keys(viewer.data.schedule?.held ?? {}).length)
    choices.push(["memory", "Colour by memory"]);
  const colour = html(
    "select",
    { "aria-label": "Colour", onchange: () => scene.rebuild({ colour: colour.value }) },
    choices.map(([value, text]) => html("option", { value }, text)),
  );
  const switchTheme = () => {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
    viewer.changed();
  };
  const download = () => downloadPicture(scene, viewer.data.title);
  root.drawPicture = (choice) => drawChoice(scene, choice); // picture.py calls this.
  const hasGradients = viewer.graph.ops.some((op) => op.forward);
  const element = html(
    "header",
    {},
    host.chooser ?? html("h1", {}, viewer.data.title),
    viewer.search.element,
    toggle(
      "details",
      "Constants",
      "Also show constants, initializers, savers and shape arithmetic",
    ),
    hasGradients &&
      toggle("together", "Gradients with forward ops", "Put each gradient beside its op"),
    colour,
    html("span", { class: "spacer" }),
    button("Fit", "Show the whole graph (F)", () => scene.fit()),
    button("Export SVG", "Save the picture", download),
    host.address &&
      button("Copy link", "Copy a link that restores this view", () => copyLink(viewer)),
    button("Theme", "Switch between light and dark", switchTheme),
  );
  const update = () => {
    for (const [option, box] of Object.entries(boxes)) box.checked = scene.options[option];
    colour.value = scene.options.colour;
  };
  return { element, update };
}

async function copyLink(viewer) {
  const link = `${viewer.host.address}#${stateText(viewer)}`;
  const box = html("input", { readonly: "", value: link, "aria-label": "Link to this view" });
  const isCopied = await navigator.clipboard?.writeText(link).then(
    () => true,
    () => false,
  );
  viewer.say(isCopied ? "Copied: " : "Copy this: ", box);
  box.select();
}
