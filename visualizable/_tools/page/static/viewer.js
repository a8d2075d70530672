/** The viewer joins the graph, the panes and the controls. */

import { Address } from "./controls/address.js";
import { listenToMouse } from "./controls/gestures.js";
import { listenToKeys } from "./controls/keyboard.js";
import { showMenu } from "./controls/menu.js";
import { searchBox } from "./controls/search.js";
import { toolbar } from "./controls/toolbar.js";
import { html, lastPart, linkButton, setContent, splitter, whole } from "./dom.js";
import { Scene } from "./layout/scene.js";
import { producersOf, reachable, unpackGraph } from "./model/graph.js";
import { resultOfLine } from "./model/lines.js";
import { ancestorsOf, isDetail, opsIn } from "./model/tree.js";
import { computation } from "./panes/computation.js";
import { showDetails } from "./panes/details.js";
import { information } from "./panes/information.js";
import { SourcePane } from "./panes/source.js";
import { invalidWarning } from "./panes/warning.js";
import { Steps } from "./schedule/steps.js";

/**
 * @typedef {object} Host What differs between a file, a notebook and TensorBoard.
 * @property {string} [address] Of a page that shows this graph.
 * @property {boolean} [ownsAddress] Whether that is this page, whose address then follows the view.
 * @property {Element} [chooser] Stands in place of the title.
 * @property {import("./model/graph.js").Graph} [graph] Is drawn in place of the data's own.
 * @property {number} [run] Tells apart the graphs that one address shows.
 * @property {() => void} [showLinkedRun] Shows the one of those that the address now names.
 */

export class Viewer {
  /** @param {Host} host */
  constructor(container, data, host) {
    Object.assign(this, { data, host, graph: host.graph ?? unpackGraph(data), panel: null });
    this.panels = {
      information: ["Information", information],
      computation: ["Computation", computation],
    };
    const theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    this.root = html("div", { class: "viewer", "data-theme": theme });
    const boxes = Object.assign(Object.create(null), data.boxes);
    this.scene = new Scene(boxes, () => this.changed());
    this.scene.marks.set("invalid", [this.graph.ops[data.values.firstInvalid?.op]].filter(Boolean));
    this.address = new Address(this);
    this.makePanes();
    this.search = searchBox(this);
    this.toolbar = toolbar(this);
    this.crumbs = html("nav", { "aria-label": "Breadcrumbs" });
    this.status = html("div", { class: "status", role: "status" });
    this.details = html("section", { class: "details", "aria-label": "Details" });
    const middle = html(
      "div",
      { class: "middle" },
      invalidWarning(this),
      data.values.watched && html("p", { class: "watched", role: "note" }, data.values.watched),
      this.crumbs,
      this.scene.canvas,
      this.legend,
      this.status,
    );
    const side = html("aside", {}, this.details, this.source.element);
    setContent(
      this.root,
      this.toolbar.element,
      html("main", {}, this.steps?.element, middle, splitter(side), side),
    );
    setContent(container, this.root);
    listenToMouse(this);
    listenToKeys(this);
    this.address.open();
    // The source comes after the first picture, which should not wait for a long file.
    requestAnimationFrame(() => setTimeout(() => this.source.file ?? this.source.showMain()));
  }

  makePanes() {
    this.source = new SourcePane(this.data, (file, line) => this.selectLine({ file, line }));
    this.steps = this.data.schedule && new Steps(this);
  }

  /** Returns the graph at a step of the pane on the left, which becomes the chosen one. */
  graphAt(step) {
    return this.steps?.graphAt(step) ?? this.graph;
  }

  /** Show the first picture. */
  begin() {
    const graph = this.graphAt(null);
    this.scene.start(graph, this.steps?.stages?.[this.steps.position].colour);
    this.select(null, this.steps?.panel ?? null);
  }

  changed() {
    this.toolbar.update();
    this.address.follow();
  }

