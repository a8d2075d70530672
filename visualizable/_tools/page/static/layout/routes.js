/** Gives each gap between two rows the height that its wires and notes need, and leads them through. */

import { listAt } from "../model/collections.js";
import { COMB, NOTE_GAP, xOf } from "./columns.js";

/**
 * @import { Header, Point } from "./layout.js"
 * @import { Grid } from "./rows.js"
 * @import { Hop, Note, Pin, Wire } from "./wires.js"
 */

/**
 * @typedef {{top: number, bend: number, bottom: number}} Gap Wires bend above `bend`. Notes lie below.
 * @typedef {Point & {track?: number}} Waypoint It is reached along that height, or else in a curve.
 *
 * @typedef {object} Span The hops that run along one level line.
 * @property {Hop[]} hops
 * @property {number} left
 * @property {number} right
 * @property {number[]} uppers Where they meet the row above.
 * @property {number[]} lowers
 */

const ROW_GAP = 26;
const ARROW = 6; // A wire runs straight into its arrowhead.
const TRACK_GAP = 8;
const NEAR = 4; // Two lines that are nearer would pass for one.
const NOTE_HEIGHT = 13;

/**
 * Sets the height of each box, track and note. No box reaches into a gap, so no note can cover one.
 *
 * @param {Grid} grid @param {Header} header @param {number} padding Under the last row.
 * @returns {Gap[]} The gap under each row but the last.
 */
export function assignHeights({ rows, hops }, header, padding) {
  const inGap = rows.slice(1).map(() => /** @type {Hop[]} */ ([]));
  for (const hop of hops) inGap[gapOf(hop)].push(hop);
  let top = header.height;
  return inGap.map((own, at) => {
    const { levels, count } = tracksOf(own);
    const lines = placeNotes(own);
    const deepest = [...lines.values()].reduce((most, line) => Math.max(most, line + 1), 0);
    const widest = own.reduce(
      (most, hop) =>
        levels.has(hop) ? most : Math.max(most, Math.abs(xOf(hop.from) - xOf(hop.to))),
      0,
    );
    const isLast = at === inGap.length - 1;
    const least = isLast ? padding : at ? ROW_GAP : header.top - header.height;
    const straight = deepest ? deepest * NOTE_HEIGHT + 2 : isLast ? 0 : ARROW;
    const curves = widest < 1 ? 0 : Math.min(14 + widest / 10, 60);
    const needed = Math.max(curves, count && (count + 1) * TRACK_GAP);
    const height = Math.ceil(Math.max(least, own.length && needed + straight));
    const gap = { top, bend: top + height - straight, bottom: top + height };
    for (const [hop, level] of levels)
      hop.track = top + ((gap.bend - top) * (level + 1)) / (count + 1);
    for (const [note, line] of lines) note.y = gap.bottom - 5 - line * NOTE_HEIGHT;
    top = gap.bottom;
    for (const { box } of rows[at + 1].filter(({ box }) => box)) {
      box.y = gap.bottom;
      top = Math.max(top, box.y + box.height);
    }
    return gap;
  });
}

/** @param {Hop} hop */
function gapOf({ from, turn }) {
  return from.vertex.row - Number(turn === "over");
}

/**
 * Gives a level to each turn and each comb in a gap. Those that lie apart may share one.
 *
 * @param {Hop[]} hops
 */
