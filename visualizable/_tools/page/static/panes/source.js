/** The source pane shows the selected statement and its call stack, and finds a line's ops. */

import { closestTo, html, linkButton, menuItems, paragraph, setContent } from "../dom.js";
import { framesOf, hasLine } from "../model/graph.js";
import { cite } from "../model/text.js";

/**
 * @import { Content } from "../dom.js"
 * @import { Graph, Statement } from "../model/graph.js"
 * @import { PageData, Stack } from "../model/packed.js"
 */

const BLANKED = 'Comments are left out, and "..." stands for a string that makes no op.';

export class SourcePane {
  /** @type {string | null} */
  file = null;
  /** @type {HTMLElement[]} */
  rows = [];

  /** @param {PageData} data @param {(file: string, line: number) => void} lineChosen */
  constructor(data, lineChosen) {
    this.data = data;
    const files = [...new Set(data.frames.map(([file]) => file))];
    const onchange = () => this.showFile(this.files.value);
    const options = menuItems(files.map((file) => [file, file]));
    /** @type {HTMLSelectElement} */
    this.files = html("select", { "aria-label": "Source file", onchange }, options);
    this.stack = html("ol", { class: "stack", "aria-label": "Call stack" });
    /** @param {Event & {key?: string}} event */
    const choose = (event) => {
      const line = closestTo(event, "[data-line]")?.dataset.line;
      if (line && (event.key ?? "Enter") === "Enter") lineChosen(this.file, Number(line));
    };
    this.code = html("div", { class: "code", onclick: choose, onkeydown: choose });
    // A panel that opens above takes some of the code's height.
    const follow = () => this.frame?.file === this.file && this.scrollTo(this.frame.line);
    new ResizeObserver(follow).observe(this.code);
    this.blanked = html("p", { class: "blanked", hidden: "" }, BLANKED);
    const content = files.length
      ? [this.files, this.stack, this.code, this.blanked]
      : paragraph(data.noSource);
    this.element = html("section", { class: "source", "aria-label": "Source" }, content);
  }

  /** Fills an empty pane with the file that made the most ops, at the first line that made any. */
  showMain() {
    if (this.file) return;
    const [file, line] = this.data.frames[this.data.mainFrame] ?? [];
    this.showFile(file);
    this.scrollTo(line);
  }

  /** @param {string} file */
  showFile(file) {
    if (file === this.file || file === undefined) return;
    this.file = this.files.value = file;
    const pieces = this.data.sources[file];
    this.blanked.hidden = !this.data.blanked.includes(file);
    const making = new Set(this.statementsIn(file).flatMap(span));
    this.rows = colouredLines(pieces ?? []).map((parts, index) => {
      const made = making.has(index + 1) ? { class: "line makes", tabindex: 0 } : { class: "line" };
      return html("div", { ...made, "data-line": index + 1 }, parts);
    });
    for (const line of this.data.editedLines?.[file] ?? [])
      this.rows[line - 1]?.classList.add("edited");
    setContent(this.code, pieces ? this.rows : paragraph("The text of this file was left out."));
  }

  /** @param {string} file */
  statementsIn(file) {
    return this.data.frames
      .filter(([itsFile]) => itsFile === file)
      .map(([, line, , lines]) => ({ line, lines }));
  }

  /** @param {Stack | undefined} stack */
  showStack(stack) {
    const frames = framesOf(this.data, stack);
    const items = frames.map((frame) => {
      const link = linkButton(`${frame.name}  ${cite(frame)}`, () => this.showFrame(frame));
      return html("li", {}, link);
    });
    setContent(this.stack, items);
    this.stack.scrollTo(this.stack.scrollWidth, this.stack.scrollHeight);
    this.showFrame(frames.at(-1));
  }

  /** @param {Statement | undefined} frame */
  showFrame(frame) {
    for (const row of this.code.querySelectorAll(".current")) row.classList.remove("current");
    this.frame = frame;
    if (!frame) return;
    this.showFile(frame.file);
    for (const line of span(frame)) this.rows[line - 1]?.classList.add("current");
    this.scrollTo(frame.line);
  }

  /**
   * Scrolls only if the line is out of sight, unless it `mustMove`.
   *
   * @param {number} line
   */
  scrollTo(line, mustMove = false) {
    const top = this.rows[line - 1]?.offsetTop ?? 0;
    const { scrollTop, clientHeight } = this.code;
    if (mustMove || top < scrollTop || top > scrollTop + clientHeight - 60)
      this.code.scrollTop = top - clientHeight / 3;
  }

  /**
   * Finds the ops that a line made, itself or through the functions that it called.
   *
   * @param {Graph} graph @param {string} file @param {number} line
   */
  opsAt(graph, file, line) {
    const isHere = this.data.frames.map(
      ([itsFile, first, , lines]) => itsFile === file && line >= first && line < first + lines,
    );
    /** @type {boolean[]} */
    const passes = [];
    for (const [caller, frame] of this.data.stacks)
      passes.push(isHere[frame] || Boolean(passes[caller]));
    const ops = graph.ops.filter((op) => passes[op.stack]);
    const last = ops.length ? framesOf(this.data, ops[0].source) : [];
    return { ops, frame: last.findLast((frame) => hasLine(frame, file, line)) };
  }
}

/** @param {{line: number, lines: number}} statement */
function span({ line, lines }) {
  return Array.from({ length: lines }, (_, offset) => line + offset);
}

/** @param {[string, string][]} pieces Each has a CSS class and a text. */
function colouredLines(pieces) {
  /** @type {Content[][]} */
  const lines = [[]];
  for (const [kind, piece] of pieces) {
    piece.split("\n").forEach((part, position) => {
      if (position) lines.push([]);
      lines.at(-1).push(kind ? html("span", { class: kind }, part) : part);
    });
  }
  return lines;
}
