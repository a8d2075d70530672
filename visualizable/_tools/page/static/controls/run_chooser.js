/** The tab's two menus choose a run and what to show of it, and remember that choice. */

import { html, menuItems, setContent } from "../dom.js";

const MODES = { graph: "Graph", passes: "Schedule", timed: "Schedule, run on zeros, with XLA" };
const STORAGE_KEY = `visualizable ${import.meta.url}`;

export class RunChooser {
  /**
   * @param {string} linked The query of a link, which goes before what was chosen last.
   * @param {() => void} chosen
   */
  constructor(linked, chosen) {
    const onchange = () => {
      this.set(new URLSearchParams({ run: this.runs.value, show: this.modes.value }));
      chosen();
    };
    this.runs = html("select", { "aria-label": "Run", onchange });
    const modes = menuItems(Object.entries(MODES));
    this.modes = html("select", { "aria-label": "Show", onchange }, modes);
    this.element = html("span", {}, this.runs, " ", this.modes);
    this.set(linked || sessionStorage.getItem(STORAGE_KEY) || "");
    // What is remembered may be of another log directory, which was served at this address.
    this.isFirm = Boolean(linked);
  }

  get query() {
    return `${new URLSearchParams({ run: this.run, show: this.modes.value })}`;
  }

  /** @param {string | URLSearchParams} query */
  set(query) {
    const asked = new URLSearchParams(query);
    this.run = this.runs.value = asked.get("run");
    this.modes.value = Object.hasOwn(MODES, asked.get("show")) ? asked.get("show") : "graph";
    if (this.run !== null) sessionStorage.setItem(STORAGE_KEY, this.query);
  }

  /**
   * Lists the runs. The chosen one stays even if it is gone, since a rerun first removes it.
   *
   * @param {string[]} names @param {Record<string, string>} titles
   */
  list(names, titles) {
    if (this.run === null || !(this.isFirm || names.includes(this.run))) {
      this.set(names.length ? new URLSearchParams({ run: names[0] }) : "");
      // Nobody chose this one. By the next visit, a run with a NaN may come first.
      sessionStorage.removeItem(STORAGE_KEY);
    }
    this.isFirm = true;
    /** @type {[string, string][]} */
    const items = names.map((name) => [name, Object.hasOwn(titles, name) ? titles[name] : name]);
    if (this.run !== null && !names.includes(this.run))
      items.push([this.run, `${this.run} (gone)`]);
    if (JSON.stringify(items) === this.listed) return; // New items would close an open menu.
    this.listed = JSON.stringify(items);
    setContent(this.runs, menuItems(items));
    this.runs.value = this.run;
  }
}
