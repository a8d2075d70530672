/** Says so when the repeats that a drawn unit stands for were made by different lines. */

import { html, lastPart, linkButton, someOf } from "../dom.js";
import { standIn } from "../model/folds.js";
import { framesOf } from "../model/graph.js";

/** @param {import("../viewer.js").Viewer} viewer @returns {Element | false} */
export function foldSources(viewer, unit) {
  const firstAt = new Map();
  for (const twin of viewer.scene.tree.byPath.values()) {
    if (standIn(twin) !== unit) continue;
    const frame = framesOf(viewer.data, twin.op?.source ?? twin.scope?.source ?? null).at(-1);
    const place = frame ? `${lastPart(frame.file)}:${frame.line}` : "unknown";
    if (!firstAt.has(place)) firstAt.set(place, twin);
  }
  const link = ([place, twin]) =>
    html(
      "div",
      {},
      linkButton(place, () => viewer.go(twin.name)),
    );
  return (
    firstAt.size > 1 &&
    html(
      "div",
      { class: "note fold-sources" },
      "Its repeats come from several lines. The source shows the first.",
      someOf([...firstAt], link),
    )
  );
}
