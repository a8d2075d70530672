/** Turns a layout into SVG. */

import { drawSign, markClasses } from "../diff/signs.js";
import { svg } from "../dom.js";
import { markOf } from "../model/change_marks.js";
import { listAt } from "../model/collections.js";
import { countOf, isFold } from "../model/folds.js";
import { roleOf } from "../model/tree.js";
import { amountOf, badgeWidth, spareOf, textWidth } from "./labels.js";
import { HEADER } from "./layout.js";

/**
 * @import { Measure } from "../model/figures.js"
 * @import { Fold } from "../model/folds.js"
 * @import { Options, Unit } from "../model/tree.js"
 * @import { Label } from "./labels.js"
 * @import { Placed, Point, Rectangle } from "./layout.js"
 * @import { DrawnLink, Piece, Segment } from "./segments.js"
 */

/**
 * @typedef {object} Drawn
 * @property {SVGElement} element
 * @property {number} x In the whole picture.
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {boolean} isOpen
 *
 * @typedef {{element: SVGElement, links: DrawnLink[]}} DrawnEdge A line, or the words beside it.
 * @typedef {{element: Element, x: number, room: number, shift?: number}} Heading
 * @typedef {Point & {width: number}} EdgeNote
 */

/**
 * @param {Placed} root @param {(unit: Unit, isOpen: boolean) => Label} labelFor
 * @param {Options["colour"]} colour
 */
export function drawGraph(root, labelFor, colour) {
  const [frames, lines, shapes, notes] = ["frames", "edges", "nodes", "notes"].map((name) =>
    svg("g", { class: name }),
  );
  /** @type {[Map<Unit, Drawn>, DrawnEdge[], Heading[], Map<Piece | null, EdgeNote[]>]} */
  const [nodes, edges, headings, notesAt] = [new Map(), [], [], new Map()];
  /**
   * @param {Segment} segment @param {string} classes @param {string} d @param {Point} end
   * @param {string} [fold]
   */
  const addEdge = (segment, classes, d, end, fold) => {
    const { kind, links, words, to } = segment;
    const lost = links.every((link) => link.isLost) ? "lost" : "";
    // Only the last segment of a link reaches a closed unit.
    const ends = { "data-source": segment.source.path, "data-target": to?.path, "data-loop": fold };
    const element = svg("path", { class: `edge ${kind} ${classes} ${lost}`, d, ...ends });
    edges.push({ element, links });
    lines.append(element);
    if (!words?.text) return;
    const earlier = listAt(notesAt, to);
    const { x, y } = placeNote(words.text, end, earlier);
    const place = { class: kind === "weights" ? "edge-note weights" : "edge-note", x, y, ...ends };
    const note = svg("text", place, svg("title", {}, words.full), words.text);
    edges.push({ element: note, links });
    notes.append(note);
  };
  /** @param {Placed} scope @param {number} left @param {number} top */
  const visit = (scope, left, top) => {
    const isOpen = new Set(
      scope.children.filter((child) => child.children).map(({ unit }) => unit),
    );
    for (const { segment, points, isFaint } of scope.edges) {
      const side = segment.kind === "backward" ? "from" : "to";
      const target = segment[side];
      const isEnd = target && (!isOpen.has(target) || (segment.kind === "saved" && isFold(target)));
      const head = isEnd && !isFaint ? `head-${side}` : "";
      const aside = segment.kind === "backward" ? 6 : 0; // of the forward link that it runs beside
      const end = { x: left + aside + points.at(-1).x, y: top + points.at(-1).y };
      addEdge(segment, `${head} ${isFaint ? "faint" : ""}`, curve(points, left + aside, top), end);
    }
    for (const child of scope.children) {
      const { unit, width, height } = child;
      const box = { x: left + child.x, y: top + child.y, width, height, isOpen: isOpen.has(unit) };
      if (isFold(unit)) {
        frames.append(drawFoldFrame(unit, box));
        if (unit.children.length > 1) shapes.append(drawFoldBadge(unit, box));
        visit(child, box.x, box.y);
        for (const segment of child.loops) {
          const [{ from, to }] = segment.links;
          const { d, end } = loopPath(nodes.get(from), nodes.get(to), box, segment);
          addEdge(segment, "loop head-to", d, end, unit.key);
        }
        continue;
      }
      const node = drawNode(unit, box, labelFor(unit, box.isOpen));
      nodes.set(unit, { ...box, element: node });
      shapes.append(node);
      if (box.isOpen) {
        const element = node.querySelector(".heading");
        headings.push({ element, x: box.x, room: width - child.header.width });
        const place = { x: box.x, y: box.y, width, height, rx: 9 };
        const style = unit.group ? "frame fused" : "frame";
        frames.append(svg("rect", { class: style, "data-path": unit.path, ...place }));
        visit(child, box.x, box.y);
      }
    }
  };
  visit(root, 0, 0);
  if (colour) addHeat(nodes, colour);
  return { layers: [arrowheads(), frames, lines, shapes, notes], nodes, edges, headings };
}

