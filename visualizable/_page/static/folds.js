/** Folds identical repeats, so that the first stands for all. */

import { lastPart } from "./dom.js";

/**
 * @typedef {object} Fold
 * @property {string} key The path of its first unit.
 * @property {number} times
 * @property {boolean} isFolded
 */

const LONGEST_PERIOD = 8;
const MANY = 4; // fewer are folded only if they are scopes, and each feeds the next

export function foldRepeats(root, unfolded) {
  numberLooks(root, new Map());
  const waiting = [root];
  for (const unit of waiting) {
    unit.children = foldMembers(unit.members, unfolded);
    for (const child of unit.children) if (child.members.length) waiting.push(child);
  }
}

/** Units get the same number if they differ only in the numbers in their names. */
function numberLooks(unit, known) {
  const inside = unit.members.map((member) => numberLooks(member, known));
  const label = lastPart(unit.path).replace(/_?\d+/g, "");
  const look = `${label} ${unit.op?.type} ${unit.op?.outputs} ${unit.op?.mark} ${inside}`;
  if (!known.has(look)) known.set(look, known.size);
  unit.look = known.get(look);
  return unit.look;
}

function foldMembers(members, unfolded) {
  const kept = [];
  for (let start = 0; start < members.length; ) {
    const [period, times] = repeatAt(members, start);
    const run = members.slice(start, start + period * times);
    const fold = { key: run[0].path, times, isFolded: !unfolded.has(run[0].path) };
    run.forEach((unit, position) => {
      const repeat = Math.floor(position / period);
      if (times > 1) unit.repeats = fold;
      if (times > 1 && fold.isFolded && !repeat) {
        unit.fold = fold;
        unit.twins = run.filter((_, at) => at % period === position);
      }
      if (repeat && fold.isFolded) alias(unit, run[position % period], fold, repeat);
      else kept.push(unit);
    });
    start += run.length;
  }
  return kept;
}

function repeatAt(members, start) {
  let best = [1, 1];
  for (let period = 1; period <= LONGEST_PERIOD; period++) {
    let end = start + period;
    while (end < members.length && members[end].look === members[end - period].look) end++;
    const times = Math.floor((end - start) / period);
    if (times < 2 || period * times <= best[0] * best[1]) continue;
    const [first, second] = [0, period].map((at) => members.slice(start + at, start + at + period));
    if (times >= MANY || (first.some((unit) => unit.members.length) && feeds(first, second))) {
      best = [period, times];
    }
  }
  return best;
}

function leavesOf(units) {
  return units.flatMap((unit) => (unit.members.length ? leavesOf(unit.members) : [unit]));
}

function feeds(first, second) {
  const earlier = new Set(leavesOf(first).map((leaf) => leaf.op));
  return leavesOf(second).some((leaf) => leaf.op.inputs.some((input) => earlier.has(input.op)));
}

function alias(unit, twin, fold, repeat) {
  unit.alias = { twin, fold, repeat };
  unit.members.forEach((member, position) => alias(member, twin.members[position], fold, repeat));
}

/** The unit that is drawn in place of one. */
export function standIn(unit) {
  return unit.alias ? standIn(unit.alias.twin) : unit;
}

/** Fold -> which of its repeats a unit lies in. */
function repeatsAround(unit) {
  const found = new Map();
  for (; unit.alias; unit = unit.alias.twin) found.set(unit.alias.fold, unit.alias.repeat);
  for (; unit; unit = unit.parent) if (unit.fold && !found.has(unit.fold)) found.set(unit.fold, 0);
  return found;
}

/** The links between stand-ins, without those from one repeat to another. */
export function linkAcrossFolds(links) {
  const kept = [];
  for (const link of links) {
    const { from, to } = link;
    if (!from.alias && !to.alias) kept.push(link);
    else if (from.alias?.fold !== to.alias?.fold) {
      const others = repeatsAround(to);
      const crosses = ([fold, repeat]) => others.has(fold) && others.get(fold) !== repeat;
      if (![...repeatsAround(from)].some(crosses)) {
        kept.push({ ...link, from: standIn(from), to: standIn(to) });
      }
    }
  }
  return kept;
}
