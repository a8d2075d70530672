/** Fills the pane above the source with the selection's panels, or else with help. */

import { KEYS } from "../controls/keyboard.js";
import { definitions, disclosure, focusOn, html, paragraph, setContent, sideNote } from "../dom.js";
import { foldSources } from "./fold_sources.js";

/**
 * @import { Unit } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @param {Viewer} viewer @param {Unit | null} unit */
export function showDetails(viewer, unit) {
  setContent(viewer.details, unit ? panelsOf(viewer, unit) : firstHelp(viewer.data.notes));
}

/** @param {string[]} notes */
function firstHelp(notes) {
  return [
    paragraph("Click a box to open it, and double click to close it. Right click for more."),
    notes.map(sideNote),
    disclosure("Mouse and keys", definitions(KEYS)),
  ];
}

/** @param {Viewer} viewer @param {Unit} unit */
function panelsOf(viewer, unit) {
  const { panels, panel, details } = viewer;
  const tabs = Object.entries(panels).map(([key, [text]], position) => {
    const onclick = () => {
      viewer.showPanel(key === panel ? null : key);
      focusOn(details, "[role=tab]", position); // It replaces the one pressed.
    };
    const attributes = { type: "button", role: "tab", "aria-selected": key === panel, onclick };
    return html("button", attributes, text);
  });
  return [
    html("h2", {}, unit.name),
    foldSources(viewer, unit),
    html("div", { role: "tablist" }, tabs),
    panels[panel] && html("div", { role: "tabpanel" }, panels[panel][1](unit)),
  ];
}