/**
 * Slides the name of each open box along its top, so that it stays right of the screen's edge.
 *
 * @param {Heading[]} headings @param {number} left
 */
export function slideHeadings(headings, left) {
  for (const heading of headings) {
    const shift = Math.max(0, Math.min(heading.room, left - heading.x));
    if (shift !== (heading.shift ?? 0))
      heading.element.setAttribute("transform", `translate(${shift})`);
    heading.shift = shift;
  }
}

/**
 * A note goes beside the end of its edge, and above any earlier one that it would run into.
 *
 * @param {string} text @param {Point} end @param {EdgeNote[]} earlier
 */
function placeNote(text, end, earlier) {
  const note = { x: end.x + 6, y: end.y - 5, width: textWidth(text, "note") };
  /** @param {EdgeNote} other */
  const meets = ({ x, y, width }) => y === note.y && x < note.x + note.width && note.x < x + width;
  while (earlier.some(meets)) note.y -= 11;
  earlier.push(note);
  return note;
}

/** @param {Fold} fold @param {Rectangle} box */
function drawFoldFrame(fold, { x, y, width, height }) {
  const style = `fold ${fold.isChain ? "chain" : "side-by-side"}`;
  return svg("rect", { class: style, "data-fold": fold.key, x, y, width, height, rx: 9 });
}

