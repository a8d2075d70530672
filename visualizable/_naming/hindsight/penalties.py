"""The ops that only measure or store a weight, as opposed to those that compute with it."""

from __future__ import annotations

from typing import Sequence

from .tree import Tree, nearest

_BOOKKEEPING = ("Summary", "Save", "Restore", "Assign", "Initialized")
_REDUCTIONS = {"L2Loss", "Sum", "Mean", "Max", "Min", "EuclideanNorm"}


def only_bookkeeping(tree: Tree) -> list[bool]:
    """For each op, say whether it leads to nothing but summaries, saving and assignment."""
    aside = [False] * len(tree.ops)
    for index in reversed(range(len(tree.ops))):
        consumers = tree.consumers[index]
        aside[index] = any(word in tree.ops[index].type for word in _BOOKKEEPING) or (
            bool(consumers) and all(aside[consumer] for consumer in consumers)
        )
    return aside


def only_penalties(tree: Tree, is_weight: Sequence[bool]) -> list[bool]:
    """For each op, say whether it is part of reducing weights to a number before data meets them.

    Args:
        tree: The graph.
        is_weight: Whether each op is a variable or one of its parts.
    """
    sees_data = [False] * len(tree.ops)
    for index, op in enumerate(tree.ops):
        if not is_weight[index]:
            is_source = not op.inputs and op.type != "Const"
            sees_data[index] = is_source or any(sees_data[producer] for producer in op.inputs)
    derived = nearest(tree.scopes, tree.derived)
    penalty = [False] * len(tree.ops)
    for index in reversed(range(len(tree.ops))):
        if not sees_data[index]:
            forward = [penalty[user] for user in tree.consumers[index] if not derived[user]]
            penalty[index] = tree.ops[index].type in _REDUCTIONS or (bool(forward) and all(forward))
    return penalty
