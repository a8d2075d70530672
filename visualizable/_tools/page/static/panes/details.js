/** Fills the pane above the source with the selection's panels, or else with help. */

import { KEYS } from "../controls/keyboard.js";
import { definitions, html, setContent } from "../dom.js";
import { foldSources } from "./fold_sources.js";

/** @param {import("../viewer.js").Viewer} viewer */
export function showDetails(viewer, unit) {
  setContent(viewer.details, unit ? panelsOf(viewer, unit) : firstHelp(viewer.data.notes));
}

function firstHelp(notes) {
  return [
    html("p", {}, "Click a box to open it, and double click to close it. Right click for more."),
    notes.map((note) => html("p", { class: "note" }, note)),
    html("details", {}, html("summary", {}, "Mouse and keys"), definitions(KEYS)),
  ];
}

function panelsOf(viewer, unit) {
  const { panels, panel, details } = viewer;
  const tabs = Object.entries(panels).map(([key, [text]], position) => {
    const onclick = () => {
      viewer.showPanel(key === panel ? null : key);
      details.querySelectorAll("[role=tab]")[position].focus(); // It replaces the one pressed.
    };
    const attributes = { type: "button", role: "tab", "aria-selected": key === panel, onclick };
    return html("button", attributes, text);
  });
  return [
    html("h2", {}, unit.name),
    foldSources(viewer, unit),
    html("div", { role: "tablist" }, tabs),
    panels[panel] && html("div", { role: "tabpanel" }, panels[panel][1](viewer, unit)),
  ];
}
