/** Builds the controls above the graph. */

import { html, menuItems, titledButton } from "../dom.js";
import { stateText } from "./link_state.js";
import { drawChoice } from "./picture_choice.js";
import { downloadPicture } from "./picture_export.js";

/**
 * @import { Options } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @param {Viewer} viewer */
export function toolbar(viewer) {
  const { scene, root, host } = viewer;
  /** @type {Map<"details" | "together", HTMLInputElement>} */
  const boxes = new Map();
  /** @param {"details" | "together"} option @param {string} text @param {string} title */
  const toggle = (option, text, title) => {
    const onchange = () => scene.rebuild({ [option]: box.checked });
    /** @type {HTMLInputElement} */
    const box = html("input", { type: "checkbox", onchange });
    boxes.set(option, box);
    return html("label", { title }, box, text);
  };
  const choices = Object.entries({
    "": "No colouring",
    params: "Colour by parameters",
    flops: "Colour by FLOPs",
  });
  if (viewer.data.schedule?.steps.length) choices.push(["time", "Colour by time"]);
  if (Object.keys(viewer.data.schedule?.held ?? {}).length)
    choices.push(["memory", "Colour by memory"]);
  const onchange = () => scene.rebuild({ colour: /** @type {Options["colour"]} */ (colour.value) });
  /** @type {HTMLSelectElement} */
  const colour = html("select", { "aria-label": "Colour", onchange }, menuItems(choices));
  const switchTheme = () => {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
    viewer.changed();
  };
  const download = () => downloadPicture(scene, viewer.data.title);
  Object.assign(root, { drawPicture: drawChoice.bind(null, scene) }); // picture.py calls this.
  const hasGradients = viewer.graph.ops.some((op) => op.forward);
  const element = html(
    "header",
    {},
    html("h1", {}, viewer.data.title),
    host.chooser,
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
    titledButton("Fit", "Show the whole graph (F)", () => scene.fit()),
    titledButton("Export SVG", "Save the picture", download),
    host.address &&
      titledButton("Copy link", "Copy a link that restores this view", () => copyLink(viewer)),
    titledButton("Theme", "Switch between light and dark", switchTheme),
  );
  const update = () => {
    for (const [option, box] of boxes) box.checked = scene.options[option];
    colour.value = scene.options.colour;
  };
  return { element, update };
}

/** @param {Viewer} viewer */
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
