/** Builds the search box, and the list of what it finds. */

import { html, paragraph, setContent, small } from "../dom.js";
import { entriesMatching } from "../model/search_index.js";

/**
 * @import { Entry } from "../model/search_index.js"
 * @import { Viewer } from "../viewer.js"
 */

const MOST_FOUND = 40;

/** @param {Viewer} viewer */
export function searchBox(viewer) {
  /** @type {[Entry[], number]} */
  let [found, active] = [[], 0];
  const list = html("div", { class: "found", role: "listbox", hidden: "" });
  /** @param {string} name */
  const choose = (name) => {
    list.hidden = true;
    viewer.go(name);
  };
  const render = () => {
    const options = found.slice(0, MOST_FOUND).map(({ name, caption }, position) => {
      /** @param {Event} event */
      const onpointerdown = (event) => event.preventDefault(); // the box keeps the focus
      const attributes = { role: "option", "aria-selected": position === active, onpointerdown };
      return html("div", { ...attributes, onclick: () => choose(name) }, name, small(caption));
    });
    const rest = found.length - options.length;
    const remark = found.length ? rest > 0 && `and ${rest} more` : "Nothing has that name.";
    setContent(list, options, remark && paragraph(remark));
    list.hidden = !input.value.trim();
    options[active]?.scrollIntoView({ block: "nearest" });
  };
  const oninput = () => {
    [found, active] = [entriesMatching(viewer, input.value), 0];
    render();
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      event.preventDefault();
      active = Math.max(0, Math.min(active + move, Math.min(found.length, MOST_FOUND) - 1));
      render();
    }
    if (event.key === "Enter" && found[active]) choose(found[active].name);
    if (event.key === "Escape") viewer.scene.canvas.focus();
  };
  const onblur = () => (list.hidden = true);
  const attributes = { type: "search", placeholder: "Search  /", "aria-label": "Search" };
  const input = html("input", { ...attributes, oninput, onfocus: oninput, onkeydown, onblur });
  const focus = () => {
    input.focus();
    input.select(); // What is typed next replaces the last search.
  };
  return { element: html("div", { class: "search" }, input, list), focus };
}
