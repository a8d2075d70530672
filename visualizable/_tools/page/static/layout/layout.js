/** Lays out one open scope at a time, inside out. dagre is too slow for more at once. */

import { entryOf, listAt, sumOf } from "../model/collections.js";
import { countOf, isFold } from "../model/folds.js";
import { badgeWidth } from "./labels.js";
import { route, separateCrossings } from "./routes.js";

/**
 * @import { Fold } from "../model/folds.js"
 * @import { Graph } from "../model/graph.js"
 * @import { Unit } from "../model/tree.js"
 * @import { Piece, Segment } from "./segments.js"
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
 * @property {number} [rankHeight] Of the tallest in its row.
 * @property {Placed[]} [children] If it is open.
 * @property {Header} [header]
 * @property {{segment: Segment, points: Point[], isFaint: boolean}[]} [edges]
 * @property {Segment[]} [loops] For a fold, the segments that lead to another repeat.
 * @property {Map<string, number>} [entries] Lane -> where its links cross the top edge.
 * @property {Map<string, number>} [exits] And the bottom edge.
 *
 * @typedef {Size & {places: (Point | undefined)[], bends: Map<string, Point[]>}} Plan
 *
 * @typedef {object} DagreGraph What is used of dagre's graph.
 * @property {(options: object) => void} setGraph
 * @property {(name: string, size: Size) => void} setNode
 * @property {(from: string, to: string, options: object, name: string) => void} setEdge
 * @property {(name: string) => Rectangle | undefined} node Its point is its middle.
 * @property {(...ends: string[]) => {points: Point[]}} edge
 *
 * @typedef {object} Dagre
 * @property {{Graph: new (options: object) => DagreGraph}} graphlib
 * @property {(graph: DagreGraph) => void} layout
 */

export const HEADER = 28;
const PADDING = 14;
const FOLD_GAP = 18;
const GAP = 18;
const RANK_GAP = 26;
const MOST_LINKS = 8; // of one node. More would spread the scope wide, so they are drawn straight
const MOST_ROUTED = 160;
const MOST_REMEMBERED = 500;
/** @type {Map<string, Plan>} */
const solved = new Map();

/**
 * @param {Unit} unit @param {Set<string>} open @param {Map<Piece, Segment[]>} segments
 * @param {(unit: Unit, isOpen: boolean) => Size} measure @returns {Placed}
 */
export function layOut(unit, open, segments, measure) {
  const isOpen = !unit.parent || (open.has(unit.path) && unit.children.length > 0);
  if (!isOpen) return { unit, x: 0, y: 0, ...measure(unit, false) };
  /** @param {Unit} child */
  const inner = (child) => layOut(child, open, segments, measure);
  /** @param {Fold} fold */
  const framed = (fold) => {
    const all = segments.get(fold) ?? [];
    const [own, loops] = [false, true].map((isLoop) => all.filter(({ step }) => !!step === isLoop));
    return { ...arrange(fold, fold.children.map(inner), own, frameOf(fold)), loops };
  };
  const children = [...new Set(unit.children.map((child) => child.fold ?? child))].map((child) =>
    isFold(child) ? framed(child) : inner(child),
  );
  const header = unit.parent
    ? { width: measure(unit, true).width, height: HEADER, top: HEADER + PADDING / 2 }
    : { width: 0, height: 0, top: 0 };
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
  const index = new Map(children.map((child, position) => [child.unit, position]));
  /** @param {Piece | null} piece */
  const placeOf = (piece) => children[index.get(piece)];
  /** @param {Segment} segment */
  const pairOf = ({ from, to }) => `${index.get(from) ?? "top"} ${index.get(to) ?? "bottom"}`;
  const routed = chooseRouted(own);
  const tracks = tracksOf(routed, pairOf, placeOf);
  const plan = solve(children, [...new Set(tracks.values())]);
  const width = Math.max(plan.width + 2 * PADDING, header.width);
  const [left, top] = [(width - plan.width) / 2, header.top];
  const height = top + plan.height + PADDING;
  /** @param {Point} point */
  const moved = ({ x, y }) => ({ x: x + left, y: y + top });
  children.forEach((child, position) =>
    Object.assign(child, plan.places[position], moved(plan.places[position])),
  );
  const ports = { entries: new Map(), exits: new Map() };
  /** @type {Placed} */
  const placed = { unit, x: 0, y: 0, width, height, header, children, ...ports };
  placed.edges = [...routed, ...own.filter((segment) => !tracks.has(segment))].map((segment) => {
    const bends = tracks.has(segment) ? plan.bends.get(tracks.get(segment)).map(moved) : [];
    const points = route(placed, segment.lane, placeOf(segment.from), placeOf(segment.to), bends);
    return { segment, points, isFaint: !tracks.has(segment) };
  });
  separateCrossings(placed, placeOf);
  return placed;
}

/**
 * Names the track of each segment, as in `top 3 0`: its ends, and its lane's number from the left
 * among those between the same two.
 *
 * @param {Segment[]} segments @param {(segment: Segment) => string} pairOf
 * @param {(piece: Piece | null) => Placed} placeOf
 */
