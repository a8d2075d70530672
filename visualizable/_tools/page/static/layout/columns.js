/** Places the vertices of ordered rows from left to right, and the pins along their boxes. */

import { listAt, sumOf } from "../model/collections.js";
import { leastCostValues } from "./simplex.js";

/**
 * @import { Grid } from "./rows.js"
 * @import { Arc } from "./simplex.js"
 * @import { Hop, Pin, Vertex } from "./wires.js"
 */

/** @typedef {{from: number, to: number, apart: number, weight: number}} Pull */

export const BOX_GAP = 18;
export const NOTE_GAP = 6;
const LANE_GAP = 12;
export const COMB = 4; // So many hops of one pin run along one level line.
const NARROWNESS = 7; // What a scope's width costs, beside the weights of hops that are not straight.
const FINE = 24; // parts of a weight, which the teeth of a comb share
const CORNER = 14; // No wire meets a box nearer to its corner.

/** @param {Pin} pin */
export function xOf({ vertex, offset }) {
  return vertex.x + offset;
}

/** @param {Grid} grid */
export function assignColumns({ rows, hops }) {
  const { blocks, count: blockCount } = straightBlocks(rows);
  /** @type {Map<Vertex, number>} */
  const noted = new Map();
  for (const { to } of hops)
    if (to.note)
      noted.set(to.vertex, Math.max(noted.get(to.vertex) ?? 0, to.note.width + NOTE_GAP));
  /** @param {Vertex} vertex @param {number} side @returns {number} Its end, within its block. */
  const endOf = (vertex, side) =>
    vertex.x + side * Math.max((vertex.box?.width ?? 0) / 2, (side > 0 && noted.get(vertex)) || 0);
  const [leftWall, rightWall, count] = [blockCount, blockCount + 1, blockCount + 2];
  /** @type {Map<number, Arc>} */
  const spacings = new Map();
  /** @param {number} from @param {number} to @param {number} least */
  const space = (from, to, least, weight = 0) => {
    const length = Math.max(least, spacings.get(from * count + to)?.length ?? least);
    spacings.set(from * count + to, { from, to, length, weight });
  };
  space(leftWall, rightWall, 0, FINE * NARROWNESS);
  for (const row of rows.filter(({ length }) => length)) {
    space(leftWall, blocks.get(row[0]), -endOf(row[0], -1));
    space(blocks.get(row.at(-1)), rightWall, endOf(row.at(-1), 1));
    row.slice(1).forEach((right, at) => {
      const [left, gap] = [row[at], row[at].box && right.box ? BOX_GAP : LANE_GAP];
      space(blocks.get(left), blocks.get(right), endOf(left, 1) + gap - endOf(right, -1));
    });
  }
  const { leaving, arriving } = hopsByPin(hops);
  /** @param {Hop} hop */
  const teethOf = ({ from, to }) => Math.max(leaving.get(from).length, arriving.get(to).length);
  /** @type {Map<string, Pull>} */
  const pulls = new Map();
  for (const hop of hops) {
    const [from, to] = [blocks.get(hop.from.vertex), blocks.get(hop.to.vertex)];
    const apart = xOf(hop.from) - xOf(hop.to);
    const key = `${from} ${to} ${apart}`;
    const weight = Math.ceil(strengthOf(hop, teethOf(hop))) + (pulls.get(key)?.weight ?? 0);
    if (from !== to) pulls.set(key, { from, to, apart, weight });
  }
  // A node left of both ends of a pull, and as near as can be, makes their distance a cost.
  const arcs = [...pulls.values()].flatMap(({ from, to, apart, weight }, at) => [
    { from: count + at, to: from, length: Math.max(0, -apart), weight },
    { from: count + at, to, length: Math.max(0, apart), weight },
  ]);
  const xs = leastCostValues(count + pulls.size, arcs.concat([...spacings.values()]));
  centreBlocks(xs, [...pulls.values()], [...spacings.values()]);
  for (const [vertex, block] of blocks) vertex.x += xs[block];
  placePins(leaving, true, teethOf);
  placePins(arriving, false, teethOf);
}

