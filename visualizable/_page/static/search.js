/** Finds ops and scopes by their view name, live name, type or variable. */

import { html, lastPart, setContent } from "./dom.js";
import { isDetail } from "./tree.js";

const MOST_FOUND = 40;

/** @param {import("./viewer.js").Viewer} viewer */
export function searchBox(viewer) {
  let [found, active] = [[], 0];
  const list = html("div", { class: "found", role: "listbox", hidden: "" });
  const choose = (name) => {
    list.hidden = true;
    viewer.go(name);
  };
  const render = () => {
    const options = found.slice(0, MOST_FOUND).map(({ name, type }, position) => {
      const onpointerdown = (event) => event.preventDefault(); // the box keeps the focus
      const attributes = { role: "option", "aria-selected": position === active, onpointerdown };
      return html(
        "div",
        { ...attributes, onclick: () => choose(name) },
        name,
        html("small", {}, type),
      );
    });
    const rest = found.length - options.length;
    const remark = found.length ? rest > 0 && `and ${rest} more` : "Nothing has that name.";
    setContent(list, options, remark && html("p", {}, remark));
    list.hidden = !input.value.trim();
    options[active]?.scrollIntoView({ block: "nearest" });
  };
  const oninput = () => {
    [found, active] = [matches(viewer.scene, input.value), 0];
    render();
  };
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
  return { element: html("div", { class: "search" }, input, list), focus: () => input.focus() };
}

/** Ranks whole names first, then last parts, and the model before its gradients and details. */
function matches(scene, text) {
  const query = text.trim().toLowerCase().replace(/:\d+$/, "");
  if (!query) return [];
  const rank = (name, ...others) => {
    const [lower, ...rest] = [name, ...others].map((text) => text?.toLowerCase() ?? "");
    if (lower === query) return 0;
    if (lastPart(lower) === query || lower.endsWith(`/${query}`) || rest.includes(query)) return 1;
    if (lastPart(lower).includes(query)) return 4;
    return lower.includes(query) || rest.some((text) => text.includes(query)) ? 7 : -1;
  };
  const found = [];
  const add = (name, type, own, isAside) =>
    own < 0 || found.push({ name, type, rank: own + (own && isAside) });
  for (const unit of scene.tree.byPath.values()) {
    const type = scene.boxes[unit.name]?.type;
    if (unit.parent && !unit.op)
      add(unit.name, type ?? "scope", rank(unit.name, type), !unit.model);
  }
  for (const op of scene.graph.ops) {
    const isAside = isDetail(op) ? 2 : Number(op.role === "gradient");
    add(op.name, op.type, rank(op.name, op.live, op.type, op.variable), isAside);
  }
  return found.sort((a, b) => a.rank - b.rank);
}
