/** Lays out one open scope at a time, inside out. dagre is too slow for more at once. */

/* global dagre */

import { countOf } from "../model/folds.js";
import { badgeWidth } from "./labels.js";
import { route, separateCrossings } from "./routes.js";

/**
 * @typedef {{x: number, y: number}} Point
 *
 * @typedef {object} Placed
 * @property {import("../model/tree.js").Unit | import("../model/folds.js").Fold} unit
 * @property {number} x Of its left edge, within the scope around it.
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {Placed[]} [children] If it is open.
 * @property {{segment: object, points: Point[], isFaint: boolean}[]} [edges]
 * @property {object[]} [loops] For a fold, the segments that lead to another repeat.
 * @property {Map<string, number>} [entries] Lane -> where its links cross the top edge.
 * @property {Map<string, number>} [exits] And the bottom edge.
 */

export const HEADER = 28;
const PADDING = 14;
const FOLD_GAP = 18;
const GAP = 18;
const RANK_GAP = 26;
const MOST_LINKS = 8; // of one node. More would spread the scope wide, so they are drawn straight
const MOST_ROUTED = 160;
const MOST_REMEMBERED = 500;
const solved = new Map();

/** @param {(unit: object, isOpen: boolean) => {width: number, height: number}} measure */
export function layOut(unit, open, segments, measure) {
  const isOpen = !unit.parent || (open.has(unit.path) && unit.children.length > 0);
  if (!isOpen) return { unit, ...measure(unit, false) };
  const inner = (child) => layOut(child, open, segments, measure);
  const framed = (fold) => {
    const all = segments.get(fold) ?? [];
    const [own, loops] = [false, true].map((isLoop) => all.filter(({ step }) => !!step === isLoop));
    return { ...arrange(fold, fold.children.map(inner), own, frameOf(fold)), loops };
  };
  const children = [...new Set(unit.children.map((child) => child.fold ?? child))].map((child) =>
    child.times ? framed(child) : inner(child),
  );
  const header = unit.parent
    ? { width: measure(unit, true).width, height: HEADER, top: HEADER + PADDING / 2 }
    : { width: 0, height: 0, top: 0 };
  return arrange(unit, children, segments.get(unit) ?? [], header);
}

/** A fold of several members has a header for its badge. A single member bears the badge itself. */
function frameOf(fold) {
  if (fold.children.length === 1) return { width: 0, height: 0, top: FOLD_GAP };
  const width = badgeWidth({ badge: countOf(fold) }) + 2 * PADDING;
  return { width, height: HEADER - PADDING / 2, top: HEADER + PADDING };
}

/** Places what is in a scope or a fold, under a header. @returns {Placed} */
function arrange(unit, children, own, header) {
  const index = new Map(children.map((child, position) => [child.unit, position]));
  const ends = ({ from, to }) => [index.get(from) ?? "top", index.get(to) ?? "bottom"];
  const routed = chooseRouted(own);
  const tracks = tracksOf(routed, ends, children);
  const plan = solve(children, [...new Set(tracks.values())]);
  const width = Math.max(plan.width + 2 * PADDING, header.width);
  const [left, top] = [(width - plan.width) / 2, header.top];
  const height = top + plan.height + PADDING;
  const moved = ({ x, y }) => ({ x: x + left, y: y + top });
  children.forEach((child, position) =>
    Object.assign(child, plan.places[position], moved(plan.places[position])),
  );
  const placed = { unit, width, height, header, children, entries: new Map(), exits: new Map() };
  placed.edges = [...routed, ...own.filter((segment) => !tracks.has(segment))].map((segment) => {
    const [from, to] = ends(segment);
    const bends = tracks.has(segment) ? plan.bends.get(tracks.get(segment)).map(moved) : [];
    const points = route(placed, segment.lane, children[from], children[to], bends);
    return { segment, points, isFaint: !tracks.has(segment) };
  });
  separateCrossings(placed, (child) => children[index.get(child)]);
  return placed;
}

/**
 * Names the track of each segment, as in `top 3 0`: its ends, and its lane's number from the left
 * among those between the same two.
 */
function tracksOf(segments, ends, children) {
  const [bundles, tracks] = [new Map(), new Map()];
  for (const segment of segments) {
    const pair = ends(segment).join(" ");
    (bundles.get(pair) ?? bundles.set(pair, []).get(pair)).push(segment);
  }
  for (const [pair, bundle] of bundles) {
    const [from, to] = ends(bundle[0]).map((position) => children[position]);
    const portOf = (lane) => to?.entries?.get(lane) ?? from?.exits?.get(lane) ?? 0;
    const lanes = [...new Set(bundle.map(({ lane }) => lane))];
    lanes.sort((a, b) => portOf(a) - portOf(b));
    const share = Math.min(1, MOST_LINKS / lanes.length);
    for (const segment of bundle)
      tracks.set(segment, `${pair} ${Math.floor(share * lanes.indexOf(segment.lane))}`);
  }
  return tracks;
}