/** @param {Fold} fold @param {Point} corner */
function drawFoldBadge(fold, { x, y }) {
  const place = { transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`, "data-path": fold.key };
  return svg("g", { class: "fold-header", ...place }, drawBadge({ badge: countOf(fold) }, 7));
}

/**
 * A link to the next repeat runs back along the right of its frame, and any other on the left.
 *
 * @param {Drawn} from @param {Drawn} to @param {Rectangle} frame @param {Segment} segment
 */
function loopPath(from, to, frame, { step, kind }) {
  const isRight = step > 0 && kind !== "weights";
  /** @param {Rectangle} box @param {number} inset */
  const inFrom = ({ x, width }, inset) => (isRight ? x + width - inset : x + inset);
  const [start, lane, end] = [inFrom(from, 12), inFrom(frame, 6), inFrom(to, 12)];
  const [below, above] = [from.y + from.height + 7, to.y - 12];
  const d = `M${start} ${below - 7}V${below}H${lane}V${above}H${end}V${to.y}`;
  return { d, end: { x: end, y: to.y } };
}

function arrowheads() {
  const place = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7 };
  const attributes = { id: "head", orient: "auto-start-reverse", markerUnits: "userSpaceOnUse" };
  const head = svg("path", { d: "M0 0L8 4L0 8z" });
  return svg("defs", {}, svg("marker", { ...attributes, ...place }, head));
}

/**
 * Draws a curve through the points, upright at each.
 *
 * @param {Point[]} points @param {number} left @param {number} top
 */
function curve(points, left, top) {
  /** @param {number} x @param {number} y */
  const at = (x, y) => `${(x + left).toFixed(1)} ${(y + top).toFixed(1)}`;
  /** @param {Point} point @param {number} i */
  const isStraight = (point, i) =>
    [-1, 1].every((side) => Math.abs(points[i + side]?.x - point.x) < 1);
  const kept = points.filter((point, i) => !isStraight(point, i));
  const steps = kept.slice(1).map((point, i) => {
    const middle = (kept[i].y + point.y) / 2;
    return `C${at(kept[i].x, middle)} ${at(point.x, middle)} ${at(point.x, point.y)}`;
  });
  return `M${at(kept[0].x, kept[0].y)}${steps.join("")}`;
}

/** @param {Unit} unit @param {Omit<Drawn, "element">} box @param {Label} label */
function drawNode(unit, { x, y, width, height, isOpen }, label) {
  const canOpen = unit.children.length > 0;
  const [role, mark] = [roleOf(unit), markOf(unit)];
  const shape = { width, height: isOpen ? HEADER : height, rx: role === "variable" ? 14 : 7 };
  const start = canOpen ? 28 : 12;
  const afterTitle = start + textWidth(label.title, "title") + 8;
  const captionAt = isOpen
    ? { x: afterTitle + (label.badge ? badgeWidth(label) + 8 : 0), y: 18 }
    : { x: 12, y: 32 };
  const attributes = {
    class: `node ${role} ${canOpen ? "scope" : ""} ${isOpen ? "open" : ""} ${unit.op?.mark === "removed" ? "removed" : ""} ${mark ? markClasses(mark) : ""}`,
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`,
    tabindex: 0,
    role: "button",
    "data-node": unit.name,
    "data-path": unit.path,
    "aria-expanded": canOpen ? String(isOpen) : null,
    "aria-label": [unit.name, label.badge, label.caption].filter(Boolean).join(", "),
  };
  const heading = [
    canOpen && svg("path", { class: "chevron", d: isOpen ? "M12 11l4 5l4-5" : "M14 9l5 4l-5 4" }),
    svg("text", { class: "title", x: start, y: 18 }, label.title),
    label.badge && drawBadge(label, afterTitle),
    svg("text", { class: "caption", ...captionAt }, label.caption),
  ];
  return svg(
    "g",
    attributes,
    svg("title", {}, unit.name),
    unit.fold?.isChain === false &&
      !isOpen &&
      [8, 4].map((at) => svg("rect", { class: "body behind", x: at, y: at, ...shape })),
    svg("rect", { class: "body", ...shape }),
    svg("rect", { class: "heat", "fill-opacity": 0, ...shape }),
    isOpen ? svg("g", { class: "heading" }, heading) : heading,
    mark && drawSign(mark, width - 1, 1),
  );
}

/** @param {{badge: string}} label @param {number} x */
function drawBadge(label, x) {
  return svg(
    "g",
    { class: "badge" },
    svg("title", {}, "Unfold"),
    svg("rect", { x, y: 5, width: badgeWidth(label), height: 17, rx: 8.5 }),
    svg("text", { x: x + 8, y: 17.5 }, label.badge),
  );
}

/** @param {Map<Unit, Drawn>} nodes @param {Measure} colour */
function addHeat(nodes, colour) {
  const closed = [...nodes].filter(([, { isOpen }]) => !isOpen);
  /** @param {Unit} unit */
  const heat = (unit) => amountOf(unit, colour) + spareOf(unit, colour);
  const most = closed.reduce((top, [unit]) => Math.max(top, heat(unit)), Number.MIN_VALUE);
  for (const [unit, { element }] of closed) {
    const share = Math.sqrt(heat(unit) / most);
    element.querySelector(".heat").setAttribute("fill-opacity", (0.7 * share).toFixed(3));
    element.classList.toggle("heated", share > 0);
  }
}
