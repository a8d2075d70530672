/** Shows a comparison in the viewer: one graph, the list of its changes, and both sources. */

import { parseState } from "../controls/link_state.js";
import { html, menuItems } from "../dom.js";
import { LEGIBLE } from "../layout/scene.js";
import { markOf } from "../model/change_marks.js";
import { sumOf } from "../model/collections.js";
import { standIn } from "../model/folds.js";
import { inBlockBeingRead, lastUser } from "../model/line_results.js";
import { parentPath } from "../model/text.js";
import { ancestorsOf, isDetail, opsIn } from "../model/tree.js";
import { Viewer } from "../viewer.js";
import { ChangeList, changePanel, legend } from "./change_list.js";
import { mergeReport } from "./merging.js";
import { Versions } from "./source_versions.js";

/**
 * @import { Op } from "../model/graph.js"
 * @import { Line } from "../model/line_results.js"
 * @import { PageData } from "../model/packed.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Host } from "../viewer.js"
 * @import { Change, Merged } from "./merging.js"
 * @import { ComparisonData, DiffReport, Finding } from "./packed_reports.js"
 */

/** @typedef {Host & {report: DiffReport, merged: Merged}} ComparisonHost */

const MOST_OPENED = 120; // nodes that the first picture gains for the causes after the first
const NO_GRAPH = /** @type {PageData} */ ({
  values: {},
  boxes: {},
  notes: [],
  frames: [],
  stacks: [],
});

/**
 * Shows one of the reports, with a chooser if there are several.
 *
 * @param {HTMLElement} container @param {ComparisonData} data @param {Host} host
 */
export function showComparison(container, { title, reports }, host) {
  const options = menuItems(reports.map(({ headline }, run) => [run, headline]));
  const onchange = () => {
    if (host.ownsAddress) history.pushState(null, "", host.address); // It held the other run.
    show(Number(chooser.value));
    chooser.focus();
  };
  const chooser = html("select", { "aria-label": "Run", onchange }, options);
  const firstDifferent = reports.findIndex(({ findings }) => findings.length);
  const showLinked = () => {
    const run = host.ownsAddress ? parseState(location.hash.slice(1))?.run : null;
    show(Number.isInteger(run) && reports[run] ? run : Math.max(firstDifferent, 0));
  };
  /** @param {number} run */
  const show = (run) => {
    const report = reports[run];
    const data = { ...(report.after ?? report.before ?? NO_GRAPH), title };
    const merged = mergeReport(report);
    chooser.value = String(run);
    /** @type {ComparisonHost} */
    const more = { run, report, merged, graph: merged.graph, showLinkedRun: showLinked };
    if (reports.length > 1) more.chooser = chooser;
    new ComparisonViewer(container, data, { ...host, ...more });
  };
  showLinked();
}

/** @extends {Viewer<ComparisonHost>} */
export class ComparisonViewer extends Viewer {
  makePanes() {
    const { report } = this.host;
    const { information } = this.panels;
    this.panels = { change: ["Change", (unit) => changePanel(this, unit)], information };
    /** @type {Versions} */
    this.versions = new Versions(this);
    /** @type {ChangeList} */
    this.changeList = new ChangeList(this);
    this.steps = this.changeList;
    this.shortcuts = { n: () => this.changeList.move(1), p: () => this.changeList.move(-1) };
    this.legend = this.changeList.stops.length > 0 && legend();
    this.root.classList.add("comparison");
    this.root.classList.toggle("graphless", !report.before && !report.after);
    return this.versions;
  }

  begin() {
    super.begin();
    const { scene, changeList } = this;
    if (!changeList.stops.length) return;
    this.openCauses();
    this.goToStop(0);
    if (!scene.selected) return;
    scene.camera.fit(scene.nodes.get(scene.selected.parent) ?? scene.bounds, LEGIBLE);
    scene.camera.show(scene.nodes.get(scene.selected));
  }

