/** Leaves units out of a picture. They stay members, so every other caption and figure stays. */

import { entryOf } from "./collections.js";

/**
 * @import { Op } from "./graph.js"
 * @import { Link, Tree, Unit } from "./tree.js"
 */

/**
 * Marks the leaves of some ops as hidden, and the boxes that hold nothing else.
 *
 * @param {Unit} unit @param {Set<Op>} ops
 */
export function markHidden(unit, ops) {
  const { members, op } = unit;
  for (const member of members) markHidden(member, ops);
  if (members.length ? members.every((member) => member.isHidden) : ops.has(op))
    unit.isHidden = true;
}

/**
 * Takes the marked units out of what a tree draws.
 *
 * @param {Tree} tree @returns {Tree}
 */
export function withoutHidden(tree) {
  for (const unit of tree.byPath.values())
    unit.children = unit.children.filter((child) => !child.isHidden);
  const byName = new Map([...tree.byName].filter(([, unit]) => !unit.isHidden));
  return { ...tree, byName, links: linksThrough(tree.links) };
}

/**
 * The model's data goes on through what is hidden, so that no step seems to come from nowhere.
 *
 * @param {Link[]} links
 */
function linksThrough(links) {
  /** @param {Link} link */
  const passes = ({ kind, to }) => kind === "data" && to.op.role === "op";
  /** @type {Map<Unit, Set<Link>>} */
  const entering = new Map();
  for (const link of links)
    if (link.to.isHidden && passes(link)) entryOf(entering, link.to, () => new Set()).add(link);
  /** @param {Link} last */
  const bridged = (last) => {
    const found = new Set(passes(last) ? [last] : []);
    for (const { from } of found) for (const link of entering.get(from) ?? []) found.add(link);
    return [...found]
      .filter(({ from }) => !from.isHidden)
      .map((link) => ({ ...link, to: last.to }));
  };
  return links
    .filter(({ to }) => !to.isHidden)
    .flatMap((link) => (link.from.isHidden ? bridged(link) : [link]));
}
