/** Gives each box of a scope its row, so that every wire that can runs downwards. */

import { entryOf, listAt, sumOf } from "../model/collections.js";
import { BOX_GAP } from "./columns.js";
import { returningEdges } from "./cycles.js";
import { FAN } from "./segments.js";
import { leastCostValues } from "./simplex.js";
import { bundleWires } from "./wires.js";

/**
 * @import { Arc } from "./simplex.js"
 * @import { Wiring } from "./wires.js"
 */

/** @typedef {{nodes: number[], width: number, area: number}} Branch Boxes that are wrapped as one. */

const HUB = 9; // neighbours
const TALL = 4; // times the height of another box
const WIDEST_ROW = 1200;

/**
 * Sets the rows of the boxes and the ports, marks the returning wires and bundles the wires.
 *
 * @param {Wiring} wiring @returns {number} The row of the bottom edge.
 */
export function assignRows({ boxes, wires, exits }) {
  const numbers = new Map(boxes.map((vertex, number) => [vertex, number]));
  const all = wires.map((wire) => {
    const [from, to] = [wire.from, wire.to].map(({ vertex }) => numbers.get(vertex));
    return { wire, from, to, weight: wire.isMinor ? 1 : wires.length };
  });
  const inner = all.filter(
    ({ wire }) => wire.from.vertex.box && wire.to.vertex.box && !wire.isLoop,
  );
  const entered = all.filter(({ from, wire }) => from === undefined && !wire.isMinor);
  const starts = entered.map(({ to }) => to).sort((a, b) => a - b);
  for (const { wire } of returningEdges(boxes.length, inner, starts)) wire.isReturning = true;
  bundleWires(wires);
  // A bundle takes the room of one wire, however many it holds.
  const arcs = inner.map(({ wire, from, to }) => ({
    ...(wire.isReturning ? { from: to, to: from } : { from, to }),
    length: 1,
    weight: Math.ceil((wire.isMinor ? 12 : 48) / wire.bundle.size),
  }));
  let ranks = leastCostValues(boxes.length, arcs);
  const wired = new Set(all.flatMap(({ from, to }) => [from, to]));
  const alone = all.filter(
    ({ wire }) => wire.bundle.size === 1 && !wire.isMinor && !wire.to.isFree,
  );
  const stacks = stacksOf(boxes, arcs, ranks, wired, new Set(alone.map(({ from }) => from)));
  if (stacks.length) {
    let count = boxes.length;
    for (const stack of stacks)
      for (let at = 1; at < stack.length; at++, count++) {
        for (const from of stack[at - 1]) arcs.push({ from, to: count, length: 0, weight: 1 });
        for (const to of stack[at]) arcs.push({ from: count, to, length: 1, weight: 1 });
      }
    ranks = leastCostValues(count, arcs).slice(0, boxes.length);
  }
  lowerSources(boxes, all, ranks);
  const used = [...new Set(ranks)].sort((a, b) => a - b);
  const rows = new Map(used.map((rank, at) => [rank, at + 1]));
  boxes.forEach((vertex, number) => (vertex.row = rows.get(ranks[number])));
  for (const { vertex } of exits.values()) vertex.row = used.length + 1;
  return used.length + 1;
}

/**
 * A source such as the labels would widen the row of a tall box, so it gets a row under that.
 *
 * @param {Wiring["boxes"]} boxes @param {{from?: number, to?: number}[]} wires @param {number[]} ranks
 */
function lowerSources(boxes, wires, ranks) {
  /** @type {number[]} */
  const heights = [];
  boxes.forEach(
    ({ box }, node) => (heights[ranks[node]] = Math.max(heights[ranks[node]] ?? 0, box.height)),
  );
  const sources = new Set(wires.map(({ from }) => from).filter((from) => from !== undefined));
  for (const { to } of wires) sources.delete(to);
  for (const node of sources)
    if (heights[ranks[node]] > TALL * boxes[node].box.height) ranks[node] += 0.5;
}