/**
 * The main way through a model is kept straight before a comb's teeth and a source that joins it.
 *
 * @param {Hop} hop @param {number} teeth
 */
function strengthOf(hop, teeth) {
  const [upper, lower] = [hop.from.vertex, hop.to.vertex];
  const isJoining = upper.box && !upper.up.length && lower.up.length > 1;
  if (teeth >= COMB && !isOfChain(hop)) return (2 * FINE * hop.weight) / teeth;
  if (isJoining || drifts(hop)) return FINE * Math.min(hop.weight, isJoining ? 2 : 3);
  const isOnlyWay =
    upper.box && upper.down.every((other) => (other === hop) !== Boolean(other.isMinor));
  return FINE * Math.max(hop.weight, isOnlyWay ? NARROWNESS + 1 : 0);
}

/**
 * Open boxes that are entered off their middle would make a staircase, were the hops all straight.
 *
 * @param {Hop} hop
 */
function drifts({ from, to }) {
  const isInner =
    from.vertex.up.length && to.vertex.down.length && from.vertex.box && to.vertex.box;
  return Boolean(isInner) && Math.abs(from.offset - to.offset) > 2 * LANE_GAP;
}

/**
 * Tells whether a hop is the only one between two boxes, at both of them.
 *
 * @param {Hop} hop
 */
function isOfChain(hop) {
  /** @param {Hop} other */
  const isDirect = ({ from, to, isMinor }) => from.vertex.box && to.vertex.box && !isMinor;
  const sides = [hop.from.vertex.down, hop.to.vertex.up];
  return (
    isDirect(hop) && !sides.some((hops) => hops.some((other) => other !== hop && isDirect(other)))
  );
}

/** @param {Hop[]} hops */
function hopsByPin(hops) {
  /** @type {Map<Pin, Hop[]>[]} */
  const [leaving, arriving] = [new Map(), new Map()];
  for (const hop of hops) {
    listAt(leaving, hop.from).push(hop);
    listAt(arriving, hop.to).push(hop);
  }
  return { leaving, arriving };
}

/**
 * Joins into blocks what must lie in one line: a bundle's trunk, and a chain with no branch. Each
 * vertex gets its place within its block. No two blocks cross, so all can be straight.
 *
 * @param {Vertex[][]} rows
 */
function straightBlocks(rows) {
  /** @type {Map<Vertex, number>} */
  const blocks = new Map();
  let count = 0;
  /** @param {Hop} hop */
  const isStraight = (hop) => {
    const [upper, lower] = [hop.from.vertex, hop.to.vertex];
    /** @param {Hop[]} hops @param {"from" | "to"} end */
    const points = (hops, end) => hops.filter((hop) => !hop[end].vertex.box).length;
    if (!blocks.has(upper) || drifts(hop)) return false; // The apex of a turn is in no row.
    if (upper.down.length === 1 && lower.up.length === 1) return true;
    return (
      !upper.box && !lower.box && points(upper.down, "to") === 1 && points(lower.up, "from") === 1
    );
  };
  for (const row of rows) {
    let taken = -1;
    for (const vertex of row) {
      const hop = vertex.up.find((hop) => hop.from.vertex.position > taken && isStraight(hop));
      blocks.set(vertex, hop ? blocks.get(hop.from.vertex) : count++);
      if (hop) [vertex.x, taken] = [xOf(hop.from) - hop.to.offset, hop.from.vertex.position];
    }
  }
  return { blocks, count };
}

/**
 * Where a block costs the same anywhere between two neighbours, it goes midway.
 *
 * @param {number[]} xs @param {Pull[]} pulls @param {Arc[]} spacings
 */
