/** Shows both versions of the source side by side, each at the statement of the selection. */

import { html, lastPart, setContent } from "../dom.js";
import { framesOf, producersOf } from "../model/graph.js";
import { SourcePane } from "../panes/source.js";

const MOST_SEARCHED = 200; // ops, for one that is on both sides

/** This is one side's source. A side without a graph has at most the text of a statement. */
class Version {
  constructor(title, data, lineChosen) {
    this.data = data;
    this.pane = data && new SourcePane(data, lineChosen);
    this.place = html("small", {});
    this.statement = html("pre", {});
    this.element = html(
      "section",
      { class: "version", "aria-label": title },
      html("h2", {}, title, " ", this.place),
      this.pane?.element ?? [html("p", {}, "This side has no graph."), this.statement],
    );
  }

  /** Shows the calls of a stack, at its last statement or else at `frame`. */
  show(stack, frame) {
    this.pane?.showStack(stack ?? null);
    const shown = frame ?? framesOf(this.data, stack ?? null).at(-1);
    if (frame && this.pane) {
      this.pane.showFrame(frame);
      this.pane.scrollTo(frame.line, true); // to the same height as on the other side
    }
    setContent(this.place, shown && `${lastPart(shown.file)}:${shown.line}`);
    setContent(this.statement, shown?.code);
  }

  /** Says that this side lacks the selection, and scrolls to a frame nearby without marking it. */
  showAbsence(frame) {
    this.show(null);
    setContent(this.place, "does not have it");
    if (!frame) return;
    this.pane.showFile(frame.file);
    this.pane.scrollTo(frame.line);
  }
}

export class Versions {
  /** @param {import("./comparison.js").ComparisonViewer} viewer */
  constructor(viewer) {
    Object.assign(this, { report: viewer.host.report, merged: viewer.host.merged });
    const side = (title, key) =>
      new Version(title, this.report[key], (file, line) =>
        viewer.selectLine({ side: key, file, line }),
      );
    this.sides = { before: side("Before", "before"), after: side("After", "after") };
    const { before, after } = this.sides;
    this.element = html("div", { class: "versions" }, before.element, after.element);
  }

  /** Fills each pane that shows no file yet. */
  showMain() {
    for (const { pane } of Object.values(this.sides)) if (pane && !pane.file) pane.showMain();
  }

  /** @param {object | null} unit @param {object} [finding] Its statements go before the unit's. */
  show(unit, finding) {
    for (const [key, version] of Object.entries(this.sides)) {
      const [op, frame] = [unit?.op ?? unit?.last, finding?.[key]];
      const isKnown = !unit || frame || !version.pane || this.stackOf(unit, key) !== undefined;
      if (isKnown) version.show(unit && this.stackOf(unit, key), frame);
      else version.showAbsence(this.frameNear(op, key));
    }
  }

  /** Returns null if the unit's source is unknown, and undefined if this side lacks the unit. */
  stackOf(unit, key) {
    const { before, scopesBefore } = this.merged;
    if (!this.report[key]) return null;
    if (unit.op) return versionOf(unit.op, key)?.source;
    const isThere = (inner) =>
      inner.own.some((op) => versionOf(op, key)) || inner.members.some(isThere);
    if (!isThere(unit)) return undefined;
    if (key === "after") return unit.scope?.source ?? null;
    return before.scopes.get(scopesBefore.get(unit.name) ?? unit.name)?.source ?? null;
  }

  /** Finds, on the side that lacks an op, its neighbour's statement in a function that both ran in. */
  frameNear(op, key) {
    const [near, other] = [nearestOnBothSides(op), key === "before" ? "after" : "before"];
    if (!near) return null;
    const frames = (of, side) => framesOf(this.report[side], versionOf(of, side)?.source ?? null);
    const [own, beside, there] = [frames(op, other), frames(near, other), frames(near, key)];
    const parting = beside.findIndex(({ name }, depth) => name !== own[depth]?.name);
    return there.at(parting > 0 ? parting - 1 - beside.length : -1);
  }
}

function nearestOnBothSides(start) {
  const found = new Set([start]);
  for (const op of found) {
    if (op.before && !op.isGone) return op;
    if (found.size < MOST_SEARCHED)
      for (const next of [...producersOf(op), ...op.consumers]) found.add(next);
  }
  return null;
}

function versionOf(op, key) {
  return key === "before" ? op.before : op.isGone ? undefined : op;
}