function tracksOf(segments, pairOf, placeOf) {
  /** @type {[Map<string, Segment[]>, Map<Segment, string>]} */
  const [bundles, tracks] = [new Map(), new Map()];
  for (const segment of segments) listAt(bundles, pairOf(segment)).push(segment);
  for (const [pair, bundle] of bundles) {
    const [from, to] = [bundle[0].from, bundle[0].to].map(placeOf);
    /** @param {string} lane */
    const portOf = (lane) => to?.entries?.get(lane) ?? from?.exits?.get(lane) ?? 0;
    const lanes = [...new Set(bundle.map(({ lane }) => lane))];
    lanes.sort((a, b) => portOf(a) - portOf(b));
    const share = Math.min(1, MOST_LINKS / lanes.length);
    for (const segment of bundle)
      tracks.set(segment, `${pair} ${Math.floor(share * lanes.indexOf(segment.lane))}`);
  }
  return tracks;
}

/** @param {Segment[]} segments */
function chooseRouted(segments) {
  /** @type {Map<Piece | null, Set<Piece | null>>[]} */
  const [targets, sources] = [new Map(), new Map()];
  for (const { from, to, source } of segments) {
    entryOf(targets, from ?? source, () => new Set()).add(to);
    entryOf(sources, to, () => new Set()).add(from ?? source);
  }
  const calm = segments.filter(
    ({ from, to, source }) =>
      targets.get(from ?? source).size <= MOST_LINKS && sources.get(to).size <= MOST_LINKS,
  );
  return calm.length > MOST_ROUTED ? calm.filter(({ from, to }) => from && to) : calm;
}

/**
 * Opening one scope leaves the others' problems as they were, so answers are remembered.
 *
 * @param {Placed[]} children @param {string[]} tracks
 */
function solve(children, tracks) {
  const key = `${children.map(({ width, height }) => [width, height])};${tracks}`;
  if (solved.size > MOST_REMEMBERED) solved.clear();
  return entryOf(solved, key, () => addLoose(layers(children, tracks), children));
}

/** @param {Placed[]} children @param {string[]} tracks @returns {Plan} */
function layers(children, tracks) {
  const { dagre } = /** @type {Window & {dagre?: Dagre}} */ (window);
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
  /** @type {Map<number, number>} */
  const halves = new Map();
  for (const box of boxes)
    if (box) halves.set(box.y, Math.max(halves.get(box.y) ?? 0, box.height / 2));
  /** @param {Point} point */
  const through = ({ x, y }) =>
    halves.has(y) ? [-1, 1].map((side) => ({ x, y: y + side * halves.get(y) })) : { x, y };
  /** @param {string[]} pair */
  const between = (pair) => graph.edge(...pair).points.slice(1, -1);
  const bends = new Map(ends.map((pair) => [pair.join(" "), between(pair).flatMap(through)]));
  sortTracks(bends);
  /** @param {Rectangle} box @param {number} side */
  const corner = (box, side) => ({
    x: box.x + (side * box.width) / 2,
    y: box.y + side * halves.get(box.y),
  });
  const places = boxes.map(
    (box) => box && { ...corner(box, -1), rankHeight: 2 * halves.get(box.y) },
  );
  const farCorners = boxes.map((box) => box && corner(box, 1));
  const points = [...places, ...farCorners, ...[...bends.values()].flat()].filter(Boolean);
  const [xs, ys] = points.length ? [points.map((p) => p.x), points.map((p) => p.y)] : [[0], [0]];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  for (const point of points) Object.assign(point, { x: point.x - left, y: point.y - top });
  return { places, bends, width, height };
}

/**
 * dagre puts the tracks between two nodes in any order, and they are numbered from the left.
 *
 * @param {Plan["bends"]} bends
 */
function sortTracks(bends) {
  for (const first of [...bends.keys()].filter((track) => track.endsWith(" 0"))) {
    /** @param {number} number */
    const track = (number) => first.slice(0, -1) + number;
    /** @type {Point[][]} */
    const found = [];
    while (bends.has(track(found.length))) found.push(bends.get(track(found.length)));
    found.sort((a, b) => a.at(-1).x - b.at(-1).x);
    found.forEach((points, number) => bends.set(track(number), points));
  }
}

/**
 * Counts how many nodes lead to a node in a row (side 0), or follow it (side 1).
 *
 * @param {string[][]} ends @param {number} side
 */
function longestChain(ends, side) {
  /** @type {Map<string, number>} */
  const lengths = new Map();
  /** @param {string} node @returns {number} */
  const length = (node) => {
    if (!lengths.has(node)) {
      lengths.set(node, 0); // ends a cycle
      const next = ends.filter((pair) => pair[1 - side] === node && !isNaN(Number(pair[side])));
      lengths.set(node, Math.max(0, ...next.map((pair) => 1 + length(pair[side]))));
    }
    return lengths.get(node);
  };
  return length;
}

/**
 * Nodes with no routed link go in rows underneath, rather than all in one rank.
 *
 * @param {Plan} plan @param {Placed[]} children
 */
function addLoose(plan, children) {
  const loose = [...children.keys()].filter((position) => !plan.places[position]);
  const area = sumOf(loose, (i) => (children[i].width + GAP) * (children[i].height + GAP));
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
