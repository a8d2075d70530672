/** Leaves units out of a picture. They stay members, so every other caption and figure stays. */

import { entryOf } from "./collections.js";
import { isScalar } from "./graph.js";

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
 * The model's data goes on through what is hidden, so that no step seems to come from nowhere. Through
 * hidden gradients only a scalar goes on, so that the loss still leads to the optimizer.
 *
 * @param {Link[]} links
 */
function linksThrough(links) {
  /** @param {Link} link */
  const isForward = ({ kind, to }) => kind === "data" && to.op.role === "op";
  /** @param {Link} link */
  const isBackward = ({ kind, from }) =>
    kind === "gradient" ||
    kind === "step" ||
    (kind === "saved" && from.op.role === "op" && isScalar({ op: from.op, port: 0 }));
  /** @type {Map<Unit, Set<Link>>} */
  const entering = new Map();
  for (const link of links)
    if (link.to.isHidden) entryOf(entering, link.to, () => new Set()).add(link);
  /** @param {Link} last */
  const bridged = (last) => {
    const passes = last.kind === "step" ? isBackward : isForward;
    const found = new Set(passes(last) ? [last] : []);
    for (const { from } of found)
      for (const link of entering.get(from) ?? []) if (passes(link)) found.add(link);
    return [...found]
      .filter(({ from }) => !from.isHidden)
      .map((link) => ({
        ...link,
        kind: link.kind === "saved" ? link.kind : last.kind,
        to: last.to,
      }));
  };
  return links
    .filter(({ to }) => !to.isHidden)
    .flatMap((link) => (link.from.isHidden ? bridged(link) : [link]));
}
