/** Makes one graph of a comparison's two: the second, with the removed ops in their places. */

import { lastPart, parentPath } from "../dom.js";
import { linkedGraph, unpackGraph } from "../model/graph.js";
import { isDetail } from "../model/tree.js";

/**
 * @typedef {import("../model/graph.js").Op} Op
 * @typedef {import("../model/graph.js").Graph} Graph
 *
 * @typedef {object} Change One op, variable or key that differs. An op holds its own as `change`.
 * @property {"added"|"removed"|"changed"|"rewired"} kind
 * @property {string | null} before Its name on each side.
 * @property {string | null} after
 * @property {string[]} details
 * @property {Op | undefined} op The op that is drawn for it.
 * @property {Stop} stop
 *
 * @typedef {object} Stop One line of the report, at which a reader stops.
 * @property {number} position
 * @property {string} kind
 * @property {string} text
 * @property {object | null} finding It is null for a consequence.
 * @property {Change[]} changes
 *
 * @typedef {object} Merged
 * @property {Graph} graph Each op has its first version as `before`. A removed one `isGone`.
 * @property {Graph | null} before
 * @property {Map<Op, Op>} drawnFor Maps each op of the first side to its op in `graph`.
 * @property {Map<string, string>} scopesBefore Maps a scope of `graph` to its first version.
 * @property {Stop[]} stops
 */

/** @param {object} report As `_diff/page_data.py` packs it. @returns {Merged} */
export function mergeReport(report) {
  const [before, after] = [report.before, report.after].map((side) => side && unpackGraph(side));
  const lines = [
    ...report.findings.flatMap((finding) => finding.items.map((item) => ({ ...item, finding }))),
    ...report.consequences.map((item) => ({ ...item, finding: null })),
  ];
  const drawnFor = new Map(
    after
      ? report.pairs.map(([old, now]) => [before.ops[old], after.ops[now]])
      : before?.ops.map((op) => [op, op]),
  );
  const opAt = (side, reference) => (Number.isInteger(reference) ? side.ops[reference] : undefined);
  const removed = lines
    .flatMap((line) => line.differences.map((change) => opAt(before, change.before)))
    .filter((op) => op && !drawnFor.has(op));
  const moves = before && after ? scopeMoves(drawnFor) : new Map();
  const nothing = { ...linkedGraph([]), scopes: new Map(), repeats: [] };
  const graph =
    before && after
      ? withRemoved(before, after, new Set(removed), drawnFor, moves)
      : (after ?? before ?? nothing);
  for (const [old, op] of drawnFor) op.before = old;
  const stops = lines.map(({ kind, text, finding, differences }, position) => {
    const stop = { position, kind, text, finding };
    stop.changes = differences.map((change) => {
      const [old, now] = [opAt(before, change.before), opAt(after, change.after)];
      const names = { before: old?.name ?? change.before, after: now?.name ?? change.after };
      return { ...change, ...names, op: now ?? drawnFor.get(old), stop };
    });
    return stop;
  });
  for (const stop of stops) markOps(stop);
  for (const [old, op] of after ? drawnFor : []) noteLostInputs(old, op, drawnFor);
  const scopesBefore = new Map([...moves].map(([old, now]) => [now, old]));
  return { graph, before, drawnFor, scopesBefore, stops };
}

/** A constant is drawn if it is what changed, but not if it only came or went with its op. */
function markOps({ changes, finding }) {
  const drawn = changes.filter(({ op }) => op);
  const hasOnlyDetails = drawn.every(({ op }) => isDetail(op));
  for (const change of drawn) {
    const isEdited = change.kind === "changed" || change.kind === "rewired";
    change.op.change ??= change;
    change.op.isPinned ||= Boolean(finding) && (isEdited || hasOnlyDetails);
  }
}

function noteLostInputs(old, op, drawnFor) {
  const isLost = (source) =>
    source &&
    (source.isGone || op.change?.kind === "rewired") &&
    !op.inputs.some((input) => input.op === source);
  op.lost = old.inputs.map((input) => drawnFor.get(input.op)).filter(isLost);
}

/** Maps each scope of the first side to the scope in which most of its matched ops now lie. */
function scopeMoves(drawnFor) {
  const votes = new Map();
  for (const [old, op] of drawnFor) {
    let now = parentPath(op.place);
    for (let scope = parentPath(old.place); scope; scope = parentPath(scope)) {
      if (op.place.startsWith(`${scope}/`)) now = scope;
      const counts = votes.get(scope) ?? votes.set(scope, new Map()).get(scope);
      counts.set(now, (counts.get(now) ?? 0) + 1);
      now = parentPath(now);
    }
  }
  const winner = (counts) => [...counts].reduce((a, b) => (b[1] > a[1] ? b : a))[0];
  return new Map([...votes].map(([scope, counts]) => [scope, winner(counts)]));
}

/** Adds a copy of each removed op to the second graph, and notes it in `drawnFor` and `moves`. */
function withRemoved(before, after, removed, drawnFor, moves) {
  const taken = new Set(after.byName.keys());
  for (const { place } of after.ops)
    for (let path = place; path; path = parentPath(path)) taken.add(path);
  const [gone, placed] = [new Set(), new Map()];
  const freePath = (path) => {
    const scope = movedPath(parentPath(path));
    let free = (scope && `${scope}/`) + lastPart(path);
    while (taken.has(free)) free += " (before)";
    taken.add(free);
    gone.add(path);
    return free;
  };
  const movedPath = (path) =>
    path && (moves.get(path) ?? moves.set(path, freePath(path)).get(path));
  for (const old of before.ops.filter((op) => removed.has(op))) {
    // Its own path may be that of a scope, whose other ops are still there.
    const isScope = moves.has(old.place) && !gone.has(old.place);
    const place = isScope ? freePath(old.place) : movedPath(old.place);
    placed.set(old, { ...old, name: place, place, stack: null, source: null, isGone: true });
  }
  for (const [old, op] of placed) drawnFor.set(old, op);
  for (const [old, op] of placed) {
    const inputs = old.inputs.map(({ op: source, port }) => ({ op: drawnFor.get(source), port }));
    op.inputs = inputs.filter((input) => input.op);
    op.controls = old.controls.map((source) => drawnFor.get(source)).filter(Boolean);
    op.forward = drawnFor.get(old.forward) ?? null;
    if (op.role === "read" && !op.inputs.length) op.role = "detail";
  }
  const goneRuns = before.repeats.map(({ isChain, paths }) => ({
    isChain,
    paths: paths
      .filter((repeat) => repeat.every((path) => gone.has(path)))
      .map((repeat) => repeat.map(movedPath)),
  }));
  return {
    ...linkedGraph([...after.ops, ...placed.values()]),
    scopes: after.scopes,
    repeats: [...after.repeats, ...goneRuns],
  };
}
