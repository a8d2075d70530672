/** Leads each wire through the rows that it passes, and orders each row so that few wires cross. */

import { entryOf, listAt, sumOf } from "../model/collections.js";
import { FAN } from "./segments.js";
import { newPin, newVertex } from "./wires.js";

/** @import { Hop, Pin, Vertex, Wire, Wiring } from "./wires.js" */

/** @typedef {{rows: Vertex[][], hops: Hop[]}} Grid */

const MOST_SWEEPS = 12;
const MOST_SWEPT = 60000; // hops, in all the sweeps of one scope
const MOST_COMPARED = 400; // pairs of hops, to swap two neighbours

/**
 * Sets the steps of each wire. Those of a bundle pass each row at one point.
 *
 * @param {Wiring} wiring @param {number} bottom The row of the bottom edge. @returns {Grid}
 */
export function gridOf({ boxes, wires, entries }, bottom) {
  /** @type {[Map<string, Pin[]>, Map<Pin, Map<Pin, Hop>>, Hop[], Set<Vertex>]} */
  const [columns, known, hops, apexes] = [new Map(), new Map(), [], new Set()];
  /** @param {number} row */
  const pointIn = (row) => newPin({ ...newVertex(), row });
  /** @param {string} key @param {number} first @param {number} last */
  const column = (key, first, last) => {
    const pins = listAt(columns, key);
    return Array.from(
      { length: last - first + 1 },
      (_, at) => (pins[first + at] ??= pointIn(first + at)),
    );
  };
  /** @param {Hop} hop */
  const attach = (hop) => {
    hop.from.vertex.down.push(hop);
    hop.to.vertex.up.push(hop);
  };
  /** @param {Wire} wire @param {Pin} from @param {Pin} to @param {Hop["turn"]} [turn] */
  const hopOf = (wire, from, to, turn) => {
    const own = entryOf(known, from, () => new Map());
    return entryOf(own, to, () => {
      const weight = turn ? 1 : pullOf(wire, from, to);
      const hop = { from, to, weight, turn, isMinor: wire.isMinor };
      hops.push(hop);
      if (!turn) attach(hop);
      else {
        // Only while the rows are ordered, a point in the next row keeps the two ends together.
        const apex = pointIn(from.vertex.row + (turn === "under" ? 1 : -1));
        apexes.add(apex.vertex);
        for (const pin of [from, to])
          attach(
            turn === "under" ? { from: pin, to: apex, weight } : { from: apex, to: pin, weight },
          );
      }
      return hop;
    });
  };
  /** @param {Wire} wire @param {Pin[]} pins */
  const along = (wire, pins, isUp = false) =>
    pins.slice(1).map((to, at) => ({ hop: hopOf(wire, pins[at], to), isUp }));
  // The model's own short wires come first, so that the others start out on their right.
  /** @param {Wire} wire */
  const lateness = ({ from, to, isMinor, isLoop, isReturning }) =>
    (isLoop || isReturning ? 2 * bottom : to.vertex.row - from.vertex.row) + (isMinor ? bottom : 0);
  /** @param {Wire} wire */
  const lead = (wire) => {
    const { from, to, isLoop, bundle } = wire;
    const [start, end] = [from.vertex.row, to.vertex.row];
    if (!isLoop && !wire.isReturning) {
      wire.steps = along(wire, [from, ...column(bundle.key, start + 1, end - 1), to]);
      return;
    }
    const [first, last] = isLoop ? [1, bottom - 1] : [end, start];
    const leaving = [from, ...column(`${bundle.key} leaving`, start + 1, last)];
    const rising = column(bundle.key, first, last);
    const arriving = [...column(`${bundle.key} arriving`, first, end - 1), to];
    wire.steps = [
      ...along(wire, leaving),
      { hop: hopOf(wire, leaving.at(-1), rising.at(-1), "under"), isUp: false },
      ...along(wire, rising, true).reverse(),
      { hop: hopOf(wire, rising[0], arriving[0], "over"), isUp: false },
      ...along(wire, arriving),
    ];
  };
  const sorted = wires.toSorted((a, b) => lateness(a) - lateness(b));
  sorted.filter((wire) => !keepsAside(wire)).forEach(lead);
  const ports = [...entries.values()].map(({ vertex }) => vertex);
  const rows = untangled(firstRows([...ports, ...boxes, ...apexes], bottom), hops.length);
  if (isBackToFront(rows, boxes)) mirror(rows);
  const ordered = new Set(rows.flat());
  sorted.filter(keepsAside).forEach(lead);
  for (const { vertex } of [...columns.values()].flat())
    if (!ordered.has(vertex)) vertex.position = rows[vertex.row].push(vertex) - 1;
  return { rows: rows.map((row) => row.filter((vertex) => !apexes.has(vertex))), hops };
}

/**
 * What a gradient takes from the whole model runs down its right, and has no say in its order.
 *
 * @param {Wire} wire
 */
function keepsAside({ style, bundle, isReturning }) {
  return style === "saved" && bundle.isGathered && bundle.size >= FAN && !isReturning;
}

/**
 * A chain of boxes is kept straight, rather than the wires that pass it.
 *
 * @param {Wire} wire @param {Pin} from @param {Pin} to
 */
function pullOf({ isMinor, bundle }, from, to) {
  const [upper, lower] = [from.vertex.box, to.vertex.box];
  if (!upper && !lower) return 8;
  if (upper && lower) return isMinor ? 1 : 12;
  // All the branches of a trunk together pull less than one link of the chain.
  return bundle.size > 2 ? 3 / bundle.size : isMinor ? 1 : 3;
}

