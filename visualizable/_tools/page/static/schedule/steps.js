/** The pane on the left lists the schedule's steps, and shows the graph at each. */

import { duration, html, inBytes, lastPart, linkButton, setContent, someOf } from "../dom.js";
import { historyOf, listing, sourceLinks, timeline } from "./history.js";
import { graphAfter, graphForXla } from "./stages.js";

export class Steps {
  /** @param {import("../viewer.js").Viewer} viewer */
  constructor(viewer) {
    const { schedule } = viewer.data;
    const { graph } = viewer;
    for (const op of graph.ops) {
      op.time = schedule.times[op.index] ?? 0;
      op.memory = schedule.held[op.index] ?? 0;
    }
    Object.assign(this, { viewer, schedule, position: 0, panel: "schedule" });
    const after = (position, marks) =>
      position < 0 ? graph : graphAfter(graph, schedule, position, marks);
    const total = schedule.steps.reduce((sum, step) => sum + step.time, 0);
    this.stages = [
      { title: "As written", graph: () => graph },
      ...schedule.passes.map((pass, position) => ({
        title: pass.name + (pass.round > 1 ? `, round ${pass.round}` : ""),
        caption: pass.tally,
        isIdle: !pass.changes.length,
        graph: () => after(position, true),
        content: () => this.changeList(pass.changes),
      })),
      schedule.steps.length && {
        title: "The run",
        caption: `${duration(total)} in ${schedule.steps.length} ops`,
        colour: "time",
        graph: () => after(schedule.passes.length - 1, false),
        content: () => this.run(total),
      },
      schedule.xla && {
        title: "XLA",
        caption: `${schedule.xla.fusions.length} fusions`,
        graph: () => graphForXla(graph, schedule),
        content: () => this.xla(schedule.xla),
      },
    ].filter(Boolean);
    // A page that has only a profile opens at the run.
    this.first = schedule.watched.length && !schedule.passes.length ? this.stages.length - 1 : 0;
    this.list = html("ol", {});
    const notes = schedule.notes.map((note) => html("p", { class: "note" }, note));
    this.element = html("section", { class: "steps", "aria-label": "Steps" }, this.list, notes);
    viewer.panels.schedule = ["Schedule", historyOf];
  }

  /** Returns the graph at a step, which becomes the chosen one. */
  graphAt(position) {
    this.position = Number.isInteger(position) && this.stages[position] ? position : this.first;
    const items = this.stages.map(({ title, caption, isIdle, content }, at) => {
      const isChosen = at === this.position;
      const attributes = {
        class: "step",
        type: "button",
        "aria-current": isChosen && "step",
      };
      const button = html(
        "button",
        { ...attributes, onclick: () => this.choose(at) },
        html("b", {}, title),
        " ",
        html("small", {}, caption),
      );
      return html(
        "li",
        { class: isIdle && !isChosen ? "idle" : null },
        button,
        isChosen && content && html("div", { class: "content" }, content()),
      );
    });
    setContent(this.list, items);
    return this.stages[this.position].graph();
  }

  choose(position) {
    const { scene } = this.viewer;
    const graph = this.graphAt(position);
    const { colour } = scene.options;
    scene.rebuild(
      { colour: this.stages[position].colour ?? (colour === "time" ? "" : colour) },
      graph,
    );
    this.viewer.select(scene.selected);
    this.list.querySelector("[aria-current=step]").focus();
  }

  changeList(changes) {
    return someOf(changes, ({ kind, type, sources }) =>
      html(
        "div",
        { class: "change" },
        html("b", { class: kind }, kind),
        type && ` as ${type}`,
        sourceLinks(this.viewer, sources),
      ),
    );
  }

  run(total) {
    const { viewer, schedule } = this;
    const bars = (whole, spell) => (found) => {
      const { label, code, seconds: amount, op } = found;
      const share = (100 * amount) / (whole || 1);
      const row = html(
        "div",
        { class: "total" },
        linkButton(label, () => viewer.goToSource(op)),
        ` ${spell(amount)}, ${share.toFixed(1)}%`,
        html("code", {}, code),
      );
      row.style.setProperty("--share", `${share}%`);
      return row;
    };
    const peak = Object.values(schedule.held).reduce((sum, bytes) => sum + bytes, 0);
    const [bar, memoryBar] = [bars(total, duration), bars(peak, inBytes)];
    const step = ({ type, time, bytes, calls, sources }) =>
      html(
        "div",
        { class: "change" },
        html("b", {}, type),
        calls > 1 && ` ×${calls}`,
        ` ${duration(time)}`,
        bytes !== null && `, ${bytes.toLocaleString("en-US")} B`,
        sourceLinks(viewer, sources),
      );
    return [
      schedule.watched.map((figure) => html("p", {}, figure)),
      timeline(viewer, new Set()),
      schedule.lines.length > 0 && [html("h3", {}, "Time by line"), someOf(schedule.lines, bar, 6)],
      schedule.functions.length > 0 && [
        html("h3", {}, "Time by function"),
        someOf(schedule.functions, bar, 4),
      ],
      schedule.holders.length > 0 && [
        html("h3", {}, "Memory by line, at the peak"),
        someOf(schedule.holders, memoryBar, 4),
      ],
      html("h3", {}, "In execution order"),
      someOf(schedule.steps, step, 10),
    ];
  }

  xla({ passes, order, before, after }) {
    const instruction = ({ name, text, sources }) =>
      html(
        "div",
        { class: "change" },
        html("b", {}, lastPart(name)),
        ` ${text}`,
        sourceLinks(this.viewer, sources),
      );
    const pass = ({ name, tally, changes }) =>
      html(
        "details",
        {},
        html("summary", {}, name.replace("xla: ", ""), " ", html("small", {}, tally)),
        this.changeList(changes),
      );
    return [
      html("h3", {}, "Passes"),
      passes.map(pass),
      html("h3", {}, "Instruction schedule"),
      someOf(order, instruction, 12),
      html("h3", {}, "IR"),
      listing("Before optimisation", before),
      listing("After optimisation", after),
    ];
  }
}
