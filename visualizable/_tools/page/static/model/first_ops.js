/** Finds where a model starts, for the first view of a picture that is larger than the window. */

/** @import { Graph, Op } from "./graph.js" */

/**
 * Lists the input with the longest way through the model, the op that it goes on to, and then the
 * other inputs. A graph without inputs starts at the op with the longest way.
 *
 * @param {Pick<Graph, "ops">} graph
 */
export function firstOps({ ops }) {
  /** @type {Map<Op, number>} */
  const lengths = new Map();
  /** @param {Op} op */
  const lengthOf = (op) => lengths.get(op) ?? 0;
  /** @param {Op[]} some @returns {Op | undefined} */
  const longest = (some) => some.reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a), some[0]);
  const steps = ops.filter((op) => op.role === "op");
  const inputs = ops.filter((op) => op.role === "input");
  // Ops are listed as they were made, so only the edge that closes a loop leads to an earlier one.
  for (const op of [...inputs, ...steps].reverse())
    lengths.set(op, 1 + lengthOf(longest(op.consumers)));
  const first = longest(inputs.length ? inputs : steps);
  const next = first && longest(first.consumers.filter(lengthOf));
  return [first, next, ...inputs].filter(Boolean);
}
