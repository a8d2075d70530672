/** The viewer joins the graph, the panes and the controls. */

import { computation } from "./computation.js";
import { definitions, html, lastPart, linkButton, setContent, splitter, whole } from "./dom.js";
import { KEYS, listenToGraph } from "./gestures.js";
import { framesOf, producersOf, reachable, unpackGraph } from "./graph.js";
import { information } from "./information.js";
import { showMenu } from "./menu.js";
import { Scene } from "./scene.js";
import { searchBox } from "./search.js";
import { parseState, stateText } from "./sharing.js";
import { SourcePane } from "./source.js";
import { Steps } from "./steps.js";
import { toolbar } from "./toolbar.js";
import { ancestorsOf, isDetail, opsIn } from "./tree.js";

/**
 * @typedef {object} Host What differs between a file, a notebook and TensorBoard.
 * @property {string} graphStyles
 * @property {string} [address] Of a page that shows this graph.
 * @property {boolean} [ownsAddress] Whether that is this page, whose address then follows the view.
 * @property {Element} [chooser] Stands in place of the title.
 */

export class Viewer {
  /** @param {Host} host */
  constructor(container, data, host) {
    Object.assign(this, { data, host, graph: unpackGraph(data), panel: null });
    this.panels = {
      information: ["Information", information],
      computation: ["Computation", computation],
    };
    const theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    this.root = html("div", { class: "viewer", "data-theme": theme });
    const boxes = Object.assign(Object.create(null), data.boxes);
    this.scene = new Scene(boxes, () => this.changed());
    this.source = new SourcePane(data, (file, line) => this.selectLine(file, line));
    this.search = searchBox(this);
    this.toolbar = toolbar(this);
    this.steps = data.schedule && new Steps(this);
    this.crumbs = html("nav", { "aria-label": "Breadcrumbs" });
    this.status = html("div", { class: "status", role: "status" });
    this.details = html("section", { class: "details", "aria-label": "Details" });
    const middle = html(
      "div",
      { class: "middle" },
      this.warning(),
      this.crumbs,
      this.scene.canvas,
      this.status,
    );
    const side = html("aside", {}, this.details, this.source.element);
    setContent(
      this.root,
      this.toolbar.element,
      html("main", {}, this.steps?.element, middle, splitter(side), side),
    );
    setContent(container, this.root);
    listenToGraph(this);
    this.begin(host.ownsAddress ? parseState(location.hash.slice(1)) : null);
    if (host.ownsAddress) {
      window.onhashchange = () => this.begin(parseState(location.hash.slice(1)));
    }
  }

  begin(state) {
    const { scene } = this;
    scene.marks.set("invalid", [this.graph.ops[this.data.values.firstInvalid?.op]].filter(Boolean));
    const graph = this.steps?.graphAt(state?.step) ?? this.graph;
    if (state) {
      Object.assign(scene, { open: state.open, options: state.options });
      scene.build(graph);
      scene.draw();
      scene.camera.set(...state.camera);
    } else {
      scene.start(graph);
    }
    const panel = Object.hasOwn(this.panels, state?.panel) ? state.panel : this.steps && "schedule";
    this.select(scene.tree.byName.get(state?.selected) ?? null, panel);
    // The source comes after the first picture, which should not wait for a long file.
    setTimeout(() => this.source.file ?? this.source.showMain());
  }

  changed() {
    this.toolbar.update();
    clearTimeout(this.timer);
    const follow = () => history.replaceState(null, "", `#${stateText(this)}`);
    if (this.host.ownsAddress) this.timer = setTimeout(follow, 150);
  }

  async copyLink() {
    const link = `${this.host.address}#${stateText(this)}`;
    const box = html("input", { readonly: "", value: link, "aria-label": "Link to this view" });
    const isCopied = await navigator.clipboard?.writeText(link).then(
      () => true,
      () => false,
    );
    setContent(this.status, isCopied ? "Copied: " : "Copy this: ", box);
    box.select();
  }

