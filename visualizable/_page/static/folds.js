/** Folds the repeats that the analysis found, so that the first stands for all. */

/**
 * @typedef {object} Fold
 * @property {string} key The path of its first unit.
 * @property {number} times
 * @property {boolean} isFolded
 */

/** @param {string[][][]} runs @param {Set<string>} unfolded The keys of the folds that are open. */
export function foldRepeats(runs, byName, unfolded) {
  for (const run of runs) {
    // Showing constants, gradients or a pass's changes can make some repeats differ from the rest.
    const alike = [];
    for (const names of run) {
      const units = names.map((name) => byName.get(name)).filter((unit) => unit && !unit.alias);
      const look = `${units.map((unit) => unit.parent.path)} ${units.map(lookOf)}`;
      if (look === alike.at(-1)?.look) alike.at(-1).repeats.push(units);
      else alike.push({ look, repeats: [units] });
    }
    for (const { repeats } of alike) if (repeats[1]?.length) foldRun(repeats, unfolded);
  }
}

function lookOf(unit) {
  return (unit.look ??= `${unit.op?.type} ${unit.op?.mark} (${unit.members.map(lookOf)})`);
}

function foldRun(repeats, unfolded) {
  const [first] = repeats;
  const fold = {
    key: first[0].path,
    times: repeats.length,
    isFolded: !unfolded.has(first[0].path),
  };
  for (const unit of repeats.flat()) unit.repeats = fold;
  if (!fold.isFolded) return;
  first.forEach((unit, position) => {
    Object.assign(unit, { fold, twins: repeats.map((repeat) => repeat[position]) });
    unit.twins.forEach((twin, repeat) => repeat && alias(twin, unit, fold, repeat));
    unit.parent.children = unit.parent.children.filter((child) => !child.alias);
  });
}

function alias(unit, twin, fold, repeat) {
  unit.alias = { twin, fold, repeat };
  unit.members.forEach((member, position) => alias(member, twin.members[position], fold, repeat));
}

/** Returns the unit that is drawn in place of this one. */
export function standIn(unit) {
  return unit.alias ? standIn(unit.alias.twin) : unit;
}

/** Maps each fold around a unit to the repeat that the unit lies in. */
function repeatsAround(unit) {
  const found = new Map();
  for (; unit.alias; unit = unit.alias.twin) found.set(unit.alias.fold, unit.alias.repeat);
  for (; unit; unit = unit.parent) if (unit.fold && !found.has(unit.fold)) found.set(unit.fold, 0);
  return found;
}

/** Returns the links between stand-ins, without those from one repeat to another. */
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