function chooseRouted(segments) {
  const [targets, sources] = [new Map(), new Map()];
  const note = (map, key, other) => (map.get(key) ?? map.set(key, new Set()).get(key)).add(other);
  for (const { from, to, source } of segments) {
    note(targets, from ?? source, to);
    note(sources, to, from ?? source);
  }
  const calm = segments.filter(
    ({ from, to, source }) =>
      targets.get(from ?? source).size <= MOST_LINKS && sources.get(to).size <= MOST_LINKS,
  );
  return calm.length > MOST_ROUTED ? calm.filter(({ from, to }) => from && to) : calm;
}

/** Opening one scope leaves the others' problems as they were, so answers are remembered. */
function solve(children, tracks) {
  const key = `${children.map(({ width, height }) => [width, height])};${tracks}`;
  if (solved.size > MOST_REMEMBERED) solved.clear();
  if (!solved.has(key)) solved.set(key, addLoose(layers(children, tracks), children));
  return solved.get(key);
}

function layers(children, tracks) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: GAP, ranksep: RANK_GAP, edgesep: 12 });
  const ends = tracks.map((track) => track.split(" "));
  const linked = new Set(ends.flatMap(([from, to]) => [from, to]));
  children.forEach(({ width, height }, position) => {
    if (linked.has(`${position}`)) graph.setNode(`${position}`, { width, height });
  });
  for (const edge of ["top", "bottom"])
    if (linked.has(edge)) graph.setNode(edge, { width: 1, height: 1 });
  // Long enough to pass whatever comes before or after, so that the way to the edge is kept free.
  const [before, after] = [0, 1].map((side) => longestChain(ends, side));
  for (const [from, to, number] of ends) {
    const minlen = 1 + (from === "top" ? before(to) : to === "bottom" ? after(from) : 0);
    graph.setEdge(from, to, { minlen }, number);
  }
  if (tracks.length) dagre.layout(graph);
  const boxes = children.map((_, position) => graph.node(`${position}`));
  // A node sits at the top of its rank, and an edge runs straight through each rank that it passes.
  const halves = new Map();
  for (const box of boxes)
    if (box) halves.set(box.y, Math.max(halves.get(box.y) ?? 0, box.height / 2));
  const through = ({ x, y }) =>
    halves.has(y) ? [-1, 1].map((side) => ({ x, y: y + side * halves.get(y) })) : { x, y };
  const bends = new Map(
    ends.map((pair) => [
      pair.join(" "),
      graph
        .edge(...pair)
        .points.slice(1, -1)
        .flatMap(through),
    ]),
  );
  sortTracks(bends);
  const corner = (box, side) => ({
    x: box.x + (side * box.width) / 2,
    y: box.y + side * halves.get(box.y),
  });
  const places = boxes.map(
    (box) => box && { ...corner(box, -1), rankHeight: 2 * halves.get(box.y) },
  );
  const farCorners = boxes.map((box) => box && corner(box, 1));
  const points = [...places, ...farCorners, ...[...bends.values()].flat()].filter(Boolean);
  const [xs, ys] = ["x", "y"].map((axis) => (points.length ? points.map((p) => p[axis]) : [0]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  for (const point of points) Object.assign(point, { x: point.x - left, y: point.y - top });
  return { places, bends, width, height };
}

/** dagre puts the tracks between two nodes in any order, and they are numbered from the left. */
function sortTracks(bends) {
  for (const first of [...bends.keys()].filter((track) => track.endsWith(" 0"))) {
    const [track, found] = [(number) => first.slice(0, -1) + number, []];
    while (bends.has(track(found.length))) found.push(bends.get(track(found.length)));
    found.sort((a, b) => a.at(-1).x - b.at(-1).x);
    found.forEach((points, number) => bends.set(track(number), points));
  }
}

/** Counts how many nodes lead to a node in a row (side 0), or follow it (side 1). */
function longestChain(ends, side) {
  const lengths = new Map();
  const length = (node) => {
    if (!lengths.has(node)) {
      lengths.set(node, 0); // ends a cycle
      const next = ends.filter((pair) => pair[1 - side] === node && !isNaN(pair[side]));
      lengths.set(node, Math.max(0, ...next.map((pair) => 1 + length(pair[side]))));
    }
    return lengths.get(node);
  };
  return length;
}

/** Nodes with no routed link go in rows underneath, rather than all in one rank. */
function addLoose(plan, children) {
  const loose = [...children.keys()].filter((position) => !plan.places[position]);
  const area = loose.reduce(
    (sum, i) => sum + (children[i].width + GAP) * (children[i].height + GAP),
    0,
  );
  const room = Math.max(plan.width, Math.sqrt(area * 2));
  let [x, y] = [0, plan.height && plan.height + RANK_GAP];
  for (const position of loose) {
    const { width, height } = children[position];
    if (x && x + width > room) [x, y] = [0, plan.height + GAP];
    plan.places[position] = { x, y };
    plan.width = Math.max(plan.width, x + width);
    plan.height = Math.max(plan.height, y + height);
    x += width + GAP;
  }
  return plan;
}
