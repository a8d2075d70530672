/** Folds the repeats that the analysis found, so that the first stands for all. */

import { changesLook } from "./change_marks.js";
import { entryOf } from "./collections.js";

/**
 * @import { Around } from "./fold_links.js"
 * @import { Op } from "./graph.js"
 * @import { Tree, Unit } from "./tree.js"
 */

/**
 * @typedef {object} Run
 * @property {string[][]} paths Of the members of each repeat.
 * @property {boolean} isChain Whether each repeat feeds the next. Otherwise they lie side by side.
 *
 * @typedef {object} Fold It is drawn as a frame around the members of its first repeat.
 * @property {string} key The path of its first unit.
 * @property {string} path Tells its frame from every unit.
 * @property {Unit} parent
 * @property {Unit[]} children The members of its first repeat.
 * @property {number} times
 * @property {boolean} isChain
 * @property {boolean} isFolded
 */

/**
 * @param {Run[]} runs @param {Tree["byName"]} byName
 * @param {Set<string>} unfolded The keys of the folds that are open.
 */
export function foldRepeats(runs, byName, unfolded) {
  for (const { paths, isChain } of runs) {
    // Showing constants, gradients or changes can make some repeats differ from the rest.
    /** @type {{look: string, repeats: Unit[][]}[]} */
    const alike = [];
    for (const names of paths) {
      const all = names.map((name) => byName.get(name)).filter((unit) => unit && !unit.alias);
      const look = `${all.map((unit) => unit.parent.path)} ${all.map(lookOf)}`;
      const units = all.filter((unit) => !unit.isHidden);
      if (look === alike.at(-1)?.look) alike.at(-1).repeats.push(units);
      else alike.push({ look, repeats: [units] });
    }
    for (const { repeats } of alike) {
      const scopes = new Set(repeats[0].map((unit) => unit.parent));
      if (repeats.length > 1 && scopes.size === 1) foldRun(repeats, isChain, unfolded);
    }
  }
}

/** @param {Unit} unit @returns {string} */
function lookOf(unit) {
  const { op, isHidden, members } = unit;
  unit.look ??= `${op?.type} ${op?.mark} ${isHidden} ${changesLook(unit)} (${members.map(lookOf)})`;
  return unit.look;
}

/** @param {Unit[][]} repeats @param {boolean} isChain @param {Set<string>} unfolded */
function foldRun(repeats, isChain, unfolded) {
  const [first] = repeats;
  const fold = {
    key: first[0].path,
    path: `${first[0].path}//`,
    parent: first[0].parent,
    children: first,
    times: repeats.length,
    isChain,
    isFolded: !unfolded.has(first[0].path),
  };
  for (const unit of repeats.flat()) unit.repeats = fold;
  if (!fold.isFolded) return;
  first.forEach((unit, position) => {
    Object.assign(unit, { fold, counterparts: repeats.map((repeat) => repeat[position]) });
    unit.counterparts.forEach((later, repeat) => repeat && alias(later, unit, fold, repeat));
  });
  fold.parent.children = fold.parent.children.filter((child) => !child.alias);
}

/** @param {Unit} unit @param {Unit} first @param {Fold} fold @param {number} repeat */
function alias(unit, first, fold, repeat) {
  unit.alias = { first, fold, repeat };
  unit.members.forEach((member, position) => alias(member, first.members[position], fold, repeat));
}

/** @param {Unit | Fold} piece @returns {piece is Fold} */
export const isFold = (piece) => "times" in piece;

/**
 * Returns the unit that is drawn in place of this one.
 *
 * @param {Unit} unit @returns {Unit}
 */
export function standIn(unit) {
  return unit.alias ? standIn(unit.alias.first) : unit;
}

/**
 * Lists the folds around a unit, outermost first, each with the repeat that the unit lies in.
 *
 * @param {Unit} unit @returns {Around}
 */
export function repeatsAround(unit) {
  /** @type {Map<Fold, number>} */
  const later = new Map();
  for (; unit.alias; unit = unit.alias.first) later.set(unit.alias.fold, unit.alias.repeat);
  const found = [];
  for (; unit; unit = unit.parent)
    if (unit.fold) found.unshift({ fold: unit.fold, repeat: later.get(unit.fold) ?? 0 });
  return found;
}

/**
 * Keeps of a trace one repeat in each fold: the one that it covers least, where it starts or ends.
 * All the repeats together would also light the ops on the wrong side of that place.
 *
 * @param {Iterable<Op>} ops @param {Tree["homes"]} homes
 */
export function inOneRepeat(ops, homes) {
  let placed = [...ops]
    .filter((op) => homes.has(op))
    .map((op) => ({ op, around: repeatsAround(homes.get(op)) }));
  for (let depth = 0; placed.some(({ around }) => around[depth]); depth++) {
    /** @type {Map<Fold, number[]>} */
    const counts = new Map();
    for (const { fold, repeat } of placed.map(({ around }) => around[depth]).filter(Boolean))
      entryOf(counts, fold, () => Array(fold.times).fill(0))[repeat] += 1;
    /** @param {number[]} all */
    const least = (all) => all.indexOf(Math.min(...all.filter(Boolean)));
    const chosen = new Map([...counts].map(([fold, all]) => [fold, least(all)]));
    placed = placed.filter(
      ({ around }) => chosen.get(around[depth]?.fold) === around[depth]?.repeat,
    );
  }
  return placed.map(({ op }) => op);
}

/**
 * Returns the words on a fold's badge, such as `×4 side by side`.
 *
 * @param {Fold} fold
 */
export function countOf({ times, isChain }) {
  return `×${times}${isChain ? "" : " side by side"}`;
}
