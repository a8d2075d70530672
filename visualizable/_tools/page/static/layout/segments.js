/** Cuts each link into one segment for each open scope that it passes through. */

import { entryOf, listAt } from "../model/collections.js";
import { loopBetween, wordsFor } from "../model/fold_links.js";
import { isFold, repeatsAround, standIn } from "../model/folds.js";
import { isWeight } from "../model/graph.js";

/**
 * @import { Around, Loop, Words } from "../model/fold_links.js"
 * @import { Fold } from "../model/folds.js"
 * @import { Link, Unit } from "../model/tree.js"
 */

/**
 * @typedef {object} Segment
 * @property {Piece | null} from A child of the scope or a fold's frame in it, or null for its top edge.
 * @property {Piece | null} to A child, or null for its bottom edge.
 * @property {Piece} source The drawn unit that the link starts from.
 * @property {string} lane Segments meet by it. A source has one, and another for its weights.
 * @property {DrawnLink[]} links
 * @property {string} kind That of a link, or "backward", or "weights" for those that a box lends.
 * @property {Loop | null} loop For a link to another repeat.
 * @property {number} [step] On the segment that leads round the fold, how many repeats on that is.
 * @property {Words | null} words On a link's last, which repeats it joins.
 *
 * @typedef {Unit | Fold} Piece What is laid out: a unit, or the frame of a fold.
 *
 * @typedef {object} DrawnLink All the links between two drawn units that run the same way.
 * @property {Unit} from
 * @property {Unit} to
 * @property {Link["kind"] | "weights"} kind
 * @property {boolean} isLost
 * @property {Loop | null} loop
 * @property {string} way Is shared with the link of data that may make one of weights needless.
 * @property {[Around, Around][]} ends
 * @property {Words | null} [words]
 *
 * @typedef {{unit: Unit, around: Around, isWeight: boolean}} DrawnEnd
 */

export const FAN = 5; // So many edges of one node are drawn as one, with one label.

/**
 * Lists the units from the top down to the one that is drawn for `leaf`.
 *
 * @param {Unit} leaf @param {Set<string>} open
 */
export function drawnChain(leaf, open) {
  const chain = [];
  for (let unit = leaf; unit.parent; unit = unit.parent) chain.unshift(unit);
  const closed = chain.findIndex((unit) => !open.has(unit.path) || !unit.children.length);
  return closed < 0 ? chain : chain.slice(0, closed + 1);
}

/**
 * Joins the links that have the same drawn ends. Those to another repeat are kept apart, and so are
 * those that leave a closed box with its weights, which would pass for its result.
 *
 * @param {Link[]} links @param {Set<string>} open @param {boolean} together
 */
