/** Chooses the edges that must run upwards, where boxes depend on each other both ways. */

import { sumOf } from "../model/collections.js";

/** @typedef {{from: number, to: number, weight: number}} Dependency */

const MOST_SIFTS = 4;

/**
 * Returns light edges without which there is no cycle. Each of them would close one.
 *
 * @template {Dependency} T
 * @param {number} count @param {T[]} edges @param {number[]} entered Nodes that are fed from outside.
 * @returns {Set<T>}
 */
export function returningEdges(count, edges, entered = []) {
  const nodes = [...Array(count).keys()];
  const [ins, outs] = [0, 1].map(() => nodes.map(() => /** @type {T[]} */ ([])));
  for (const edge of edges) {
    outs[edge.from].push(edge);
    ins[edge.to].push(edge);
  }
  const sources = nodes.filter((node) => !ins[node].length);
  const order = finishingOrder([...entered, ...sources, ...nodes], outs).reverse();
  /** @type {number[]} */
  const places = Array(count);
  order.forEach((node, place) => (places[node] = place));
  /** @param {T} edge */
  const isBack = ({ from, to }) => places[from] > places[to];
  if (!edges.some(isBack)) return new Set();
  for (let round = 0; round < MOST_SIFTS; round++)
    if (!order.filter((node) => sift(node, places, ins[node], outs[node])).length) break;
  const returning = new Set(edges.filter(isBack).sort((a, b) => b.weight - a.weight));
  for (const edge of returning) {
    const reached = new Set([edge.to]);
    for (const node of reached) {
      if (reached.has(edge.from)) break;
      for (const next of outs[node]) if (!returning.has(next)) reached.add(next.to);
    }
    if (!reached.has(edge.from)) returning.delete(edge);
  }
  return returning;
}

/**
 * Lists the nodes as a depth-first search leaves them.
 *
 * @param {number[]} starts @param {Dependency[][]} outs
 */
function finishingOrder(starts, outs) {
  /** @type {[Set<number>, number[]]} */
  const [seen, finished] = [new Set(), []];
  const stack = starts.toReversed().map((node) => ({ node, isLeft: false }));
  while (stack.length) {
    const { node, isLeft } = stack.pop();
    if (isLeft) finished.push(node);
    if (seen.has(node)) continue;
    seen.add(node);
    stack.push({ node, isLeft: true });
    for (const { to } of outs[node].toReversed()) stack.push({ node: to, isLeft: false });
  }
  return finished;
}

/**
 * Moves a node to the place where the least weight runs back, and tells whether that helped.
 *
 * @param {number} node @param {number[]} places @param {Dependency[]} ins @param {Dependency[]} outs
 */
function sift(node, places, ins, outs) {
  const now =
    sumOf(ins, ({ from, weight }) => (places[from] > places[node] ? weight : 0)) +
    sumOf(outs, ({ to, weight }) => (places[to] < places[node] ? weight : 0));
  if (!now) return false;
  const passed = [
    ...ins.map(({ from, weight }) => ({ place: places[from], change: -weight })),
    ...outs.map(({ to, weight }) => ({ place: places[to], change: weight })),
  ].sort((a, b) => a.place - b.place);
  let cost = sumOf(ins, ({ weight }) => weight);
  let [least, best] = [cost, passed[0].place - 0.5];
  passed.forEach(({ place, change }, at) => {
    cost += change;
    if (cost < least && passed[at + 1]?.place !== place) [least, best] = [cost, place + 0.5];
  });
  if (least >= now) return false;
  places[node] = best;
  const order = [...places.keys()].sort((a, b) => places[a] - places[b]);
  order.forEach((other, place) => (places[other] = place));
  return true;
}
