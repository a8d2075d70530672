/** Says which repeats a drawn link joins, so that the folded picture loses none of the graph's. */

/** @import { Fold } from "./folds.js" */

/**
 * @typedef {{fold: Fold, repeat: number}[]} Around The folds around a unit, outermost first.
 *
 * @typedef {object} Axis One fold that a link has to do with.
 * @property {Fold} fold
 * @property {"in"|"from"|"to"} side Whether both ends lie in it, or only one.
 * @property {number[]} usual The repeats that are meant when the link says nothing.
 *
 * @typedef {{fold: Fold, step: number}} Loop A link's way to another repeat.
 * @typedef {{text: string, full: string}} Words They differ where only a long list says it all.
 */

/** @type {Partial<Record<Intl.LDMLPluralRule, string>>} */
const ORDINALS = { one: "st", two: "nd", few: "rd", other: "th" };

/**
 * Finds the outermost fold in which two ends lie in different repeats, and how far apart.
 *
 * @param {Around} from @param {Around} to @returns {Loop | null}
 */
export function loopBetween(from, to) {
  for (let depth = 0; from[depth] && from[depth].fold === to[depth]?.fold; depth++) {
    const step = to[depth].repeat - from[depth].repeat;
    if (step) return { fold: from[depth].fold, step };
  }
  return null;
}

/**
 * Returns the words for a link, such as `to each` or `from 3rd`. The usual link needs none: it enters
 * the first of a chain, leaves its last, and joins each of the repeats that lie side by side.
 *
 * @param {[Around, Around][]} ends Of each link of the graph that the drawn one stands for.
 * @returns {Words}
 */
export function wordsFor(ends) {
  const loop = loopBetween(...ends[0]);
  const axes = axesOf(...ends[0], loop);
  const shared = axes.filter(({ side }) => side === "in").length;
  /** @param {[Around, Around]} ends */
  const rowOf = ([from, to]) => [...from, ...to.slice(shared)].map(({ repeat }) => repeat);
  const rows = [...new Map(ends.map(rowOf).map((row) => [`${row}`, row])).values()];
  const values = axes.map((_, at) =>
    [...new Set(rows.map((row) => row[at]))].sort((a, b) => a - b),
  );
  /** @param {number} at */
  const isUsual = (at) => `${values[at]}` === `${axes[at].usual}`;
  const far = loop && loop.step !== 1 && `${Math.abs(loop.step)} ${loop.step > 0 ? "on" : "back"}`;
  /** @param {(string | false | null)[]} parts */
  const said = (...parts) => [...parts, far].filter(Boolean).join(", ");
  const combinations = values.reduce((product, { length }) => product * length, 1);
  const pairing = rows.length < combinations && pairingOf(axes, rows, values, combinations);
  if (rows.length === combinations || pairing) {
    /** @param {number} at */
    const isSaid = (at) => !isUsual(at) || (pairing && axes[at].side !== "in");
    const text = said(phrase(axes, values, isSaid), pairing);
    return { text, full: text };
  }
  /** @param {number[]} row */
  const alone = (row) => row.map((repeat) => [repeat]);
  const list = rows.map((row) => said(phrase(axes, alone(row), () => true)));
  return { text: "some repeats", full: list.join("; ") };
}

/**
 * @param {Around} from @param {Around} to @param {Loop | null} loop
 * @returns {Axis[]} A link to another repeat leaves the folds inside its own, and enters anew.
 */
function axesOf(from, to, loop) {
  /** @type {Axis[]} */
  const axes = [];
  /** @param {Fold} fold @param {Axis["side"]} side */
  const add = (fold, side) => {
    const all = [...Array(fold.times).keys()];
    const ends = { in: all, from: all.slice(-1), to: [0] };
    const usual = fold === loop?.fold ? all.filter((at) => at + loop.step in all) : ends[side];
    axes.push({ fold, side, usual: fold.isChain || side === "in" ? usual : all });
  };
  for (const [depth, { fold }] of from.entries()) {
    if (fold !== to[depth]?.fold) break;
    add(fold, "in");
    if (fold === loop?.fold) break;
  }
  const shared = axes.length;
  for (const { fold } of from.slice(shared)) add(fold, "from");
  for (const { fold } of to.slice(shared)) add(fold, "to");
  return axes;
}

/**
 * Tells whether each repeat of the outermost fold at one end has its own at the other.
 *
 * @param {Axis[]} axes @param {number[][]} rows @param {number[][]} values
 * @param {number} combinations
 */
function pairingOf(axes, rows, values, combinations) {
  const [from, to] = ["from", "to"].map((end) => axes.findIndex(({ side }) => side === end));
  const count = values[from]?.length;
  if (!count || count !== values[to]?.length || rows.length * count !== combinations) return null;
  /** @param {number[]} others */
  const pairs = (others) =>
    rows.every((row) => others[values[from].indexOf(row[from])] === row[to]);
  return pairs(values[to]) ? "one to one" : pairs([...values[to]].reverse()) && "in reverse";
}

/**
 * Where folds lie in folds, a side names the repeats of each, as in `to each › 1st`.
 *
 * @param {Axis[]} axes @param {number[][]} values @param {(axis: number) => unknown} isSaid
 */
function phrase(axes, values, isSaid) {
  const sides = ["in", "from", "to"].map((side) => {
    const own = [...axes.keys()].filter((at) => axes[at].side === side);
    const names = own.map((at) => nameOf(values[at], axes[at].fold.times));
    return own.some(isSaid) && `${side} ${names.join(" › ")}`;
  });
  return sides.filter(Boolean).join(" ");
}

/** @param {number[]} repeats @param {number} times */
function nameOf(repeats, times) {
  if (repeats.length === times) return "each";
  const rules = new Intl.PluralRules("en", { type: "ordinal" });
  /** @param {number} repeat */
  const ordinal = (repeat) => repeat + 1 + ORDINALS[rules.select(repeat + 1)];
  const isRange = repeats.length > 1 && repeats.at(-1) - repeats[0] === repeats.length - 1;
  if (isRange) return `${ordinal(repeats[0])}–${ordinal(repeats.at(-1))}`;
  return repeats.map(ordinal).join("+");
}