  warning() {
    const invalid = this.data.values.firstInvalid;
    if (!invalid) return null;
    const op = this.graph.ops[invalid.op];
    const frame = framesOf(this.data, op.source).at(-1);
    const variable = (op.forward ?? op).variable;
    return html(
      "div",
      { class: "warning", role: "alert" },
      `The first ${invalid.kind} is in `,
      linkButton(op.name, () => this.go(op.name, "computation")),
      variable && `, ${op.forward ? "the gradient of " : ""}variable ${variable}`,
      frame && `, at ${lastPart(frame.file)}:${frame.line}`,
    );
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
    Object.assign(this, { panel });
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
    this.showDetails(unit);
    this.source.showStack(unit && (unit.op?.source ?? unit.source ?? null));
  }

  zoomTo(name) {
    const unit = name ? this.scene.reveal(name) : null;
    this.scene.camera.fit(this.scene.nodes.get(unit) ?? this.scene.bounds);
    this.select(unit);
  }

  showDetails(unit) {
    if (!unit) {
      const help = html("details", {}, html("summary", {}, "Mouse and keys"), definitions(KEYS));
      const hint = html(
        "p",
        {},
        "Click a box to open it, and double click to close it. Right click for more.",
      );
      setContent(
        this.details,
        hint,
        this.data.notes.map((note) => html("p", { class: "note" }, note)),
        help,
      );
      return;
    }
    const tabs = Object.entries(this.panels).map(([key, [text]]) => {
      const onclick = () => this.select(this.scene.selected, key === this.panel ? null : key);
      return html(
        "button",
        { type: "button", role: "tab", "aria-selected": key === this.panel, onclick },
        text,
      );
    });
    const content =
      this.panel && html("div", { role: "tabpanel" }, this.panels[this.panel][1](this, unit));
    setContent(
      this.details,
      html("h2", {}, unit.name),
      html("div", { role: "tablist" }, tabs),
      content,
    );
  }

  selectLine(file, line) {
    const { scene } = this;
    const { ops, frame } = this.source.opsAt(scene.graph, file, line);
    const shown = ops.filter((op) => scene.options.details || !isDetail(op));
    const chosen = shown.length ? shown : ops;
    // Select the result of the line's first run, or the scope of what it called.
    const first = chosen.length && this.resultOf(chosen, file, line);
    if (first) this.select(scene.reveal(first));
    if (frame) this.source.showFrame(frame);
    scene.mark("made", chosen);
    setContent(
      this.status,
      `Line ${line} made ${ops.length ? whole(ops.length) : "no"} op${ops.length === 1 ? "" : "s"}.`,
    );
  }

  resultOf(ops, file, line) {
    const isHere = (stack) => {
      const frame = framesOf(this.data, stack ?? null).at(-1);
      return frame?.file === file && line >= frame.line && line < frame.line + frame.lines;
    };
    const home = this.scene.tree.homes.get(ops[0]);
    const called = [...ancestorsOf(home), home].find((unit) =>
      isHere(this.scene.boxes[unit.name]?.stack),
    );
    const assigned = ops.find((op) => isHere(op.stack) && lastPart(op.name) === op.variable);
    return (assigned ?? called ?? ops[0]).name;
  }

  trace(unit, direction) {
    const following = direction === "inputs" ? producersOf : (op) => op.consumers;
    const ops = reachable(opsIn(unit), following);
    this.scene.mark(
      "traced",
      [...ops].filter((op) => this.scene.options.details || !isDetail(op)),
    );
    setContent(
      this.status,
      `Tracing the ${direction} of ${unit.name}. `,
      linkButton("Stop", () => this.clear()),
    );
  }

  clear() {
    this.scene.mark("traced", null);
    setContent(this.status);
    this.select(null);
  }

  openMenu(unit, x, y) {
    const { scene } = this;
    this.select(unit);
    const commands = [
      ["More information", () => this.select(unit, "information")],
      ["Show computation", () => this.select(unit, "computation")],
      ["Trace inputs", () => this.trace(unit, "inputs")],
      ["Trace outputs", () => this.trace(unit, "outputs")],
      unit.repeats && [unit.fold ? "Unfold" : "Fold repeats", () => scene.toggleFold(unit.repeats)],
    ];
    showMenu(this.root, x, y, commands.filter(Boolean), scene.nodes.get(unit).element);
  }
}