function drawnLinks(links, open, together) {
  /** @type {[Map<Unit, DrawnEnd>, Map<Unit, Map<string, DrawnLink>>]} */
  const [ends, bySource] = [new Map(), new Map()];
  /** @param {Unit} unit */
  const endOf = (unit) => entryOf(ends, unit, () => findEnd(unit));
  /** @param {Unit} unit @returns {DrawnEnd} */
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
    const own = entryOf(bySource, start.unit, () => new Map());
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

/**
 * Weights need no edge of their own where data joins all the same repeats.
 *
 * @param {DrawnLink | undefined} link @param {DrawnLink} weights
 */
function covers(link, weights) {
  if (link?.kind !== "data") return false;
  /** @param {[Around, Around]} ends */
  const repeatsOf = (ends) => `${ends.flat().map(({ repeat }) => repeat)}`;
  const joined = new Set(link.ends.map(repeatsOf));
  return weights.ends.every((ends) => joined.has(repeatsOf(ends)));
}

/**
 * A gradient needs no words where it only runs back along a usual link.
 *
 * @param {DrawnLink} link @param {boolean} together
 */
function wordsOf({ kind, ends }, together) {
  const forward = together && kind === "gradient" && wordsFor(ends.map(([from, to]) => [to, from]));
  const words = forward && !forward.text ? forward : wordsFor(ends);
  if (kind !== "weights") return words;
  return { text: `weights ${words.text}`.trim(), full: `weights ${words.full}`.trim() };
}

/**
 * Words the links of a fan so that one label does for them. Into a node, `from each` is also true of
 * a source that does not repeat. Out of one, the dashes of the rest say what the first says in words.
 *
 * @param {DrawnLink[]} links
 */
function shareWords(links) {
  /** @type {Map<string, DrawnLink[]>[]} */
  const [into, outOf] = [new Map(), new Map()];
  for (const link of links.filter(({ words, loop }) => words && !loop)) {
    listAt(into, `${link.kind} ${link.to.path}`).push(link);
    if (link.words.text === "weights") listAt(outOf, link.from.path).push(link);
  }
  for (const fan of [...into.values()].filter(({ length }) => length >= FAN)) {
    shareOrdinals(fan);
    const each = fan.find(({ words }) => /^(weights )?from each$/.test(words.text));
    for (const link of each ? fan : []) {
      const [from, to] = link.ends[0];
      const isSingle = from.every(({ fold }, depth) => fold === to[depth]?.fold);
      if (isSingle && /^(weights)?$/.test(link.words.text)) link.words = each.words;
    }
  }
  for (const fan of [...outOf.values()].filter(({ length }) => length >= FAN))
    for (const link of fan.slice(1))
      if (into.get(`weights ${link.to.path}`).length < FAN) link.words = null;
}

/**
 * Where each repeat has a source of its own, only the full words say which.
 *
 * @param {DrawnLink[]} fan
 */
function shareOrdinals(fan) {
  const single = fan.filter(({ words }) => /^(weights )?to \d+\w\w$/.test(words.text));
  const times = single[0]?.ends[0][1].at(-1).fold.times;
  const repeats = new Set(single.map(({ words }) => words.text));
  if (times < FAN || single.length !== times || repeats.size !== times) return;
  const text = single[0].words.text.replace(/to .*/, "one to each");
  const full = single.map(({ from, words }) => `${from.name} ${words.text}`).join("; ");
  const words = { text, full };
  for (const link of single) link.words = words;
}

/**
 * A dotted edge to the frame of an open box adds nothing where its source's data goes in anyway.
 *
 * @param {Segment[]} segments @param {Set<string>} open
 */
function withoutEchoes(segments, open) {
  /** @param {Segment} segment */
  const pairOf = ({ from, to }) => `${from?.path}\n${to?.path}`;
  const entering = segments.filter(({ kind, to }) => kind === "data" && open.has(to?.path));
  const joined = new Set(entering.map(pairOf));
  return segments.filter((segment) => segment.kind !== "saved" || !joined.has(pairOf(segment)));
}

/**
 * Nearly every forward op feeds a gradient, so those links join only the scopes that hold them.
 * With `together`, a gradient's links are routed in reverse, so that they run beside the forward
 * ones and against them.
 *
 * @param {Link[]} links @param {Set<string>} open @param {boolean} together
 * @returns {Map<Piece, Segment[]>} By the scope or fold that they lie in.
 */
export function cutLinks(links, open, together) {
  /** @type {Map<Piece, Map<string, Segment>>} */
  const byScope = new Map();
  /** @param {Unit} unit */
  const framed = (unit) =>
    drawnChain(unit, open).flatMap((step) => (step.fold ? [step.fold, step] : step));
  /** @param {Piece} scope @param {DrawnLink} link @param {Omit<Segment, "lane" | "links">} parts */
  const add = (scope, link, parts) => {
    const segments = entryOf(byScope, scope, () => new Map());
    const { from, to, source, kind, loop } = parts;
    const key = [from?.path, to?.path, source.path, kind, loop?.fold.path, loop?.step].join("\n");
    const lane = kind === "weights" || kind === "saved" ? `${source.path}\n${kind}` : source.path;
    if (!segments.has(key)) segments.set(key, { ...parts, lane, links: [] });
    segments.get(key).links.push(link);
  };
  /** @param {DrawnLink} link */
  const isLooseLink = ({ kind }) => kind === "saved" || (together && kind === "step");
  const drawn = drawnLinks(links, open, together);
  for (const link of drawn) link.words = isLooseLink(link) ? null : wordsOf(link, together);
  shareWords(drawn);
  for (const link of drawn) {
    const { loop, words } = link;
    const [isLoose, isBackward] = [isLooseLink(link), together && link.kind === "gradient"];
    if (isLoose && loop) continue;
    const kind = isLoose ? "saved" : isBackward ? "backward" : link.kind;
    const [down, up] = (isBackward ? [link.to, link.from] : [link.from, link.to]).map(framed);
    const split = loop
      ? down.indexOf(loop.fold) + 1
      : down.findIndex((unit, depth) => unit !== up[depth]);
    const source = isLoose ? down[split] : down.at(-1);
    const way = loop && { ...loop, step: isBackward ? -loop.step : loop.step };
    /** @param {Piece | null} from @param {Piece | null} to */
    const cut = (from, to) => {
      const step = from && to ? way?.step : undefined;
      const parts = {
        from,
        to,
        source,
        kind,
        loop: way,
        step,
        words: to === up.at(-1) ? words : null,
      };
      const piece = from ?? to;
      add((!isFold(piece) && piece.fold) || piece.parent, link, parts);
    };
    cut(down[split], up[split]);
    if (isLoose) continue;
    for (const unit of down.slice(split + 1)) cut(unit, null);
    for (const unit of up.slice(split + 1)) cut(null, unit);
  }
  return new Map(
    [...byScope].map(([scope, segments]) => [scope, withoutEchoes([...segments.values()], open)]),
  );
}