function tracksOf(hops) {
  /** @type {Map<Pin, Hop[]>[]} */
  const [under, gathered, dealt, over] = [new Map(), new Map(), new Map(), new Map()];
  for (const hop of hops)
    if (hop.turn === "under") listAt(under, hop.to).push(hop);
    else if (hop.turn) listAt(over, hop.from).push(hop);
    else listAt(gathered, hop.to).push(hop);
  /** @param {Pin} pin @param {Hop[]} own A trunk's branches are a comb too, though it has one to a row. */
  const isComb = (pin, own) => own.length >= (pin.vertex.box || !pin.vertex.row ? COMB : 2);
  for (const [pin, own] of gathered) {
    if (isComb(pin, own)) continue;
    gathered.delete(pin);
    for (const hop of own) listAt(dealt, hop.from).push(hop);
  }
  for (const [pin, own] of dealt) if (!isComb(pin, own)) dealt.delete(pin);
  const spans = [under, gathered, dealt, over].flatMap((groups) => {
    const outwards = groups === under || groups === gathered ? 1 : -1;
    const width = (/** @type {Span} */ { left, right }) => outwards * (right - left);
    return [...groups.values()].map(spanOf).sort((a, b) => width(a) - width(b));
  });
  /** @type {[Map<Hop, number>, Map<Span, number>, Set<Span>]} */
  const [levels, taken, begun] = [new Map(), new Map(), new Set()];
  /** @param {Span} span */
  const lay = (span) => {
    if (begun.has(span)) return;
    begun.add(span);
    const met = spans.filter(
      ({ left, right }) => left < span.right + NEAR && span.left < right + NEAR,
    );
    // What comes down where this one goes on down must have turned off before.
    for (const other of met)
      if (other.uppers.some((x) => span.lowers.some((own) => Math.abs(own - x) < NEAR))) lay(other);
    const level = met.reduce((most, other) => Math.max(most, (taken.get(other) ?? -1) + 1), 0);
    taken.set(span, level);
    for (const hop of span.hops) levels.set(hop, level);
  };
  spans.forEach(lay);
  return {
    levels,
    count: [...taken.values()].reduce((most, level) => Math.max(most, level + 1), 0),
  };
}

/** @param {Hop[]} hops @returns {Span} */
function spanOf(hops) {
  const [starts, ends] = [hops.map(({ from }) => xOf(from)), hops.map(({ to }) => xOf(to))];
  const all = [...new Set([...starts, ...ends])].sort((a, b) => a - b);
  const sides = { under: [all, []], over: [[], all], none: [starts, ends] };
  const [uppers, lowers] = sides[hops[0].turn ?? "none"].map((xs) => [...new Set(xs)]);
  return { hops, left: all[0], right: all.at(-1), uppers, lowers };
}

/**
 * Puts each note beside its arrowhead, on the side where fewer wires pass, and above any other note
 * that it would run into.
 *
 * @param {Hop[]} hops @returns {Map<Note, number>} The line of each, from the bottom of the gap.
 */
function placeNotes(hops) {
  const pins = new Set(
    hops.flatMap(({ from, to, turn }) => (turn ? (turn === "over" ? [from, to] : []) : [to])),
  );
  const xs = [...pins].map(xOf);
  /** @type {Map<Note, number>} */
  const lines = new Map();
  for (const pin of [...pins].filter(({ note }) => note).sort((a, b) => xOf(a) - xOf(b))) {
    const { width } = pin.note;
    const [right, left] = [xOf(pin) + NOTE_GAP, xOf(pin) - NOTE_GAP - width].map((x) => {
      const met = [...lines].filter(
        ([other]) => other.x < x + width + 4 && x < other.x + other.width + 4,
      );
      let line = 0;
      while (met.some(([, taken]) => taken === line)) line++;
      return {
        x,
        line,
        crossed: xs.filter((other) => x - 3 < other && other < x + width + 3).length,
      };
    });
    const { x, line } = (left.crossed - right.crossed || left.line - right.line) < 0 ? left : right;
    pin.note.x = x;
    lines.set(pin.note, line);
  }
  return lines;
}

/**
 * A wire runs from a box's bottom to a box's top, or from or to the scope's own edge.
 *
 * @param {Wire} wire @param {Gap[]} gaps @returns {Waypoint[]}
 */
export function waypointsOf({ from, to, steps }, gaps) {
  const [source, target] = [from.vertex.box, to.vertex.box];
  /** @type {Waypoint[]} */
  const points = [{ x: xOf(from), y: source ? source.y + source.height : 0 }];
  for (const { hop, isUp } of steps) {
    const { top, bend } = gaps[gapOf(hop)];
    const ends = [
      { x: xOf(hop.from), y: hop.turn === "over" ? bend : top },
      { x: xOf(hop.to), y: hop.turn === "under" ? top : bend },
    ];
    if (!hop.turn && Math.abs(ends[0].x - ends[1].x) < 0.01) continue;
    if (isUp) ends.reverse();
    points.push(ends[0], { ...ends[1], track: hop.track });
  }
  points.push({ x: xOf(to), y: target ? target.y : gaps.at(-1).bottom });
  return points;
}
