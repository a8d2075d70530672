/** Builds the warning above the graph that names the first NaN or Inf. */

import { html, lastPart, linkButton, whole } from "../dom.js";
import { framesOf } from "../model/graph.js";
import { listing } from "../schedule/history.js";

/** @param {import("../viewer.js").Viewer} viewer */
export function invalidWarning(viewer) {
  const invalid = viewer.data.values.firstInvalid;
  if (!invalid) return null;
  const op = viewer.graph.ops[invalid.op];
  const frame = framesOf(viewer.data, op.source).at(-1);
  const variable = (op.forward ?? op).variable;
  return html(
    "div",
    { class: "warning", role: "alert" },
    `The first ${invalid.kind} is in `,
    linkButton(op.name, () => viewer.go(op.name, "computation")),
    variable && `, ${op.forward ? "the gradient of " : ""}variable ${variable}`,
    frame && `, at ${lastPart(frame.file)}:${frame.line}`,
    invalid.step && `, in step ${whole(invalid.step)}`,
    invalid.report && listing("How it came about", invalid.report),
  );
}
