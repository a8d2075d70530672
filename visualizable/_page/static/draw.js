/** Turns a layout into SVG. */

import { svg } from "./dom.js";
import { amountOf, badgeWidth, spareOf, textWidth } from "./labels.js";
import { HEADER } from "./layout.js";
import { roleOf } from "./tree.js";

/**
 * @typedef {object} Drawn
 * @property {SVGElement} element
 * @property {number} x In the whole picture.
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {boolean} isOpen
 */

/** @returns {{layers: SVGElement[], nodes: Map<object, Drawn>, edges: object[]}} */
export function drawGraph(root, labelFor, colour) {
  const [frames, lines, shapes] = ["frames", "edges", "nodes"].map((name) =>
    svg("g", { class: name }),
  );
  const [nodes, edges] = [new Map(), []];
  const visit = (scope, left, top) => {
    const isOpen = new Set(
      scope.children.filter((child) => child.children).map(({ unit }) => unit),
    );
    for (const { segment, points, isFaint } of scope.edges) {
      const ends = segment.kind === "backward" ? [segment.from, "from"] : [segment.to, "to"];
      const head = ends[0] && !isOpen.has(ends[0]) && !isFaint ? `head-${ends[1]}` : "";
      const style = `edge ${segment.kind} ${head} ${isFaint ? "faint" : ""}`;
      const aside = segment.kind === "backward" ? 6 : 0; // of the forward link that it runs beside
      const element = svg("path", { class: style, d: curve(points, left + aside, top) });
      edges.push({ element, links: segment.links });
      lines.append(element);
    }
    for (const child of scope.children) {
      const { unit, width, height } = child;
      const box = { x: left + child.x, y: top + child.y, width, height, isOpen: isOpen.has(unit) };
      box.element = drawNode(unit, box, labelFor(unit, box.isOpen));
      nodes.set(unit, box);
      shapes.append(box.element);
      if (box.isOpen) {
        const place = { x: box.x, y: box.y, width, height, rx: 9 };
        const style = unit.group ? "frame fused" : "frame";
        frames.append(svg("rect", { class: style, "data-path": unit.path, ...place }));
        visit(child, box.x, box.y);
      }
    }
  };
  visit(root, 0, 0);
  if (colour) addHeat(nodes, colour);
  return { layers: [arrowheads(), frames, lines, shapes], nodes, edges };
}

function arrowheads() {
  const place = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7 };
  const attributes = { id: "head", orient: "auto-start-reverse", markerUnits: "userSpaceOnUse" };
  return svg(
    "defs",
    {},
    svg("marker", { ...attributes, ...place }, svg("path", { d: "M0 0L8 4L0 8z" })),
  );
}

/** Draws a curve through the points, upright at each. */
function curve(points, left, top) {
  const at = (x, y) => `${(x + left).toFixed(1)} ${(y + top).toFixed(1)}`;
  const isStraight = (point, i) =>
    [-1, 1].every((side) => Math.abs(points[i + side]?.x - point.x) < 1);
  const kept = points.filter((point, i) => !isStraight(point, i));
  const steps = kept.slice(1).map((point, i) => {
    const middle = (kept[i].y + point.y) / 2;
    return `C${at(kept[i].x, middle)} ${at(point.x, middle)} ${at(point.x, point.y)}`;
  });
  return `M${at(kept[0].x, kept[0].y)}${steps.join("")}`;
}

function drawNode(unit, { x, y, width, height, isOpen }, label) {
  const canOpen = unit.children.length > 0;
  const role = roleOf(unit);
  const shape = { width, height: isOpen ? HEADER : height, rx: role === "variable" ? 14 : 7 };
  const start = canOpen ? 28 : 12;
  const afterTitle = start + textWidth(label.title, "title") + 8;
  const captionAt = isOpen
    ? { x: afterTitle + (label.badge ? badgeWidth(label) + 8 : 0), y: 18 }
    : { x: 12, y: 32 };
  const attributes = {
    class: `node ${role} ${canOpen ? "scope" : ""} ${isOpen ? "open" : ""} ${unit.op?.mark === "removed" ? "removed" : ""}`,
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`,
    tabindex: 0,
    role: "button",
    "data-node": unit.name,
    "data-path": unit.path,
    "aria-expanded": canOpen ? String(isOpen) : null,
    "aria-label": [unit.name, label.badge, label.caption].filter(Boolean).join(", "),
  };
  return svg(
    "g",
    attributes,
    svg("title", {}, unit.name),
    unit.fold &&
      !isOpen &&
      [8, 4].map((at) => svg("rect", { class: "body behind", x: at, y: at, ...shape })),
    svg("rect", { class: "body", ...shape }),
    svg("rect", { class: "heat", "fill-opacity": 0, ...shape }),
    canOpen && svg("path", { class: "chevron", d: isOpen ? "M12 11l4 5l4-5" : "M14 9l5 4l-5 4" }),
    svg("text", { class: "title", x: start, y: 18 }, label.title),
    label.badge && drawBadge(label, afterTitle),
    svg("text", { class: "caption", ...captionAt }, label.caption),
  );
}

function drawBadge(label, x) {
  return svg(
    "g",
    { class: "badge" },
    svg("title", {}, "Unfold"),
    svg("rect", { x, y: 5, width: badgeWidth(label), height: 17, rx: 8.5 }),
    svg("text", { x: x + 8, y: 17.5 }, label.badge),
  );
}

function addHeat(nodes, colour) {
  const closed = [...nodes].filter(([, { isOpen }]) => !isOpen);
  const heat = (unit) => amountOf(unit, colour) + spareOf(unit, colour);
  const most = closed.reduce((top, [unit]) => Math.max(top, heat(unit)), Number.MIN_VALUE);
  for (const [unit, { element }] of closed) {
    const share = Math.sqrt(heat(unit) / most);
    element.querySelector(".heat").setAttribute("fill-opacity", (0.7 * share).toFixed(3));
  }
}