function centreBlocks(xs, pulls, spacings) {
  /** @type {[Map<number, Pull[]>, Map<number, Arc[]>]} */
  const [pullsAt, spacingsAt] = [new Map(), new Map()];
  for (const pull of pulls) for (const end of [pull.from, pull.to]) listAt(pullsAt, end).push(pull);
  for (const arc of spacings)
    for (const end of [arc.from, arc.to]) listAt(spacingsAt, end).push(arc);
  for (const [block, own] of pullsAt) {
    const wishes = own
      .map(({ from, to, apart, weight }) => ({
        x: from === block ? xs[to] - apart : xs[from] + apart,
        weight,
      }))
      .sort((a, b) => a.x - b.x);
    let rest = sumOf(wishes, ({ weight }) => weight) / 2;
    const median = wishes.findIndex(({ weight }) => (rest -= weight) <= 0);
    if (rest) continue;
    let [least, most] = [-Infinity, Infinity];
    for (const { from, to, length } of listAt(spacingsAt, block))
      if (to === block) least = Math.max(least, xs[from] + length);
      else most = Math.min(most, xs[to] - length);
    const middle = (wishes[median].x + wishes[median + 1].x) / 2;
    if (least <= middle && middle <= most) xs[block] = middle;
  }
}

/**
 * Moves each free pin towards its wire's other end, and then apart from those beside it.
 *
 * @param {Map<Pin, Hop[]>} hopsAt @param {boolean} isExit @param {(hop: Hop) => number} teethOf
 */
function placePins(hopsAt, isExit, teethOf) {
  /** @type {Map<Vertex, Pin[]>} */
  const pinsAt = new Map();
  for (const pin of hopsAt.keys()) if (pin.vertex.box) listAt(pinsAt, pin.vertex).push(pin);
  for (const [vertex, pins] of pinsAt) {
    const free = pins.filter(({ isFree }) => isFree);
    const reach = Math.max(vertex.box.width / 2 - CORNER, 0);
    for (const pin of free) {
      const hops = hopsAt.get(pin);
      const others = hops.map(({ from, to }) => (isExit ? to : from));
      const toward = sumOf(others, xOf) / others.length - vertex.x;
      // Two free ends meet halfway. A fan keeps to the middle, and yields only to what shares the edge.
      if (hops.length === 1 && teethOf(hops[0]) < COMB)
        pin.offset = isExit && others[0].isFree ? toward / 2 : toward;
      else pin.offset = free.length > 1 ? toward / 1e6 : 0;
    }
    spreadPins(free, reach);
    for (const pin of free.length < pins.length ? free : []) {
      /** @param {Pin} other */
      const isNear = (other) => other !== pin && Math.abs(other.offset - pin.offset) < LANE_GAP;
      const step =
        pin.offset * (Math.abs(pin.offset) < reach / 2 ? 1 : -1) < 0 ? -LANE_GAP : LANE_GAP;
      while (pins.some(isNear) && Math.abs(pin.offset + step) <= reach) pin.offset += step;
    }
  }
}

/**
 * Gives each pin room on its right, for its note too, or a share of that where the box is narrow.
 *
 * @param {Pin[]} pins @param {number} reach How far from the middle a pin may be.
 */
function spreadPins(pins, reach) {
  pins.sort((a, b) => a.offset - b.offset);
  // The first one's note can go on its left.
  let rooms = pins.slice(0, -1).map(({ note }, at) => LANE_GAP + (at && note ? note.width : 0));
  if (sumOf(rooms, (room) => room) > 2 * reach)
    rooms = rooms.map(() => Math.min(LANE_GAP, (2 * reach) / rooms.length));
  pins.forEach((pin, at) => {
    pin.offset = Math.max(pin.offset, at ? pins[at - 1].offset + rooms[at - 1] : -reach);
  });
  for (let at = pins.length - 1; at >= 0; at--)
    pins[at].offset = Math.min(
      pins[at].offset,
      pins[at + 1] ? pins[at + 1].offset - rooms[at] : reach,
    );
}
