/** Shows both versions of the source side by side, each at the statement of the selection. */

import { html, paragraph, setContent } from "../dom.js";
import { framesOf, lastFrameOf, producersOf } from "../model/graph.js";
import { cite } from "../model/text.js";
import { SourcePane } from "../panes/source.js";
import { gapsFor, linesBefore } from "./line_places.js";

/**
 * @import { Frame, Op, Statement } from "../model/graph.js"
 * @import { Line } from "../model/line_results.js"
 * @import { PageData, Stack } from "../model/packed.js"
 * @import { Unit } from "../model/tree.js"
 * @import { ComparisonViewer } from "./comparison.js"
 * @import { Finding, Side } from "./packed_reports.js"
 */

const MOST_SEARCHED = 200; // ops, for one that is on both sides
const OTHER_SIDE = /** @type {const} */ ({ before: "after", after: "before" });
const AT_PLACE = { before: "+ added here", after: "− removed from here" };

/** One side's source. A side without a graph has at most the text of a statement. */
class Version {
  /**
   * @param {string} title @param {PageData | null} data
   * @param {(line: Line, isStep: boolean) => void} lineChosen
   */
  constructor(title, data, lineChosen) {
    this.data = data;
    this.pane = data && new SourcePane(data, lineChosen);
    this.place = html("small", {});
    this.statement = html("pre", {});
    this.element = html(
      "section",
      { class: "version", "aria-label": title },
      html("h2", {}, title, " ", this.place),
      this.pane?.element ?? [paragraph("This side has no graph."), this.statement],
    );
  }

  /**
   * Shows the calls of a stack, at its last statement or else at `frame`.
   *
   * @param {Stack | undefined} stack @param {Statement | null} [frame]
   */
  show(stack, frame) {
    this.pane?.showStack(stack);
    const shown = frame ?? lastFrameOf(this.data, stack);
    if (frame && this.pane) {
      this.pane.showFrame(frame);
      this.pane.scrollTo(frame.line, true); // to the same height as on the other side
    }
    setContent(this.place, shown && cite(shown));
    setContent(this.statement, shown?.code);
  }

  /**
   * Says that this side lacks the selection, and marks the place that it has on the other side.
   *
   * @param {{file: string, count: number}} place @param {string} text
   */
  showPlace({ file, count }, text) {
    this.show(null);
    const where = count ? `after ${cite({ file, line: count, lines: 1 })}` : "at the top";
    setContent(this.place, `does not have it, ${where}`);
    this.pane.showPlace(file, count, text);
  }

  /**
   * Says that this side lacks the selection, and scrolls to a frame nearby without marking it.
   *
   * @param {Frame | null | undefined} frame
   */
  showAbsence(frame) {
    this.show(null);
    setContent(this.place, "does not have it");
    if (!frame) return;
    this.pane.showFile(frame.file);
    this.pane.scrollTo(frame.line);
  }
}

export class Versions {
  /** @param {ComparisonViewer} viewer */
  constructor(viewer) {
    this.report = viewer.host.report;
    this.merged = viewer.host.merged;
    /** @param {string} title @param {Side} key */
    const side = (title, key) =>
      new Version(title, this.report[key], (line, isStep) =>
        viewer.selectLine({ ...line, side: key }, isStep),
      );
    this.sides = { before: side("Before", "before"), after: side("After", "after") };
    const { before, after } = this.sides;
    for (const key of Object.values(OTHER_SIDE).filter((key) => this.report[key])) {
      this.sides[key].pane.gapsIn = (file) => {
        const opposite = this.oppositeOf(key, file);
        return opposite ? gapsFor(opposite.others, opposite.own) : [];
      };
    }
    this.element = html("div", { class: "versions" }, before.element, after.element);
  }

  /** Fills each pane that shows no file yet. */
  showMain() {
    for (const { pane } of Object.values(this.sides)) pane?.showMain();
  }

  /**
   * @param {Unit | null} unit
   * @param {Finding | null} [finding] Its statements go before the unit's.
   */
  show(unit, finding) {
    for (const key of /** @type {const} */ (["before", "after"])) {
      const [version, op, frame] = [this.sides[key], unit?.op ?? unit?.last, finding?.[key]];
      const isThere = frame || !version.pane || (unit && this.stackOf(unit, key) !== undefined);
      const place = !isThere && this.placeOf(unit, finding, key);
      if (place) version.showPlace(place, AT_PLACE[key]);
      else if (isThere || !unit) version.show(unit && this.stackOf(unit, key), frame);
      else version.showAbsence(this.frameNear(op, key));
    }
  }

  /**
   * Returns the other version of a side's file, and the lines that only one of the two has.
   *
   * @param {Side} key @param {string} file
   */
  oppositeOf(key, file) {
    const { report } = this;
    const at = Number(key === "after");
    const other = report.files.find((pair) => pair[at] === file)?.[1 - at];
    if (other === undefined) return null;
    const own = report[key].editedLines[file];
    return { file: other, own, others: report[OTHER_SIDE[key]].editedLines[other] };
  }

  /**
   * Finds, on the side that lacks a unit or a statement, the place of the edit that made it.
   *
   * @param {Unit | null} unit @param {Finding | null | undefined} finding @param {Side} key
   */
  placeOf(unit, finding, key) {
    const other = OTHER_SIDE[key];
    const stack = unit ? framesOf(this.report[other], this.stackOf(unit, other)) : [];
    for (const { file, line, lines } of [finding?.[other], ...stack.reverse()].filter(Boolean)) {
      const opposite = this.oppositeOf(other, file);
      const edited = opposite?.own.find((at) => at >= line && at < line + lines);
      if (edited)
        return { file: opposite.file, count: linesBefore(opposite.own, opposite.others, edited) };
    }
    return null;
  }

  /**
   * Returns null if the unit's source is unknown, and undefined if this side lacks the unit.
   *
   * @param {Unit} unit @param {Side} key
   */
  stackOf(unit, key) {
    const { before, scopesBefore } = this.merged;
    if (!this.report[key]) return null;
    if (unit.op) return versionOf(unit.op, key)?.source;
    /** @param {Unit} inner @returns {boolean} */
    const isThere = (inner) =>
      inner.own.some((op) => versionOf(op, key)) || inner.members.some(isThere);
    if (!isThere(unit)) return undefined;
    if (key === "after") return unit.scope?.source ?? null;
    return before.scopes.get(scopesBefore.get(unit.name) ?? unit.name)?.source ?? null;
  }

  /**
   * Finds, on the side that lacks an op, its neighbour's statement in a function that both ran in.
   *
   * @param {Op} op @param {Side} key
   */
  frameNear(op, key) {
    const [near, other] = [nearestOnBothSides(op), OTHER_SIDE[key]];
    if (!near) return null;
    /** @param {Op} of @param {Side} side */
    const frames = (of, side) => framesOf(this.report[side], versionOf(of, side)?.source);
    const [own, beside, there] = [frames(op, other), frames(near, other), frames(near, key)];
    const parting = beside.findIndex(({ name }, depth) => name !== own[depth]?.name);
    return there.at(parting > 0 ? parting - 1 - beside.length : -1);
  }
}

/** @param {Op} start */
function nearestOnBothSides(start) {
  const found = new Set([start]);
  for (const op of found) {
    if (op.before && !op.isGone) return op;
    if (found.size < MOST_SEARCHED)
      for (const next of [...producersOf(op), ...op.consumers]) found.add(next);
  }
  return null;
}

/** @param {Op} op @param {Side} key */
function versionOf(op, key) {
  return key === "before" ? op.before : op.isGone ? undefined : op;
}