/**
 * Fills the rows in the order of a depth-first search, which draws a tree with no crossing.
 *
 * @param {Vertex[]} starts @param {number} bottom
 */
function firstRows(starts, bottom) {
  const rows = Array.from({ length: bottom + 1 }, () => /** @type {Vertex[]} */ ([]));
  const [stack, seen] = [starts.toReversed(), new Set()];
  while (stack.length) {
    const vertex = stack.pop();
    if (seen.has(vertex)) continue;
    seen.add(vertex);
    vertex.position = rows[vertex.row].push(vertex) - 1;
    for (const { to } of vertex.down.toReversed()) stack.push(to.vertex);
  }
  return rows;
}

/** @param {Pin} pin */
function orderOf({ vertex, offset }) {
  return vertex.position + (offset && offset / vertex.box.width);
}

/** @param {Vertex[]} row */
function renumber(row) {
  row.forEach((vertex, position) => (vertex.position = position));
}

/**
 * Sweeps down and up, moving each vertex towards its neighbours, and keeps the best order.
 *
 * @param {Vertex[][]} rows @param {number} size
 */
function untangled(rows, size) {
  let [best, least] = [rows.map((row) => [...row]), sumOf(rows, crossingsUnder)];
  for (let sweep = 0; least && sweep < Math.min(MOST_SWEEPS, MOST_SWEPT / size); sweep++) {
    const isDown = sweep % 2 === 1;
    for (const row of isDown ? rows : rows.toReversed()) sortByNeighbours(row, isDown);
    for (const row of rows) swapNeighbours(row, sweep % 4 > 1);
    const crossings = sumOf(rows, crossingsUnder);
    if (crossings < least) [best, least] = [rows.map((row) => [...row]), crossings];
  }
  best.forEach(renumber);
  return best;
}

/**
 * Tells whether the rows mostly have the later of two boxes on the left.
 *
 * @param {Vertex[][]} rows @param {Vertex[]} boxes In the order of the code.
 */
function isBackToFront(rows, boxes) {
  const numbers = new Map(boxes.map((vertex, number) => [vertex, number]));
  const steps = rows.flatMap((row) => {
    const own = row.filter(({ box }) => box).map((vertex) => numbers.get(vertex));
    return own.slice(1).map((number, at) => Math.sign(number - own[at]));
  });
  return sumOf(steps, (step) => step) < 0;
}

/** @param {Vertex[][]} rows They stay as they are if more wires would cross, at an open box's ports. */
function mirror(rows) {
  const flip = () => rows.forEach((row) => renumber(row.reverse()));
  const before = sumOf(rows, crossingsUnder);
  flip();
  if (sumOf(rows, crossingsUnder) > before) flip();
}

/** @param {Vertex} vertex @param {boolean} isAbove */
function neighbourOrders(vertex, isAbove) {
  return isAbove
    ? vertex.up.map(({ from }) => orderOf(from))
    : vertex.down.map(({ to }) => orderOf(to));
}

/** @param {Vertex[]} row @param {boolean} isAbove A vertex with none on that side stays. */
function sortByNeighbours(row, isAbove) {
  const moving = row.flatMap((vertex) => {
    const orders = neighbourOrders(vertex, isAbove);
    return orders.length ? [{ vertex, mean: sumOf(orders, (order) => order) / orders.length }] : [];
  });
  const places = moving.map(({ vertex }) => vertex.position);
  moving.sort((a, b) => a.mean - b.mean).forEach(({ vertex }, at) => (row[places[at]] = vertex));
  renumber(row);
}

/** @param {Vertex[]} row @param {boolean} swapsTies That may lead out of a dead end. */
function swapNeighbours(row, swapsTies) {
  /** @param {Vertex} vertex */
  const sidesOf = (vertex) => [true, false].map((isAbove) => neighbourOrders(vertex, isAbove));
  let left = row.length > 1 && sidesOf(row[0]);
  for (let at = 1; at < row.length; at++) {
    const right = sidesOf(row[at]);
    let [now, swapped] = [0, 0];
    if (sumOf([0, 1], (side) => left[side].length * right[side].length) <= MOST_COMPARED)
      for (const side of [0, 1])
        for (const a of left[side])
          for (const b of right[side]) {
            now += Number(a > b);
            swapped += Number(a < b);
          }
    if (swapped < now || (swapsTies && now && swapped === now))
      [row[at - 1], row[at]] = [row[at], row[at - 1]];
    else left = right;
  }
  renumber(row);
}

/**
 * Two wires of the model's data that cross count for more than any others.
 *
 * @param {Vertex[]} row
 */
function crossingsUnder(row) {
  const hops = row.flatMap(({ down }) => down);
  return crossingsOf(hops) + 2 * crossingsOf(hops.filter(({ isMinor }) => !isMinor));
}

/** @param {Hop[]} hops */
function crossingsOf(hops) {
  const pairs = hops.map(({ from, to }) => [orderOf(from), orderOf(to)]);
  pairs.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  /** @type {number[]} The lower ends so far, in order. */
  const ends = [];
  return sumOf(pairs, ([, end]) => {
    const at = ends.findLastIndex((other) => other <= end) + 1;
    ends.splice(at, 0, end);
    return ends.length - 1 - at;
  });
}
