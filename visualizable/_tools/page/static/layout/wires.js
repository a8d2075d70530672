/** Joins the segments of a scope into wires between pins, and the wires of a fan into a bundle. */

import { entryOf, listAt } from "../model/collections.js";
import { FAN } from "./segments.js";

/**
 * @import { Words } from "../model/fold_links.js"
 * @import { Placed } from "./layout.js"
 * @import { Piece, Segment } from "./segments.js"
 */

/**
 * @typedef {object} Vertex What takes a place in a row: a box, or a point that wires pass.
 * @property {Placed} [box]
 * @property {number} row The first is the scope's top edge, and the last its bottom edge.
 * @property {number} position From the left of its row.
 * @property {number} x Of its middle.
 * @property {Hop[]} up
 * @property {Hop[]} down
 *
 * @typedef {object} Pin Where wires meet a vertex.
 * @property {number} id
 * @property {Vertex} vertex
 * @property {number} offset From the middle of the vertex.
 * @property {boolean} [isFree] Whether it may move along its box. An open box's ports may not.
 * @property {Note} [note]
 *
 * @typedef {Words & {width: number, segments: Segment[], x: number, y: number}} Note
 *
 * @typedef {object} Hop The way from one row to the next, which the wires of a bundle share.
 * @property {Pin} from
 * @property {Pin} to
 * @property {number} weight How much it matters that it is straight.
 * @property {boolean} [isMinor]
 * @property {"under" | "over"} [turn] It joins two pins of one row instead, on that side.
 * @property {number} [track] If it runs level, rather than in a curve, the height at which it does.
 *
 * @typedef {object} Wire All the segments between two pins.
 * @property {Pin} from
 * @property {Pin} to
 * @property {Segment[]} segments
 * @property {string} style Only wires that look alike are bundled.
 * @property {boolean} isMinor Whether it carries something other than the model's data.
 * @property {boolean} isLoop Whether it leads round its fold to another repeat.
 * @property {boolean} [isReturning] Whether it has to run upwards.
 * @property {{key: string, size: number, isGathered: boolean}} [bundle] A gathered one has one target.
 * @property {{hop: Hop, isUp: boolean}[]} [steps]
 *
 * @typedef {object} Wiring
 * @property {Vertex[]} boxes
 * @property {Wire[]} wires
 * @property {Map<string, Pin>} entries By lane.
 * @property {Map<string, Pin>} exits
 */

const CABLE = 25; // So many lanes of one open box run as one, and only a selection tells them apart.
let pinCount = 0;

/** @param {Placed} [box] @returns {Vertex} */
export function newVertex(box) {
  return { box, row: 0, position: 0, x: 0, up: [], down: [] };
}

/** @param {Vertex} vertex @param {number} [port] From the left of its box. @returns {Pin} */
export function newPin(vertex, port) {
  const offset = port === undefined ? 0 : port - vertex.box.width / 2;
  return { id: pinCount++, vertex, offset, isFree: Boolean(vertex.box) && port === undefined };
}

/**
 * @param {Placed[]} children @param {Segment[]} segments
 * @param {(text: string) => number} noteWidth @returns {Wiring}
 */
export function wiringOf(children, segments, noteWidth) {
  const boxes = children.map((child) => newVertex(child));
  /** @type {Map<Piece, Vertex>} */
  const vertices = new Map(boxes.map((vertex) => [vertex.box.unit, vertex]));
  const [entering, leaving] = [segments.filter((s) => !s.from), segments.filter((s) => !s.to)];
  const [entries, exits] = [portsFor(entering, entryLane), portsFor(leaving, ({ lane }) => lane)];
  /** @type {Map<Vertex, Map<string, Pin>>} */
  const pins = new Map();
  /** @param {Vertex} vertex @param {string} key @param {number} [port] */
  const pinAt = (vertex, key, port) => {
    const own = entryOf(pins, vertex, () => new Map());
    return entryOf(own, key, () => newPin(vertex, port));
  };
  const starts = segments.map((segment) => {
    if (!segment.from) return entries.get(entryLane(segment));
    const vertex = vertices.get(segment.from);
    const port = vertex.box.exits?.get(segment.lane);
    return pinAt(vertex, `out ${port ?? styleOf(segment)}`, port);
  });
  // What comes from outside has an arrowhead apart from the boxes' fan, unless they share a note.
  // So has the data, from a fan of variables, in which it would be lost.
  const arrivals = segments.map((s) => {
    const isVariable = s.kind === "data" && "op" in s.source && s.source.op?.role === "variable";
    return [s.to?.path, styleOf(s), s.step, s.words?.full || !s.from, isVariable].join("\n");
  });
  /** @type {Map<string, Set<Pin>>} */
  const fans = new Map();
  arrivals.forEach((arrival, at) => entryOf(fans, arrival, () => new Set()).add(starts[at]));
  const ends = segments.map((segment, at) => {
    if (!segment.to) return exits.get(segment.lane);
    const [vertex, { words }] = [vertices.get(segment.to), segment];
    const port = vertex.box.entries?.get(entryLane(segment));
    if (port !== undefined) return pinAt(vertex, `in ${port}`, port);
    const isShared = words?.text || segment.kind === "saved" || fans.get(arrivals[at]).size >= FAN;
    const pin = pinAt(vertex, `${isShared ? "all" : starts[at].id} ${arrivals[at]}`);
    if (words?.text) {
      pin.note ??= { ...words, width: noteWidth(words.text), segments: [], x: 0, y: 0 };
      pin.note.segments.push(segment);
    }
    return pin;
  });
  /** @type {Map<string, Wire>} */
  const wires = new Map();
  segments.forEach((segment, at) => {
    const [from, to, style] = [starts[at], ends[at], styleOf(segment)];
    const [isMinor, isLoop] = [/^(saved|weights|control)/.test(style), Boolean(segment.step)];
    const wire = () => /** @type {Wire} */ ({ from, to, segments: [], style, isMinor, isLoop });
    entryOf(wires, `${from.id} ${to.id} ${style} ${segment.step}`, wire).segments.push(segment);
  });
  return { boxes, wires: [...wires.values()], entries, exits };
}

