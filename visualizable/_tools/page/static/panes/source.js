/** The source pane shows the selected statement and its call stack, and finds a line's ops. */

import { html, lastPart, linkButton, setContent } from "../dom.js";
import { framesOf } from "../model/graph.js";

const BLANKED = 'Comments are left out, and "..." stands for a string that makes no op.';

export class SourcePane {
  /** @param {(file: string, line: number) => void} lineChosen */
  constructor(data, lineChosen) {
    Object.assign(this, { data, file: null, rows: [] });
    const files = [...new Set(data.frames.map(([file]) => file))];
    const onchange = () => this.showFile(this.files.value);
    const options = files.map((file) => html("option", { value: file }, file));
    this.files = html("select", { "aria-label": "Source file", onchange }, options);
    this.stack = html("ol", { class: "stack", "aria-label": "Call stack" });
    const choose = (event) => {
      const line = event.target.closest("[data-line]")?.dataset.line;
      if (line && (event.key ?? "Enter") === "Enter") lineChosen(this.file, Number(line));
    };
    this.code = html("div", { class: "code", onclick: choose, onkeydown: choose });
    // A panel that opens above takes some of the code's height.
    const follow = () => this.frame?.file === this.file && this.scrollTo(this.frame.line);
    new ResizeObserver(follow).observe(this.code);
    this.blanked = html("p", { class: "blanked", hidden: "" }, BLANKED);
    const content = files.length
      ? [this.files, this.stack, this.code, this.blanked]
      : html("p", {}, data.noSource);
    this.element = html("section", { class: "source", "aria-label": "Source" }, content);
  }

  /** Shows the file that made the most ops, at the first line that made any. */
  showMain() {
    const [file, line] = this.data.frames[this.data.mainFrame] ?? [];
    this.showFile(file);
    this.scrollTo(line);
  }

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
    setContent(
      this.code,
      !pieces ? html("p", {}, "The text of this file was left out.") : this.rows,
    );
  }

  statementsIn(file) {
    return this.data.frames
      .filter(([itsFile]) => itsFile === file)
      .map(([, line, , lines]) => ({ line, lines }));
  }

  /** @param {number | null} stack */
  showStack(stack) {
    const frames = framesOf(this.data, stack);
    const items = frames.map((frame) => {
      const text = `${frame.name}  ${lastPart(frame.file)}:${frame.line}`;
      return html(
        "li",
        {},
        linkButton(text, () => this.showFrame(frame)),
      );
    });
    setContent(this.stack, items);
    this.stack.scrollTo(this.stack.scrollWidth, this.stack.scrollHeight);
    this.showFrame(frames.at(-1));
  }

  showFrame(frame) {
    for (const row of this.code.querySelectorAll(".current")) row.classList.remove("current");
    this.frame = frame;
    if (!frame) return;
    this.showFile(frame.file);
    for (const line of span(frame)) this.rows[line - 1]?.classList.add("current");
    this.scrollTo(frame.line);
  }

  /** Scrolls only if the line is out of sight, unless it `mustMove`. */
  scrollTo(line, mustMove = false) {
    const top = this.rows[line - 1]?.offsetTop ?? 0;
    const { scrollTop, clientHeight } = this.code;
    if (mustMove || top < scrollTop || top > scrollTop + clientHeight - 60)
      this.code.scrollTop = top - clientHeight / 3;
  }

  /** Finds the ops that a line made, itself or through the functions that it called. */
  opsAt(graph, file, line) {
    const isHere = this.data.frames.map(
      ([itsFile, first, , lines]) => itsFile === file && line >= first && line < first + lines,
    );
    const passes = [];
    for (const [caller, frame] of this.data.stacks)
      passes.push(isHere[frame] || Boolean(passes[caller]));
    const ops = graph.ops.filter((op) => passes[op.stack]);
    const last = ops.length ? framesOf(this.data, ops[0].source) : [];
    return {
      ops,
      frame: last.findLast((frame) => frame.file === file && span(frame).includes(line)),
    };
  }
}

function span({ line, lines }) {
  return Array.from({ length: lines }, (_, offset) => line + offset);
}

/** @param {[string, string][]} pieces Each has a CSS class and a text. */
function colouredLines(pieces) {
  const lines = [[]];
  for (const [kind, piece] of pieces) {
    piece.split("\n").forEach((part, position) => {
      if (position) lines.push([]);
      lines.at(-1).push(kind ? html("span", { class: kind }, part) : part);
    });
  }
  return lines;
}
