/** Cuts each link into one segment for each open scope that it passes through. */

import { loopBetween, wordsFor } from "../model/fold_links.js";
import { repeatsAround, standIn } from "../model/folds.js";
import { isWeight } from "../model/graph.js";

/**
 * @typedef {import("../model/tree.js").Unit} Unit
 *
 * @typedef {object} Segment
 * @property {Unit | null} from A child of the scope or a fold's frame in it, or null for its top edge.
 * @property {Unit | null} to A child, or null for its bottom edge.
 * @property {Unit} source The drawn unit that the link starts from.
 * @property {string} lane Segments meet by it. A source has one, and another for its weights.
 * @property {import("../model/tree.js").Link[]} links Between drawn units.
 * @property {string} kind That of a link, or "backward", or "weights" for those that a box lends.
 * @property {number} [step] For a link to another repeat, how many on that is. It is not cut.
 * @property {{text: string, full: string} | null} words On a link's last, which repeats it joins.
 */

/** Lists the units from the top down to the one that is drawn for `leaf`. */
export function drawnChain(leaf, open) {
  const chain = [];
  for (let unit = leaf; unit.parent; unit = unit.parent) chain.unshift(unit);
  const closed = chain.findIndex((unit) => !open.has(unit.path) || !unit.children.length);
  return closed < 0 ? chain : chain.slice(0, closed + 1);
}

/**
 * Joins the links that have the same drawn ends. Those to another repeat are kept apart, and so are
 * those that leave a closed box with its weights, which would pass for its result.
 */
function drawnLinks(links, open, together) {
  const [ends, bySource] = [new Map(), new Map()];
  const endOf = (unit) => {
    if (!ends.has(unit)) ends.set(unit, findEnd(unit));
    return ends.get(unit);
  };
  const findEnd = (unit) => {
    if (unit.parent.parent && !open.has(standIn(unit.parent).path)) return endOf(unit.parent);
    const chain = drawnChain(standIn(unit), open);
    const around = repeatsAround(unit).slice(0, chain.filter(({ fold }) => fold).length);
    const drawn = chain.at(-1);
    return { unit: drawn, around, isWeight: Boolean(drawn.op) && isWeight(drawn.op) };
  };
  for (const { from, to, kind: leafKind, isVariable, isLost } of links) {
    const [start, end] = [endOf(from), endOf(to)];
    if (start === end) continue;
    const loop = loopBetween(start.around, end.around);
    if (start.unit === end.unit && !loop) continue;
    const own = bySource.get(start.unit) ?? bySource.set(start.unit, new Map()).get(start.unit);
    const kind = isVariable && leafKind === "data" && !start.isWeight ? "weights" : leafKind;
    const way = [
      end.unit.path,
      together && kind === "gradient",
      loop?.fold.path,
      loop?.step,
    ].join();
    const key = kind === "weights" ? `${way} weights` : way;
    if (!own.has(key))
      own.set(key, { from: start.unit, to: end.unit, kind, isLost, loop, way, ends: [] });
    own.get(key).ends.push([start.around, end.around]);
  }
  return [...bySource.values()].flatMap((own) =>
    [...own.values()].filter((link) => link.kind !== "weights" || !covers(own.get(link.way), link)),
  );
}

/** Weights need no edge of their own where data joins all the same repeats. */
function covers(link, weights) {
  if (link?.kind !== "data") return false;
  const repeatsOf = (ends) => `${ends.flat().map(({ repeat }) => repeat)}`;
  const joined = new Set(link.ends.map(repeatsOf));
  return weights.ends.every((ends) => joined.has(repeatsOf(ends)));
}

function wordsOf({ kind, ends }) {
  const words = wordsFor(ends);
  if (kind !== "weights") return words;
  return { text: `weights ${words.text}`.trim(), full: `weights ${words.full}`.trim() };
}

/**
 * Nearly every forward op feeds a gradient, so those links join only the scopes that hold them.
 * With `together`, a gradient's links are routed in reverse, so that they run beside the forward
 * ones and against them.
 *
 * @returns {Map<Unit | import("../model/folds.js").Fold, Segment[]>} By the scope or fold that they lie in.
 */
export function cutLinks(links, open, together) {
  const byScope = new Map();
  const framed = (unit) =>
    drawnChain(unit, open).flatMap((step) => (step.fold ? [step.fold, step] : step));
  const add = (scope, link, parts) => {
    const segments = byScope.get(scope) ?? byScope.set(scope, new Map()).get(scope);
    const { from, to, source, kind, step } = parts;
    const key = [from?.path, to?.path, source.path, kind, step].join("\n");
    const lane = kind === "weights" ? `${source.path}\nweights` : source.path;
    if (!segments.has(key)) segments.set(key, { ...parts, lane, links: [] });
    segments.get(key).links.push(link);
  };
  for (const link of drawnLinks(links, open, together)) {
    const isLoose = link.kind === "saved" || (together && link.kind === "step");
    const isBackward = together && link.kind === "gradient";
    const kind = isLoose ? "saved" : isBackward ? "backward" : link.kind;
    const words = isLoose ? null : wordsOf(link);
    if (link.loop) {
      const { from, to, loop } = link;
      if (!isLoose) add(loop.fold, link, { from, to, source: from, kind, step: loop.step, words });
      continue;
    }
    const [down, up] = (isBackward ? [link.to, link.from] : [link.from, link.to]).map(framed);
    const split = down.findIndex((unit, depth) => unit !== up[depth]);
    const source = isLoose ? down[split] : down.at(-1);
    const cut = (from, to) => {
      const parts = { from, to, source, kind, words: to === up.at(-1) ? words : null };
      add((from ?? to).fold ?? (from ?? to).parent, link, parts);
    };
    cut(down[split], up[split]);
    if (isLoose) continue;
    for (const unit of down.slice(split + 1)) cut(unit, null);
    for (const unit of up.slice(split + 1)) cut(null, unit);
  }
  return new Map([...byScope].map(([scope, segments]) => [scope, [...segments.values()]]));
}
