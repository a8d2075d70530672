/** The pane on the left lists the schedule's steps, and shows the graph at each. */

import {
  changeItem,
  disclosure,
  focusOn,
  html,
  linkButton,
  listing,
  paragraph,
  setContent,
  sideNote,
  small,
  someOf,
} from "../dom.js";
import { sumOf } from "../model/collections.js";
import { duration, inBytes, lastPart, whole } from "../model/text.js";
import { historyOf, passChange, sourceLinks, timeline } from "./op_history.js";
import { graphAfter, graphForXla } from "./stages.js";

/**
 * @import { Content } from "../dom.js"
 * @import { Measure } from "../model/figures.js"
 * @import { Graph } from "../model/graph.js"
 * @import { Viewer } from "../viewer.js"
 * @import { Pass, PassChange, RunStep, Total, Xla } from "./packed_schedule.js"
 */

/**
 * @typedef {object} Stage
 * @property {string} title
 * @property {string} [caption]
 * @property {boolean} [isIdle] Whether it is a pass that changed nothing.
 * @property {Measure} [colour]
 * @property {() => Graph} graph
 * @property {() => Content} [content] What is listed under it while it is chosen.
 */

export class Steps {
  position = 0;
  panel = "schedule";

  /** @param {Viewer} viewer */
  constructor(viewer) {
    const { schedule } = viewer.data;
    const { graph } = viewer;
    for (const op of graph.ops) {
      op.time = schedule.times[op.index] ?? 0;
      op.memory = schedule.held[op.index] ?? 0;
    }
    this.viewer = viewer;
    this.schedule = schedule;
    /** @param {number} position @param {boolean} marks */
    const after = (position, marks) =>
      position < 0 ? graph : graphAfter(graph, schedule, position, marks);
    const total = sumOf(schedule.steps, (step) => step.time);
    /** @type {Stage[]} */
    const stages = [
      { title: "As written", graph: () => graph },
      ...schedule.passes.map((pass, position) => ({
        title: pass.name + (pass.round > 1 ? `, round ${pass.round}` : ""),
        caption: pass.tally,
        isIdle: !pass.changes.length,
        graph: () => after(position, true),
        content: () => html("div", { class: "pass" }, this.changeList(pass.changes)),
      })),
      schedule.steps.length > 0 && {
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
    ];
    this.stages = stages.filter(Boolean);
    // A page that has only a profile opens at the run.
    this.first = schedule.watched.length && !schedule.passes.length ? this.stages.length - 1 : 0;
    this.list = html("ol", {});
    const notes = schedule.notes.map(sideNote);
    this.element = html("section", { class: "steps", "aria-label": "Steps" }, this.list, notes);
    viewer.panels.schedule = ["Schedule", (unit) => historyOf(this, unit)];
  }

  get colour() {
    return this.stages[this.position].colour;
  }

  /**
   * Returns the graph at a step, which becomes the chosen one.
   *
   * @param {number} position
   */
  graphAt(position) {
    this.position = Number.isInteger(position) && this.stages[position] ? position : this.first;
    const items = this.stages.map(({ title, caption, isIdle, content }, at) => {
      const isChosen = at === this.position;
      const attributes = { class: "step", type: "button", "aria-current": isChosen && "step" };
      const label = [html("b", {}, title), " ", small(caption)];
      const button = html("button", { ...attributes, onclick: () => this.choose(at) }, label);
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

  /** @param {number} position */
  choose(position) {
    const { scene } = this.viewer;
    const graph = this.graphAt(position);
    const { colour } = scene.options;
    scene.rebuild({ colour: this.colour ?? (colour === "time" ? "" : colour) }, graph);
    this.viewer.select(scene.selected);
    focusOn(this.list, "[aria-current=step]");
  }

  /**
   * Select an op of the graph as written, or what does its work at this stage.
   *
   * @param {number} index
   */
  goToSource(index) {
    const { graph } = this.viewer.scene;
    const { name } = this.viewer.graph.ops[index];
    const now = graph.byName.get(name) ?? graph.ops.find((op) => op.sources?.includes(index));
    if (!now) this.choose(0);
    this.viewer.go(now?.name ?? name);
  }

  /** @param {PassChange[]} changes */
  changeList(changes) {
    return someOf(changes, (change) => changeItem(passChange(this, change)));
  }

  /** @param {number} total */
  run(total) {
    const { schedule } = this;
    /** @type {(sum: number, spell: (amount: number) => string) => (found: Total) => Element} */
    const bars = (sum, spell) => (found) => {
      const { label, code, seconds: amount, op } = found;
      const share = (100 * amount) / (sum || 1);
      const row = html(
        "div",
        { class: "total" },
        linkButton(label, () => this.goToSource(op)),
        ` ${spell(amount)}, ${share.toFixed(1)}%`,
        html("code", {}, code),
      );
      row.style.setProperty("--share", `${share}%`);
      return row;
    };
    const peak = sumOf(Object.values(schedule.held), Number);
    const [bar, memoryBar] = [bars(total, duration), bars(peak, inBytes)];
    /**
     * @param {string} title @param {Total[]} found @param {typeof bar} render @param {number} count
     */
    const totals = (title, found, render, count) =>
      found.length > 0 && [html("h3", {}, title), someOf(found, render, count)];
    /** @param {RunStep} step */
    const step = ({ type, time, bytes, calls, sources }) =>
      changeItem(
        html("b", {}, type),
        calls > 1 && ` ×${calls}`,
        ` ${duration(time)}`,
        bytes !== null && `, ${whole(bytes)} B`,
        sourceLinks(this, sources),
      );
    return [
      schedule.watched.map((figure) => paragraph(figure)),
      timeline(this, new Set()),
      totals("Time by line", schedule.lines, bar, 6),
      totals("Memory by line, at the peak", schedule.holders, memoryBar, 4),
      totals("Time by function", schedule.functions, bar, 4),
      html("h3", {}, "In execution order"),
      someOf(schedule.steps, step, 10),
    ];
  }

  /** @param {Xla} xla */
  xla({ passes, order, before, after }) {
    /** @param {Xla["order"][number]} instruction */
    const instruction = ({ name, text, sources }) =>
      changeItem(html("b", {}, lastPart(name)), ` ${text}`, sourceLinks(this, sources));
    /** @param {Pass} pass */
    const pass = ({ name, tally, changes }) =>
      disclosure([name.replace("xla: ", ""), " ", small(tally)], this.changeList(changes));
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
