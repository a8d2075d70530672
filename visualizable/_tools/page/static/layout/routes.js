/** Leads each segment through a scope whose children are placed, and keeps the lanes apart. */

import { entryOf, sumOf } from "../model/collections.js";
import { textWidth } from "./labels.js";

/**
 * @import { Placed, Point, Rectangle } from "./layout.js"
 * @import { Piece } from "./segments.js"
 */

const LANE_GAP = 12;
const DETOUR = 5; // With a gradient's edge beside it, this still fits in a picture's margin.
const CORNER = 10; // No lane crosses a box's edge nearer to its corner.

/**
 * A link runs from a child's bottom to a child's top, or from or to the scope's own edge.
 *
 * @param {Placed} scope @param {string} lane @param {Placed | undefined} from
 * @param {Placed | undefined} to @param {Point[]} bends @returns {Point[]}
 */
export function route(scope, lane, from, to, bends) {
  /** @param {Placed} child */
  const middle = (child) => child.x + child.width / 2;
  /** @param {Placed} child @param {Map<string, number>} ports @param {number} toward */
  const onEdge = (child, ports, toward) => {
    if (ports?.has(lane)) return child.x + ports.get(lane);
    const reach = Math.max(child.width / 2 - 16, 0);
    return middle(child) + Math.max(-reach, Math.min(reach, (toward - middle(child)) * 0.6));
  };
  /** @param {Map<string, number>} ports @param {number} x */
  const crossing = (ports, x) => entryOf(ports, lane, () => x);
  if (from && to && to.y + to.height <= from.y) {
    const [leaves, arrives] = [bends[0]?.x ?? middle(to), bends.at(-1)?.x ?? middle(from)];
    const ends = [onEdge(from, null, leaves), onEdge(to, null, arrives)];
    const leaving = detour(from, from.exits?.get(lane), 1) ?? [{ x: ends[0], y: from.y }];
    const arriving = detour(to, to.entries?.get(lane), -1)?.reverse();
    return [...leaving, ...bends, ...(arriving ?? [{ x: ends[1], y: to.y + to.height }])];
  }
  const start = from && {
    x: onEdge(from, from.exits, bends[0]?.x ?? middle(to ?? from)),
    y: from.y + from.height,
  };
  const end = to && { x: onEdge(to, to.entries, bends.at(-1)?.x ?? middle(from ?? to)), y: to.y };
  const between = bends.length > 1 ? bends : [];
  if (!from) {
    const x = crossing(scope.entries, (between[0] ?? end).x);
    return [{ x, y: 0 }, { x, y: scope.header.height }, ...between, end];
  }
  const leaving =
    from.rankHeight > from.height ? [start, { x: start.x, y: from.y + from.rankHeight }] : [start];
  if (to) return [...leaving, ...between, end];
  const x = crossing(scope.exits, (between.at(-1) ?? start).x);
  return [...leaving, ...between, { x, y: scope.height }];
}

/**
 * A link that runs upwards still leaves an open box at its bottom (side 1) and enters one at its top
 * (side -1). This leads from that port along the box to its other end, or is null without a port.
 *
 * @param {Rectangle} box @param {number | undefined} port @param {number} side
 */
function detour({ x, y, width, height }, port, side) {
  if (port === undefined) return null;
  const [near, far] = side > 0 ? [y + height, y] : [y, y + height];
  const [beside, beyond] = [x + width + DETOUR, near + side * 2 * DETOUR];
  return [
    { x: x + port, y: near },
    { x: x + port, y: beyond },
    { x: beside, y: beyond },
    { x: beside, y: far },
  ];
}

/**
 * Moves apart the lanes that cross a scope's top or bottom edge, since no reader could follow them
 * through one point. A lane with words also gets the room for those.
 *
 * @param {Placed} scope @param {(piece: Piece | null) => Placed} placeOf
 */
export function separateCrossings(scope, placeOf) {
  const { entries, exits, edges, width } = scope;
  if (entries.size < 2 && exits.size < 2) return;
  /** @type {Map<string, number>} */
  const rooms = new Map();
  for (const { segment } of edges)
    if (!segment.from && segment.words?.text)
      rooms.set(segment.lane, LANE_GAP + textWidth(segment.words.text, "note"));
  spread(entries, width, (lane) => rooms.get(lane) ?? LANE_GAP);
  spread(exits, width, () => LANE_GAP);
  for (const { segment, points } of edges) {
    const { from, to, lane } = segment;
    if (!to) points.at(-1).x = exits.get(lane);
    if (from) continue;
    const [x, child, end] = [entries.get(lane), placeOf(to), points.at(-1)];
    const fallsStraight = !child.children && points[0].x === end.x;
    if (fallsStraight)
      end.x = Math.max(child.x + CORNER, Math.min(child.x + child.width - CORNER, x));
    points[0].x = points[1].x = x;
  }
}

/**
 * Gives each port its room on its right, or a share of that where the edge is too short.
 *
 * @param {Map<string, number>} ports @param {number} width @param {(lane: string) => number} roomOf
 */
function spread(ports, width, roomOf) {
  const lanes = [...ports.keys()].sort((a, b) => ports.get(a) - ports.get(b));
  const wanted = sumOf(lanes, roomOf);
  const share = Math.min(1, (width - 2 * CORNER) / wanted);
  let least = CORNER;
  for (const lane of lanes) {
    ports.set(lane, Math.max(ports.get(lane), least));
    least = ports.get(lane) + share * roomOf(lane);
  }
  let most = width - CORNER + share * LANE_GAP;
  for (const lane of lanes.reverse()) {
    most = Math.min(ports.get(lane), most - share * roomOf(lane));
    ports.set(lane, most);
  }
}
