/** Shows a comparison in the viewer: one graph, the list of its changes, and both sources. */

import { parseState } from "../controls/sharing.js";
import { html, parentPath } from "../dom.js";
import { LEGIBLE } from "../layout/scene.js";
import { standIn } from "../model/folds.js";
import { lastUser } from "../model/lines.js";
import { ancestorsOf, isDetail, opsIn } from "../model/tree.js";
import { Viewer } from "../viewer.js";
import { ChangeList, changePanel, legend } from "./change_list.js";
import { markOf } from "./change_marks.js";
import { mergeReport } from "./merging.js";
import { Versions } from "./versions.js";

const MOST_OPENED = 120; // nodes that the first picture gains for the causes after the first
const NO_GRAPH = { values: {}, boxes: {}, notes: [], frames: [], stacks: [] };

/** Shows one of the reports, with a chooser if there are several. */
export function showComparison(container, { title, reports }, host) {
  const options = reports.map(({ headline }, value) => html("option", { value }, headline));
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
  const show = (run) => {
    const report = reports[run];
    const data = { ...(report.after ?? report.before ?? NO_GRAPH), title };
    const merged = mergeReport(report);
    chooser.value = run;
    const more = { run, report, merged, graph: merged.graph, showLinkedRun: showLinked };
    if (reports.length > 1) more.chooser = chooser;
    new ComparisonViewer(container, data, { ...host, ...more });
  };
  showLinked();
}

export class ComparisonViewer extends Viewer {
  makePanes() {
    const { report } = this.host;
    this.panels = { change: ["Change", changePanel], information: this.panels.information };
    this.source = new Versions(this);
    this.steps = new ChangeList(this);
    this.shortcuts = { n: () => this.steps.move(1), p: () => this.steps.move(-1) };
    this.legend = this.steps.stops.length > 0 && legend();
    this.root.classList.add("comparison");
    this.root.classList.toggle("graphless", !report.before && !report.after);
  }

  begin() {
    super.begin();
    const { scene, steps } = this;
    if (!steps.stops.length) return;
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
    for (const { changes } of this.steps.stops.filter(({ finding }) => finding)) {
      for (const { op } of changes.filter(({ op }) => op && !isDetail(op))) {
        const closed = ancestorsOf(standIn(tree.homes.get(op))).filter(
          (unit) => !open.has(unit.path) && markOf(unit).kind === "holds",
        );
        const cost = closed.reduce((sum, unit) => sum + unit.children.length, 0);
        if (cost > room) continue;
        room -= cost;
        for (const unit of closed) open.add(unit.path);
      }
    }
    this.scene.draw();
  }

  /** Go to a line of the report, at an op that is drawn without unfolding or unhiding, if any. */
  goToStop(position) {
    const { homes } = this.scene.tree;
    const { changes } = this.steps.stops[position];
    const effort = ({ op }) => (op ? 2 * isDetail(op) + Boolean(homes.get(op).alias) : 4);
    const easiest = changes.reduce((a, b) => (effort(b) < effort(a) ? b : a), changes[0]);
    this.steps.graphAt(position);
    this.showChange(easiest, easiest?.op ? this.boxOfStop(easiest) : null);
  }

  /** Returns the outermost box around a change that holds nothing but the same line's changes. */
  boxOfStop({ op, stop }) {
    const isWhole = (unit) =>
      opsIn(unit).every((inner) => inner.change?.stop === stop || isDetail(inner));
    const around = isDetail(op) ? [] : ancestorsOf(this.scene.tree.homes.get(op));
    return around.find((unit) => markOf(unit).kind === op.change.kind && isWhole(unit));
  }

  goToChange(change) {
    if (change.stop.position !== this.steps.position) this.steps.graphAt(change.stop.position);
    this.showChange(change);
  }

  showChange(change, box) {
    const name = box?.name ?? change?.op?.name ?? this.scopeAround(change);
    const unit = name ? this.scene.reveal(name) : null;
    this.select(unit, "change");
    this.source.show(change?.op ? unit : null, this.steps.stops[this.steps.position].finding);
  }

  /** A variable without an op is shown by its scope. A checkpoint's key has no place. */
  scopeAround(change) {
    const { report } = this.host;
    let path = (report.after && change?.after) || (report.before && change?.before) || "";
    while (path && !this.scene.tree.byName.has(path)) path = parentPath(path);
    return path;
  }

  showSource(unit) {
    this.source.show(unit);
  }

  madeBy({ side, file, line }) {
    const { before, drawnFor } = this.host.merged;
    const isBefore = side === "before";
    const { pane } = this.source.sides[isBefore ? "before" : "after"];
    const found = pane?.opsAt(isBefore ? before : this.graph, file, line) ?? { ops: [] };
    const ops = found.ops.map((op) => (isBefore ? drawnFor.get(op) : op)).filter(Boolean);
    return { ...found, ops, pane };
  }

  /** Of what a line made, a change is selected before anything else. */
  resultOf(ops) {
    const shown = ops.filter((op) => !isDetail(op));
    return (shown.find((op) => op.change?.stop.finding) ?? shown[0] ?? lastUser(ops)).name;
  }
}
