/** A card shows one tensor: its statistics, and the heat map and numbers of one plane. */

import { definitions, div, html, linkButton, paragraph, setContent, small } from "../dom.js";
import { whole } from "../model/text.js";
import { planesOf } from "./plane_choice.js";

/**
 * @import { Tensor } from "../model/graph.js"
 * @import { Heat, Plane, Preview, Values } from "../model/packed.js"
 * @import { Viewer } from "../viewer.js"
 * @import { PlaneChoice } from "./plane_choice.js"
 */

const SIDE = 88; // pixels, as in values.css
const CELL_PADDING = 5; // likewise
const WHOLE = 0.995; // of a cell, allowing for rounding
const MOST_RINGS = 8;
const NOT_FINITE = 255; // in a heat map, whose other bytes run from the least value to the greatest

/** @param {Values} values @param {Tensor} tensor */
export function previewOf(values, { op, port }) {
  return values.previews[op.index]?.[port];
}

/** @param {Viewer} viewer @param {Tensor} tensor @param {PlaneChoice} choice */
export function valueCard(viewer, { op, port }, choice) {
  const { values } = viewer.data;
  const preview = previewOf(values, { op, port });
  const { name } = op.role === "read" ? op.inputs[0].op : op;
  const parts = (name + (port ? `:${port}` : "")).split(/(?<=\/)/);
  const title = linkButton(
    parts.map((part) => [part, html("wbr")]),
    () => viewer.go(name),
  );
  const head = div(title, " ", small(preview?.shape ?? op.outputs[port]));
  const why = values.reasons[values.missing[op.index]] ?? "It holds no numbers.";
  const body = preview ? cardBody(preview, choice) : paragraph(why);
  return html("div", { class: "tensor" }, head, body);
}

/** @param {Preview} preview @param {PlaneChoice} choice */
function cardBody(preview, choice) {
  const { bad, statistics } = preview;
  const [picture, numbers] = ["picture", "numbers"].map((name) => html("div", { class: name }));
  const caption = html("small");
  choice.follow(preview, (plane, isOther) => {
    const { heat } = planesOf(preview).find(({ slice }) => slice === plane.slice);
    setContent(picture, heat && [heatMap(heat, plane.slice), badRings(heat)]);
    setContent(numbers, numberTable(plane));
    hideCutCells(numbers);
    const warning = isOther && html("b", {}, " The chosen plane is not stored for this tensor.");
    setContent(caption, planeCaption(preview, plane), warning);
  });
  return [
    html("div", { class: "overview" }, picture, definitions(Object.entries(statistics))),
    bad && linkButton(`Go to the first ${bad.kind}, at ${bad.index}`, () => choice.goTo(bad.index)),
    numbers,
    caption,
  ];
}

/** @param {Preview} preview @param {Plane} plane */
function planeCaption({ size }, { numbers, slice, spot, start, heat }) {
  const count = numbers.flat().length;
  if (spot) {
    const exact = numbers[spot.cell[0] - start[0]]?.[spot.cell[1] - start[1]];
    return `${spot.index} is ${exact ?? "not stored"}. The heat map is of ${slice}.`;
  }
  if (count < size) return `${count} of ${whole(size)}, from the corner of ${slice}.`;
  return heat && heat.width * heat.height < size && `All ${size}. The heat map is of ${slice}.`;
}

/**
 * The numbers around a spot are headed by their rows and columns, and the spot is marked.
 *
 * @param {Plane} plane
 */
function numberTable({ numbers, spot, start: [top, left] = [0, 0] }) {
  /** @param {number | string} at */
  const heading = (at) => html("th", {}, String(at));
  /** @param {string} text @param {number} row @param {number} column */
  const cell = (text, row, column) => {
    const isSpot = row === spot?.cell[0] && column === spot.cell[1];
    const shown = spot ? shortened(text) : text;
    return html("td", { title: spot && text }, isSpot ? html("mark", {}, shown) : shown);
  };
  const hasRows = spot && numbers.length > 1;
  const rows = numbers.map((texts, row) => [
    hasRows && heading(top + row),
    texts.map((text, column) => cell(text, top + row, left + column)),
  ]);
  if (spot) rows.unshift([hasRows && heading(""), numbers[0]?.map((_, at) => heading(left + at))]);
  const lines = rows.map((cells) => html("tr", {}, cells));
  return html("table", { class: spot && "around" }, lines);
}

/**
 * The first digits of 3.6e-06 are another number, so a cell that its box cuts shows only dots.
 *
 * @param {Element} box
 */
function hideCutCells(box) {
  /** @param {IntersectionObserverEntry} change */
  const mark = ({ target, intersectionRatio, boundingClientRect, rootBounds }) => {
    const canFit = boundingClientRect.width < rootBounds?.width; // A long string never does.
    target.classList.toggle("cut", canFit && intersectionRatio < WHOLE);
  };
  const options = { root: box, rootMargin: `10000px ${CELL_PADDING}px`, threshold: WHOLE };
  const observer = new IntersectionObserver((changes) => changes.forEach(mark), options);
  for (const cell of box.querySelectorAll("td, th")) observer.observe(cell);
}

/**
 * The rows and columns around a spot only fit in a card with fewer digits.
 *
 * @param {string} text
 */
function shortened(text) {
  const isFraction = /[.e]/.test(text) && Number.isFinite(Number(text)) && text.length > 7;
  return isFraction ? Number(text).toPrecision(3) : text;
}

/**
 * A few cells that are not finite would be missed among thousands, so each gets a ring.
 *
 * @param {Heat} heat
 */
function badRings({ bytes, width, height }) {
  const cells = [...atob(bytes)].flatMap((byte, at) =>
    byte.charCodeAt(0) === NOT_FINITE ? [at] : [],
  );
  /** @param {number} at @param {number} length */
  const percent = (at, length) => `${((at + 0.5) * 100) / length}%`;
  /** @param {number} at */
  const ring = (at) => {
    const style = `left:${percent(at % width, width)};top:${percent(Math.floor(at / width), height)}`;
    return html("span", { class: "ring", style });
  };
  return cells.length <= MOST_RINGS && cells.map(ring);
}

/**
 * Values are blue below zero and red above. What is not finite is magenta.
 *
 * @param {Heat} heat @param {string} slice
 */
function heatMap({ bytes, width, height, least, greatest }, slice) {
  const label = `Heat map of ${slice}, from ${least.toPrecision(3)} to ${greatest.toPrecision(3)}`;
  const canvas = html("canvas", { width, height, role: "img", "aria-label": label, title: label });
  const image = new ImageData(width, height);
  const farthest = Math.max(-least, greatest) || 1;
  [...atob(bytes)].forEach((character, position) => {
    const byte = character.charCodeAt(0);
    const share = (least + ((greatest - least) * byte) / (NOT_FINITE - 1)) / farthest;
    const full = share < 0 ? [33, 102, 172] : [200, 50, 30];
    const colour = full.map((channel) => 247 + (channel - 247) * Math.abs(share));
    image.data.set([...(byte === NOT_FINITE ? [255, 0, 255] : colour), 255], position * 4);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.style.height = `${Math.max(14, Math.min(SIDE, (SIDE * height) / width))}px`;
  return canvas;
}