  /** Open the boxes around the causes while there is room. One that is new or gone stays shut. */
  openCauses() {
    const { open, tree } = this.scene;
    let room = MOST_OPENED;
    for (const { changes } of this.changeList.stops.filter(({ finding }) => finding)) {
      for (const { op } of changes.filter(({ op }) => op && !isDetail(op))) {
        const closed = ancestorsOf(standIn(tree.homes.get(op))).filter(
          (unit) => !open.has(unit.path) && markOf(unit).kind === "holds",
        );
        const cost = sumOf(closed, (unit) => unit.children.length);
        if (cost > room) continue;
        room -= cost;
        for (const unit of closed) open.add(unit.path);
      }
    }
    this.scene.draw();
  }

  /**
   * Go to a line of the report, at an op that is drawn without unfolding or unhiding, if any.
   *
   * @param {number} position
   */
  goToStop(position) {
    const { homes } = this.scene.tree;
    const { changes } = this.changeList.stops[position];
    /** @param {Change} change */
    const effort = ({ op }) => (op ? (isDetail(op) ? 2 : 0) + (homes.get(op).alias ? 1 : 0) : 4);
    const easiest = changes.reduce((a, b) => (effort(b) < effort(a) ? b : a), changes[0]);
    this.changeList.graphAt(position);
    this.showChange(easiest, easiest?.op ? this.boxOfStop(easiest) : null);
  }

  /**
   * Returns the outermost box around a change that holds nothing but the same line's changes.
   *
   * @param {Change} change
   */
  boxOfStop({ op, stop }) {
    /** @param {Unit} unit */
    const isWhole = (unit) =>
      opsIn(unit).every((inner) => inner.change?.stop === stop || isDetail(inner));
    const around = isDetail(op) ? [] : ancestorsOf(this.scene.tree.homes.get(op));
    return around.find((unit) => markOf(unit).kind === op.change.kind && isWhole(unit));
  }

  /** @param {Change} change */
  goToChange(change) {
    if (change.stop.position !== this.changeList.position)
      this.changeList.graphAt(change.stop.position);
    this.showChange(change);
  }

  /**
   * Show both versions of a statement that no op of the graph stands for.
   *
   * @param {Finding} edit
   */
  showEdit(edit) {
    this.changeList.graphAt(null);
    this.select(null);
    this.versions.show(null, edit);
  }

  /** @param {Change | undefined} change @param {Unit | null} [box] */
  showChange(change, box) {
    const name = box?.name ?? change?.op?.name ?? this.scopeAround(change);
    const unit = name ? this.scene.reveal(name) : null;
    this.select(unit, "change");
    const { stops, position } = this.changeList;
    this.versions.show(change?.op ? unit : null, stops[position].finding);
  }

  /**
   * A variable without an op is shown by its scope. A checkpoint's key has no place.
   *
   * @param {Change | undefined} change
   */
  scopeAround(change) {
    const { report } = this.host;
    let path = (report.after && change?.after) || (report.before && change?.before) || "";
    while (path && !this.scene.tree.byName.has(path)) path = parentPath(path);
    return path;
  }

  /** @param {Unit | null} unit */
  showSource(unit) {
    this.versions.show(unit);
  }

  /** @param {Line} line */
  madeBy({ side, file, line }) {
    const { before, drawnFor } = this.host.merged;
    const isBefore = side === "before";
    const { pane } = this.versions.sides[isBefore ? "before" : "after"];
    const { ops = [], frame } = pane?.opsAt(isBefore ? before : this.graph, file, line) ?? {};
    const drawn = ops.map((op) => (isBefore ? drawnFor.get(op) : op)).filter(Boolean);
    return { ops: drawn, frame, pane };
  }

  /**
   * Of what a line made in the block being read, a change is selected before anything else.
   *
   * @param {Op[]} ops
   */
  resultOf(ops) {
    const near = inBlockBeingRead(this.scene, this.visited, ops);
    const shown = near.filter((op) => !isDetail(op));
    return (shown.find((op) => op.change?.stop.finding) ?? shown[0] ?? lastUser(near)).name;
  }
}
