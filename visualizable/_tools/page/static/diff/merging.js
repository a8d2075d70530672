/** Makes one graph of a comparison's two: the second, with the removed ops in their places. */

import { entryOf } from "../model/collections.js";
import { linkedGraph, unpackGraph } from "../model/graph.js";
import { lastPart, parentPath } from "../model/text.js";
import { isDetail } from "../model/tree.js";

/**
 * @import { Graph, Op } from "../model/graph.js"
 * @import { ChangeKind, DiffReport, Difference, Finding, ReportLine } from "./packed_reports.js"
 */

/**
 * @typedef {object} Compared What an op has on a comparison's page.
 * @property {Change} [change]
 * @property {Op} [before] Its first version.
 * @property {boolean} [isGone] Whether only the first side has it.
 * @property {boolean} [isPinned] Whether it is drawn even if it is a constant or the like.
 * @property {Op[]} [lost] The ops that it no longer reads.
 *
 * @typedef {object} Change One op, variable or key that differs.
 * @property {ChangeKind} kind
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
 * @property {Finding | null} finding It is null for a consequence.
 * @property {Change[]} changes
 *
 * @typedef {object} Merged
 * @property {Graph} graph
 * @property {Graph | null} before
 * @property {Map<Op, Op>} drawnFor Maps each op of the first side to its op in `graph`.
 * @property {Map<string, string>} scopesBefore Maps a scope of `graph` to its first version.
 * @property {Stop[]} stops
 */

/** @param {DiffReport} report @returns {Merged} */
export function mergeReport(report) {
  const [before, after] = [report.before, report.after].map((side) => side && unpackGraph(side));
  /** @type {(ReportLine & {finding?: Finding})[]} */
  const lines = [
    ...report.findings.flatMap((finding) => finding.items.map((item) => ({ ...item, finding }))),
    ...report.consequences,
  ];
  const drawnFor = new Map(
    after
      ? report.pairs.map(([old, now]) => [before.ops[old], after.ops[now]])
      : before?.ops.map((op) => [op, op]),
  );
  /** @param {Graph | null} side @param {Difference["before"]} at */
  const opAt = (side, at) => (typeof at === "number" ? side.ops[at] : undefined);
  /** @param {Graph | null} side @param {Difference["before"]} at */
  const nameAt = (side, at) => (typeof at === "number" ? side.ops[at].name : at);
  const removed = lines
    .flatMap((line) => line.differences.map((change) => opAt(before, change.before)))
    .filter((op) => op && !drawnFor.has(op));
  /** @type {Map<string, string>} */
  const moves = before && after ? scopeMoves(drawnFor) : new Map();
  /** @type {Graph} */
  const nothing = { ...linkedGraph([]), scopes: new Map(), repeats: [] };
  const graph =
    before && after
      ? withRemoved(before, after, new Set(removed), drawnFor, moves)
      : (after ?? before ?? nothing);
  for (const [old, op] of drawnFor) op.before = old;
  const stops = lines.map(({ kind, text, finding = null, differences }, position) => {
    /** @type {Stop} */
    const stop = { position, kind, text, finding, changes: [] };
    stop.changes = differences.map((change) => {
      const [old, now] = [opAt(before, change.before), opAt(after, change.after)];
      const names = { before: nameAt(before, change.before), after: nameAt(after, change.after) };
      return { ...change, ...names, op: now ?? drawnFor.get(old), stop };
    });
    return stop;
  });
  for (const stop of stops) markOps(stop);
  for (const [old, op] of after ? drawnFor : []) noteLostInputs(old, op, drawnFor);
  const scopesBefore = new Map([...moves].map(([old, now]) => [now, old]));
  return { graph, before, drawnFor, scopesBefore, stops };
}

/**
 * A constant is drawn if it is what changed, but not if it only came or went with its op.
 *
 * @param {Stop} stop
 */
function markOps({ changes, finding }) {
  const drawn = changes.filter(({ op }) => op);
  const hasOnlyDetails = drawn.every(({ op }) => isDetail(op));
  for (const change of drawn) {
    const isEdited = change.kind === "changed" || change.kind === "rewired";
    change.op.change ??= change;
    change.op.isPinned ||= Boolean(finding) && (isEdited || hasOnlyDetails);
  }
}

/** @param {Op} old @param {Op} op @param {Map<Op, Op>} drawnFor */
function noteLostInputs(old, op, drawnFor) {
  /** @param {Op} source */
  const isLost = (source) =>
    source &&
    (source.isGone || op.change?.kind === "rewired") &&
    !op.inputs.some((input) => input.op === source);
  op.lost = old.inputs.map((input) => drawnFor.get(input.op)).filter(isLost);
}

/**
 * Maps each scope of the first side to the scope in which most of its matched ops now lie.
 *
 * @param {Map<Op, Op>} drawnFor
 */
function scopeMoves(drawnFor) {
  /** @type {Map<string, Map<string, number>>} */
  const votes = new Map();
  for (const [old, op] of drawnFor) {
    let now = parentPath(op.place);
    for (let scope = parentPath(old.place); scope; scope = parentPath(scope)) {
      if (op.place.startsWith(`${scope}/`)) now = scope;
      const counts = entryOf(votes, scope, () => new Map());
      counts.set(now, (counts.get(now) ?? 0) + 1);
      now = parentPath(now);
    }
  }
  /** @param {Map<string, number>} counts */
  const winner = (counts) => [...counts].reduce((a, b) => (b[1] > a[1] ? b : a))[0];
  return new Map([...votes].map(([scope, counts]) => [scope, winner(counts)]));
}

/**
 * Adds a copy of each removed op to the second graph, and notes it in `drawnFor` and `moves`.
 *
 * @param {Graph} before @param {Graph} after @param {Set<Op>} removed @param {Map<Op, Op>} drawnFor
 * @param {Map<string, string>} moves @returns {Graph}
 */
function withRemoved(before, after, removed, drawnFor, moves) {
  const taken = new Set(after.byName.keys());
  for (const { place } of after.ops)
    for (let path = place; path; path = parentPath(path)) taken.add(path);
  /** @type {[Set<string>, Map<Op, Op>]} */
  const [gone, placed] = [new Set(), new Map()];
  /** @param {string} path @returns {string} */
  const freePath = (path) => {
    const scope = movedPath(parentPath(path));
    let free = (scope && `${scope}/`) + lastPart(path);
    while (taken.has(free)) free += " (before)";
    taken.add(free);
    gone.add(path);
    return free;
  };
  /** @param {string} path */
  const movedPath = (path) => path && entryOf(moves, path, () => freePath(path));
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
