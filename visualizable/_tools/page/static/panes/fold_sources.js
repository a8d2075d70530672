/** Says so when the repeats that a drawn unit stands for were made by different lines. */

import { div, html, linkButton, someOf } from "../dom.js";
import { standIn } from "../model/folds.js";
import { lastFrameOf } from "../model/graph.js";
import { cite } from "../model/text.js";
import { sourceOf } from "../model/tree.js";

/**
 * @import { Unit } from "../model/tree.js"
 * @import { Viewer } from "../viewer.js"
 */

/** @param {Viewer} viewer @param {Unit} unit @returns {Element | false} */
export function foldSources(viewer, unit) {
  /** @type {Map<string, Unit>} */
  const firstAt = new Map();
  for (const repeat of viewer.scene.tree.byPath.values()) {
    if (standIn(repeat) !== unit) continue;
    const frame = lastFrameOf(viewer.data, sourceOf(repeat));
    const place = frame ? cite(frame) : "unknown";
    if (!firstAt.has(place)) firstAt.set(place, repeat);
  }
  const text = "Its repeats come from several lines. The source shows the first.";
  /** @param {[string, Unit]} first */
  const link = ([place, { name }]) => div(linkButton(place, () => viewer.go(name)));
  if (firstAt.size < 2) return false;
  return html("div", { class: "note fold-sources" }, text, someOf([...firstAt], link));
}
