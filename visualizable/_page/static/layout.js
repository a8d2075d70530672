/** Lays out one open scope at a time, inside out. dagre is too slow for more at once. */

/* global dagre */

/**
 * @typedef {{x: number, y: number}} Point
 *
 * @typedef {object} Placed
 * @property {import("./tree.js").Unit} unit
 * @property {number} x Of its left edge, within the scope around it.
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {Placed[]} [children] If it is open.
 * @property {{segment: object, points: Point[], isFaint: boolean}[]} [edges]
 * @property {Map<object, number>} [entries] Source -> where its links cross the top edge.
 * @property {Map<object, number>} [exits] And the bottom edge.
 */

export const HEADER = 28;
const PADDING = 14;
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
  const children = unit.children.map((child) => layOut(child, open, segments, measure));
  const own = segments.get(unit) ?? [];
  const index = new Map(unit.children.map((child, position) => [child, position]));
  const ends = ({ from, to }) => [index.get(from) ?? "top", index.get(to) ?? "bottom"];
  const routed = chooseRouted(own);
  const pairs = [...new Set(routed.map((segment) => ends(segment).join(" ")))];
  const plan = solve(children, pairs);
  const width = Math.max(plan.width + 2 * PADDING, unit.parent ? measure(unit, true).width : 0);
  const [left, top] = [(width - plan.width) / 2, unit.parent ? HEADER + PADDING / 2 : 0];
  const height = top + plan.height + PADDING;
  const moved = ({ x, y }) => ({ x: x + left, y: y + top });
  children.forEach((child, position) =>
    Object.assign(child, plan.places[position], moved(plan.places[position])),
  );
  const placed = { unit, width, height, children, entries: new Map(), exits: new Map() };
  const isRouted = new Set(routed);
  placed.edges = [...routed, ...own.filter((segment) => !isRouted.has(segment))].map((segment) => {
    const [from, to] = ends(segment);
    const bends = isRouted.has(segment) ? plan.bends.get(`${from} ${to}`).map(moved) : [];
    const points = route(placed, segment.source, children[from], children[to], bends);
    return { segment, points, isFaint: !isRouted.has(segment) };
  });
  return placed;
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
function solve(children, pairs) {
  const key = `${children.map(({ width, height }) => [width, height])};${pairs}`;
  if (solved.size > MOST_REMEMBERED) solved.clear();
  if (!solved.has(key)) solved.set(key, addLoose(layers(children, pairs), children));
  return solved.get(key);
}

function layers(children, pairs) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ nodesep: GAP, ranksep: RANK_GAP, edgesep: 12 });
  const ends = pairs.map((pair) => pair.split(" "));
  const linked = new Set(ends.flat());
  children.forEach(({ width, height }, position) => {
    if (linked.has(`${position}`)) graph.setNode(`${position}`, { width, height });
  });
  for (const edge of ["top", "bottom"])
    if (linked.has(edge)) graph.setNode(edge, { width: 1, height: 1 });
  // Long enough to pass whatever comes before or after, so that the way to the edge is kept free.
  const [before, after] = [0, 1].map((side) => longestChain(ends, side));
  for (const [from, to] of ends) {
    graph.setEdge(from, to, {
      minlen: 1 + (from === "top" ? before(to) : to === "bottom" ? after(from) : 0),
    });
  }
  if (pairs.length) dagre.layout(graph);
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

/** A link runs from a child's bottom to a child's top, or from or to the scope's own edge. */
function route(scope, source, from, to, bends) {
  const middle = (child) => child.x + child.width / 2;
  const onEdge = (child, ports, toward) => {
    if (ports?.has(source)) return child.x + ports.get(source);
    const reach = Math.max(child.width / 2 - 16, 0);
    return middle(child) + Math.max(-reach, Math.min(reach, (toward - middle(child)) * 0.6));
  };
  const crossing = (ports, x) => ports.get(source) ?? ports.set(source, x).get(source);
  if (from && to && to.y + to.height <= from.y) {
    const [leaves, arrives] = [bends[0]?.x ?? middle(to), bends.at(-1)?.x ?? middle(from)];
    const ends = [onEdge(from, null, leaves), onEdge(to, null, arrives)];
    return [{ x: ends[0], y: from.y }, ...bends, { x: ends[1], y: to.y + to.height }];
  }
  const start = from && {
    x: onEdge(from, from.exits, bends[0]?.x ?? middle(to ?? from)),
    y: from.y + from.height,
  };
  const end = to && { x: onEdge(to, to.entries, bends.at(-1)?.x ?? middle(from ?? to)), y: to.y };
  const between = bends.length > 1 ? bends : [];
  if (!from) {
    const x = crossing(scope.entries, (between[0] ?? end).x);
    return [{ x, y: 0 }, { x, y: HEADER }, ...between, end];
  }
  const leaving =
    from.rankHeight > from.height ? [start, { x: start.x, y: from.y + from.rankHeight }] : [start];
  if (to) return [...leaving, ...between, end];
  return [
    ...leaving,
    ...between,
    { x: crossing(scope.exits, (between.at(-1) ?? start).x), y: scope.height },
  ];
}
