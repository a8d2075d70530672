/** Lays out one open scope at a time, inside out, as rows of boxes with wires between them. */

import { countOf, isFold } from "../model/folds.js";
import { assignColumns, xOf } from "./columns.js";
import { badgeWidth, textWidth } from "./labels.js";
import { assignRows } from "./ranks.js";
import { assignHeights, waypointsOf } from "./routes.js";
import { gridOf } from "./rows.js";
import { wiringOf } from "./wires.js";

/**
 * @import { Fold } from "../model/folds.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Waypoint } from "./routes.js"
 * @import { Piece, Segment } from "./segments.js"
 * @import { Note, Pin } from "./wires.js"
 */

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{width: number, height: number}} Size
 * @typedef {Point & Size} Rectangle
 * @typedef {Size & {top: number}} Header What lies below it starts at `top`.
 *
 * @typedef {object} Placed
 * @property {Piece} unit
 * @property {number} x Of its left edge, within the scope around it.
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {Placed[]} [children] If it is open.
 * @property {Header} [header]
 * @property {Route[]} [edges]
 * @property {Note[]} [notes]
 * @property {Map<string, number>} [entries] Lane -> where its links cross the top edge.
 * @property {Map<string, number>} [exits] And the bottom edge.
 *
 * @typedef {object} Route
 * @property {Segment} segment
 * @property {Waypoint[]} points
 * @property {boolean} isReturning Whether it runs upwards, to break a cycle of boxes.
 * @property {boolean} isGathered Whether it shares its end with others, rather than its start.
 */

export const HEADER = 28;
const PADDING = 14;
const FOLD_GAP = 18;

/**
 * @param {Unit} unit @param {Set<string>} open @param {Map<Piece, Segment[]>} segments
 * @param {(unit: Unit, isOpen: boolean) => Size} measure
 * @param {boolean} [isTop] Whether it is the whole picture, and so has no header. @returns {Placed}
 */
export function layOut(unit, open, segments, measure, isTop = false) {
  const isOpen = isTop || (open.has(unit.path) && unit.children.length > 0);
  if (!isOpen) return { unit, x: 0, y: 0, ...measure(unit, false) };
  /** @param {Unit} child */
  const inner = (child) => layOut(child, open, segments, measure);
  /** @param {Fold} fold */
  const framed = (fold) =>
    arrange(fold, fold.children.map(inner), segments.get(fold) ?? [], frameOf(fold));
  const children = [...new Set(unit.children.map((child) => child.fold ?? child))].map((child) =>
    isFold(child) ? framed(child) : inner(child),
  );
  const header = isTop
    ? { width: 0, height: 0, top: 0 }
    : { width: measure(unit, true).width, height: HEADER, top: HEADER + PADDING - 2 };
  return arrange(unit, children, segments.get(unit) ?? [], header);
}

/**
 * A fold of several members has a header for its badge. A single member bears the badge itself.
 *
 * @param {Fold} fold
 */
function frameOf(fold) {
  if (fold.children.length === 1) return { width: 0, height: 0, top: FOLD_GAP };
  const width = badgeWidth({ badge: countOf(fold) }) + 2 * PADDING;
  return { width, height: HEADER - PADDING / 2, top: HEADER + PADDING };
}

/**
 * Places what is in a scope or a fold, under a header.
 *
 * @param {Piece} unit @param {Placed[]} children @param {Segment[]} own @param {Header} header
 * @returns {Placed}
 */
function arrange(unit, children, own, header) {
  const wiring = wiringOf(children, own, (text) => textWidth(text, "note"));
  const grid = gridOf(wiring, assignRows(wiring));
  assignColumns(grid);
  const gaps = assignHeights(grid, header, PADDING);
  const vertices = grid.rows.flat();
  const notes = [...new Set(wiring.wires.map(({ to }) => to.note))].filter(Boolean);
  const sides = [
    ...vertices.flatMap(({ x, box }) => (box ? [x - box.width / 2, x + box.width / 2] : [x])),
    ...notes.flatMap(({ x, width }) => [x, x + width]),
  ].sort((a, b) => a - b);
  const [left, right] = [sides[0] ?? 0, sides.at(-1) ?? 0];
  const width = Math.max(right - left + 2 * PADDING, header.width);
  for (const moved of [...vertices, ...notes]) moved.x += (width - left - right) / 2;
  for (const { x, box } of wiring.boxes) box.x = x - box.width / 2;
  const edges = wiring.wires.flatMap((wire) => {
    const [points, isReturning] = [waypointsOf(wire, gaps), Boolean(wire.isReturning)];
    const isGathered = wire.bundle.isGathered;
    return wire.segments.map((segment) => ({ segment, points, isReturning, isGathered }));
  });
  /** @param {Map<string, Pin>} ports */
  const crossings = (ports) => new Map([...ports].map(([lane, pin]) => [lane, xOf(pin)]));
  const [entries, exits] = [wiring.entries, wiring.exits].map(crossings);
  const height = gaps.at(-1).bottom;
  return { unit, x: 0, y: 0, width, height, header, children, edges, notes, entries, exits };
}