  /** Say what is traced and marked, and then any remark, which stays until the next selection. */
  say(...remark) {
    const { traced, lineRemark } = this;
    const tracing = traced && [
      `Tracing the ${traced.direction} of ${traced.name}. `,
      linkButton("Stop", () => this.clear()),
      " ",
    ];
    setContent(this.status, tracing, lineRemark, remark);
  }

  /** Select by name, wherever that is. */
  go(name, panel = this.panel) {
    const unit = this.scene.reveal(name);
    this.select(unit, panel);
    this.scene.nodes.get(unit)?.element.focus({ preventScroll: true });
  }

  /** Select an op of the graph as written, or what does its work at this stage. */
  goToSource(index) {
    const { graph } = this.scene;
    const { name } = this.graph.ops[index];
    const now = graph.byName.get(name) ?? graph.ops.find((op) => op.sources?.includes(index));
    if (!now) this.steps.choose(0);
    this.go(now?.name ?? name);
  }

  select(unit, panel = this.panel) {
    const { scene } = this;
    Object.assign(this, { markedLine: undefined, lineRemark: null });
    scene.selected = unit;
    scene.mark("made", null);
    const chain = unit ? [...ancestorsOf(unit), unit] : [];
    const crumbs = chain.map((outer) =>
      linkButton(lastPart(outer.path), () => this.zoomTo(outer.name)),
    );
    setContent(
      this.crumbs,
      linkButton("Whole graph", () => this.zoomTo(null)),
      crumbs,
    );
    this.showPanel(panel);
    this.showSource(unit);
    this.say();
  }

  showPanel(panel) {
    this.panel = panel;
    showDetails(this, this.scene.selected);
    this.changed();
  }

  showSource(unit) {
    this.source.showStack(unit && (unit.op?.source ?? unit.scope?.source ?? null));
  }

  zoomTo(name) {
    const unit = name ? this.scene.reveal(name) : null;
    this.scene.camera.fit(this.scene.nodes.get(unit) ?? this.scene.bounds);
    this.select(unit);
  }

  /** @param {import("./model/lines.js").Line} line */
  selectLine(line) {
    const { ops } = this.madeBy(line);
    if (ops.length) this.select(this.scene.reveal(this.resultOf(ops, line)));
    this.markLine(line);
  }

  /** Returns the ops that a line made, with its statement's frame and the pane that shows it. */
  madeBy({ file, line }) {
    return { ...this.source.opsAt(this.scene.graph, file, line), pane: this.source };
  }

  resultOf(ops, line) {
    return resultOfLine(this, ops, line);
  }

  /** Mark a line, and the ops that it made. */
  markLine(line) {
    const { ops, frame, pane } = this.madeBy(line);
    if (frame) pane.showFrame(frame);
    const shown = ops.filter((op) => this.scene.options.details || !isDetail(op));
    this.scene.mark("made", shown.length ? shown : ops);
    const count = `${ops.length ? whole(ops.length) : "no"} op${ops.length === 1 ? "" : "s"}`;
    Object.assign(this, { markedLine: line, lineRemark: `Line ${line.line} made ${count}. ` });
    this.say();
  }

  trace(unit, direction) {
    const following = direction === "inputs" ? producersOf : (op) => op.consumers;
    const ops = reachable(opsIn(unit), following);
    this.scene.mark(
      "traced",
      [...ops].filter((op) => this.scene.options.details || !isDetail(op)),
    );
    this.traced = { name: unit.name, direction };
    this.say();
  }

  clear() {
    this.scene.mark("traced", null);
    this.traced = undefined;
    this.select(null);
  }

  openMenu(unit, x, y) {
    const { scene } = this;
    this.select(unit);
    const commands = [
      ["More information", () => this.select(unit, "information")],
      this.panels.computation && ["Show computation", () => this.select(unit, "computation")],
      ["Trace inputs", () => this.trace(unit, "inputs")],
      ["Trace outputs", () => this.trace(unit, "outputs")],
      unit.repeats && [unit.fold ? "Unfold" : "Fold repeats", () => scene.toggleFold(unit.repeats)],
    ];
    showMenu(this.root, x, y, commands.filter(Boolean), scene.nodes.get(unit).element);
  }
}
