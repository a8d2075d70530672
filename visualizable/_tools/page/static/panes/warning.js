/** Builds the warning above the graph that names the first NaN or Inf. */

import { html, linkButton, listing } from "../dom.js";
import { lastFrameOf } from "../model/graph.js";
import { cite, whole } from "../model/text.js";

/** @import { Viewer } from "../viewer.js" */

/** @param {Viewer} viewer */
export function invalidWarning(viewer) {
  const invalid = viewer.data.values.firstInvalid;
  if (!invalid) return null;
  const op = viewer.graph.ops[invalid.op];
  const frame = lastFrameOf(viewer.data, op.source);
  const variable = (op.forward ?? op).variable;
  return html(
    "div",
    { class: "warning", role: "alert" },
    `The first ${invalid.kind} is in `,
    linkButton(op.name, () => viewer.go(op.name, "computation")),
    variable && `, ${op.forward ? "the gradient of " : ""}variable ${variable}`,
    frame && `, at ${cite(frame)}`,
    invalid.step && `, in step ${whole(invalid.step)}`,
    invalid.report && listing("How it came about", invalid.report),
  );
}