/**
 * Lists groups of boxes that go one under another though no wire says so. The branches of a fan that
 * is too wide are wrapped like words, and the boxes with no wire go under all the rest.
 *
 * @param {Wiring["boxes"]} boxes @param {Arc[]} arcs @param {number[]} ranks @param {Set<number>} wired
 * @param {Set<number>} late Those that feed a port of their own, and so go in a fan's last line.
 * @returns {number[][][]}
 */
function stacksOf(boxes, arcs, ranks, wired, late) {
  /** @param {number[]} nodes @returns {Branch} */
  const branchOf = (nodes) => {
    /** @type {Map<number, number>} */
    const widths = new Map();
    let [width, area] = [0, 0];
    for (const node of nodes) {
      const { box } = boxes[node];
      widths.set(ranks[node], (widths.get(ranks[node]) ?? 0) + box.width + BOX_GAP);
      width = Math.max(width, widths.get(ranks[node]));
      area += (box.width + BOX_GAP) * (box.height + BOX_GAP);
    }
    return { nodes, width, area };
  };
  const linked = [...boxes.keys()].filter((node) => wired.has(node));
  /** @param {number[]} nodes */
  const lateness = (nodes) => Number(nodes.some((node) => late.has(node)));
  const stacks = fansOf(linked, arcs, ranks)
    .filter((fan) => fan.length >= FAN)
    .map((fan) => wrapped(fan.sort((a, b) => lateness(a) - lateness(b)).map(branchOf), WIDEST_ROW));
  const loose = [...boxes.keys()].filter((node) => !wired.has(node));
  const room = Math.min(WIDEST_ROW, branchOf(linked).width);
  const under = wrapped(
    loose.map((node) => branchOf([node])),
    room,
  );
  return [...stacks, [linked, ...under].filter(({ length }) => length)].filter((s) => s.length > 1);
}

/**
 * Without the hubs, the boxes fall into branches. Those between the same hubs make a fan.
 *
 * @param {number[]} nodes @param {Arc[]} arcs @param {number[]} ranks @returns {number[][][]}
 */
function fansOf(nodes, arcs, ranks) {
  /** @type {[Map<number, Set<number>>, Map<string, number[][]>, Set<number>]} */
  const [neighbours, fans, seen] = [new Map(), new Map(), new Set()];
  /** @param {number} node */
  const near = (node) => entryOf(neighbours, node, () => new Set());
  for (const { from, to } of arcs) {
    near(from).add(to);
    near(to).add(from);
  }
  for (const start of nodes) {
    if (seen.has(start) || near(start).size >= HUB) continue;
    const [branch, hubs] = [new Set([start]), new Set()];
    for (const node of branch) {
      seen.add(node);
      for (const other of near(node)) (near(other).size >= HUB ? hubs : branch).add(other);
    }
    const own = [...branch].map((node) => ranks[node]).sort((a, b) => a - b);
    // A branch that both feeds a hub and is fed by it cannot go under another that does.
    if ([...hubs].some((hub) => own[0] <= ranks[hub] && ranks[hub] <= own.at(-1))) continue;
    const sides = [...hubs].map((hub) => `${hub} ${ranks[hub] < own[0]}`);
    listAt(fans, `${sides.sort()}`).push([...branch]);
  }
  return [...fans.values()];
}

/**
 * Breaks branches into lines of about equal width. A great many get more room than is given.
 *
 * @param {Branch[]} branches @param {number} room @returns {number[][]}
 */
function wrapped(branches, room) {
  const total = sumOf(branches, ({ width }) => width);
  const most = Math.max(room, Math.sqrt(2 * sumOf(branches, ({ area }) => area)));
  const each = total / Math.ceil(total / most);
  /** @type {Map<number, number[]>} */
  const lines = new Map();
  let before = 0;
  for (const { nodes, width } of branches) {
    const line = listAt(lines, Math.floor((before + width / 2) / each));
    for (const node of nodes) line.push(node);
    before += width;
  }
  return [...lines.values()];
}
