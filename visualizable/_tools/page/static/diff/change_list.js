/** The pane on the left lists a comparison's findings, and steps through them. */

import { definitions, html, linkButton, nameLink, setContent, someOf, svg, whole } from "../dom.js";
import { isDetail, opsIn } from "../model/tree.js";
import { SIGNS, drawSign, markClasses } from "./change_marks.js";

export class ChangeList {
  /** @param {import("./comparison.js").ComparisonViewer} viewer */
  constructor(viewer) {
    const { report, merged } = viewer.host;
    Object.assign(this, { viewer, stops: merged.stops, position: null, panel: "change" });
    this.buttons = this.stops.map(({ position, kind, text, finding }) =>
      html(
        "button",
        { class: "step", type: "button", onclick: () => viewer.goToStop(position) },
        finding && [kindWord(kind), " "],
        text,
      ),
    );
    const rows = this.stops.map(({ position, finding }) => [
      finding !== this.stops[position - 1]?.finding &&
        html("h2", {}, finding?.title ?? "As a consequence"),
      this.buttons[position],
    ]);
    this.content = html("div", { class: "content" });
    this.counter = html("small", { "aria-live": "polite" });
    const move = (text, key, by) =>
      html(
        "button",
        { type: "button", title: `${text} change (${key})`, onclick: () => this.move(by) },
        text,
      );
    const controls = [move("Previous", "P", -1), move("Next", "N", 1), this.counter];
    this.element = html(
      "section",
      { class: "steps", "aria-label": "Changes" },
      html(
        "div",
        { class: "stepper" },
        html("p", {}, html("b", {}, report.headline)),
        this.stops.length > 0 && controls,
      ),
      rows,
      report.totals.length > 0 && [html("h2", {}, "Totals"), definitions(report.totals)],
      report.notes.map((note) => html("p", { class: "note" }, note)),
    );
  }

  /** Go to the next or the previous stop, and from the last to the first. */
  move(by) {
    const { length } = this.stops;
    if (length) this.viewer.goToStop(((this.position ?? (by > 0 ? -1 : 0)) + by + length) % length);
  }

  /** Makes a stop the chosen one. The graph is the same at every stop. */
  graphAt(position) {
    const hadFocus = this.buttons[this.position] === document.activeElement;
    this.buttons[this.position]?.removeAttribute("aria-current");
    this.position = Number.isInteger(position) && this.stops[position] ? position : null;
    const button = this.buttons[this.position];
    if (button) {
      const { viewer, element, content } = this;
      const row = (change) => changeRow(viewer, change);
      button.setAttribute("aria-current", "step");
      button.after(setContent(content, someOf(mainFirst(this.stops[position].changes), row, 4)));
      setContent(this.counter, `${whole(position + 1)} of ${whole(this.stops.length)}`);
      if (hadFocus) button.focus({ preventScroll: true });
      // `scrollIntoView` would scroll a notebook too.
      const [top, { scrollTop, clientHeight }] = [button.offsetTop, element];
      if (top < scrollTop + 100 || top > scrollTop + clientHeight - 100)
        element.scrollTop = top - clientHeight / 2;
    }
    return this.viewer.graph;
  }
}

/** Puts causes before consequences, and what the graph draws before what it hides. */
function mainFirst(changes) {
  const rank = ({ op, stop }) => 2 * !stop.finding + Boolean(op && isDetail(op));
  return [...changes].sort((a, b) => rank(a) - rank(b));
}

function kindWord(kind) {
  return html("b", { class: `is-${kind}` }, `${SIGNS[kind] ?? ""} ${kind}`);
}

function changeRow(viewer, change) {
  const name = change.after ?? change.before;
  return html(
    "div",
    { class: "change" },
    change.op ? nameLink(name, 4, () => viewer.goToChange(change)) : name,
    change.details.map((detail) => html("div", {}, detail)),
  );
}

/** The "Change" panel says what differs in an op, or inside a box. */
export function changePanel(viewer, unit) {
  const changes = opsIn(unit).flatMap((op) => op.change ?? []);
  if (!changes.length) return html("p", {}, "No op here is listed as different.");
  const own = unit.op?.change;
  const inside = mainFirst(changes.filter((change) => change !== own));
  const row = (change) => [kindWord(change.kind), changeRow(viewer, change)];
  const version = (name, op) =>
    name && [name, op && html("div", { class: "note" }, [op.type, ...op.outputs].join(" "))];
  return [
    own && [
      html("p", {}, kindWord(own.kind), !own.stop.finding && " as a consequence"),
      own.details.map((detail) => html("p", {}, detail)),
      definitions([
        ["Before", version(own.before, unit.op.before)],
        ["After", version(own.after, viewer.host.report.after && unit.op)],
        ["Listed as", linkButton(own.stop.text, () => viewer.goToChange(own))],
      ]),
    ],
    inside.length > 0 && [html("h3", {}, "Inside"), someOf(inside, row, 12)],
  ];
}

/** Explains the marks, with the same drawing as the graph has. */
export function legend() {
  const entry = (text, mark) =>
    html(
      "span",
      {},
      svg("svg", { class: markClasses(mark), width: 18, height: 18 }, drawSign(mark, 9, 9)),
      text,
    );
  return html(
    "div",
    { class: "legend", role: "note", "aria-label": "Legend" },
    Object.keys(SIGNS).map((kind) => entry(kind, { kind })),
    entry("changes inside", { kind: "holds" }),
    entry("consequence", { kind: "changed", isQuiet: true }),
  );
}