/**
 * A gradient's edge is drawn beside the forward one, so the two take one wire.
 *
 * @param {Segment} segment
 */
function styleOf({ kind, links }) {
  return (
    (kind === "backward" ? "data" : kind) + (links.every(({ isLost }) => isLost) ? " lost" : "")
  );
}

/**
 * What comes from another repeat is not what comes from this one, though it has the same source.
 *
 * @param {Segment} segment
 */
function entryLane({ lane, loop }) {
  return loop ? `${lane}\n${loop.fold.path} ${loop.step}` : lane;
}

/**
 * Gives each lane a port on the scope's edge. The lanes of a fan share one if they all go to the same
 * places, and so does a fold's loop with the lane that feeds the first repeat.
 *
 * @param {Segment[]} segments @param {(segment: Segment) => string} laneOf
 */
function portsFor(segments, laneOf) {
  /** @type {[Map<string, Segment[]>, Map<string, string[]>, Map<string, Pin>]} */
  const [lanes, alike, ports] = [new Map(), new Map(), new Map()];
  for (const segment of segments) listAt(lanes, laneOf(segment)).push(segment);
  for (const [lane, own] of lanes) {
    const goals = own.flatMap((segment) =>
      segment.links.map(({ from, to, words }) => {
        const goal = segment.kind === "backward" ? from : to;
        return [goal.path, styleOf(segment), words?.full, !segment.to && segment.loop?.step].join();
      }),
    );
    listAt(alike, [...new Set(goals)].sort().join("\n")).push(lane);
  }
  /** @param {string} lane */
  const isLooped = (lane) => lanes.get(lane).every(({ from, loop }) => !from && loop);
  for (const group of alike.values()) {
    const isShared = group.length >= FAN || (group.length === 2 && group.some(isLooped));
    const shared = isShared && newPin(newVertex());
    for (const lane of group) ports.set(lane, shared || newPin(newVertex()));
  }
  return ports;
}

/**
 * Puts each wire in the largest bundle that it can join: of those that leave its pin, or of those
 * that reach its other pin. With one source or one target, a bundle shows no link that is not there.
 *
 * @param {Wire[]} wires
 */
export function bundleWires(wires) {
  /** @type {[Map<string, Wire[]>, Map<string, Wire[]>]} */
  const [fans, cables] = [new Map(), new Map()];
  for (const wire of wires) {
    const [{ from, to, step, source }] = wire.segments;
    const way = `${wire.style} ${wire.isReturning} ${step}`;
    listAt(fans, `from ${wire.from.id} ${way}`).push(wire);
    listAt(fans, `to ${wire.to.id} ${way}`).push(wire);
    if (from !== source) listAt(cables, `out of ${from?.path} ${way}`).push(wire);
    if (!wire.to.isFree) listAt(cables, `into ${to?.path} ${way}`).push(wire);
  }
  takeBundles(fans, 2);
  takeBundles(cables, CABLE);
  wires.forEach((wire, at) => (wire.bundle ??= { key: `${at}`, size: 1, isGathered: false }));
}

/** @param {Map<string, Wire[]>} groups @param {number} least */
function takeBundles(groups, least) {
  /** @type {[string, Wire[]][][]} */
  const bySize = [];
  for (const [key, wires] of groups) (bySize[wires.length] ??= []).push([key, wires]);
  for (let size = bySize.length - 1; size >= least; size--) {
    const found = bySize[size] ?? [];
    found.sort(([a], [b]) => Number(b.startsWith("from")) - Number(a.startsWith("from")));
    for (const [key, wires] of found) {
      const left = wires.filter(({ bundle }) => !bundle);
      if (left.length < size) (bySize[left.length] ??= []).push([key, left]);
      else for (const wire of left) wire.bundle = { key, size, isGathered: /^(in)?to/.test(key) };
    }
  }
}
