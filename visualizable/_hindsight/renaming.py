"""Runs the hindsight rules on one graph or function body."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Sequence

from .._naming.calls import Expression
from .._naming.scopes import NameTable
from .._record.recording import GraphNotes, PlannedBox
from .boxes import find_boxes
from .gradient_names import find_derived_names, forward_ops
from .grouping import group_loop_turns, limit_children
from .results import name_results
from .tree import Tree, TreeOp, outwards
from .variable_homes import place_captured, place_variables


class NamedOp(NamedTuple):
    """Holds what hindsight found for one op."""

    name: str
    expression: Expression | None
    variable: str | None  # The op, or its statement, is assigned to this Python variable.
    forward: int | None  # A gradient op is the gradient of the op at this index.


def rename(
    ops: Sequence[TreeOp],
    notes: GraphNotes | None,
    reserved: Iterable[str] = (),
    captured: Mapping[str, str] | None = None,
) -> tuple[list[NamedOp], dict[str, PlannedBox]]:
    """Return each op's name in the view, and what each scope there stands for, by its path.

    Args:
        ops: The ops, in the graph's order.
        notes: What was recorded of the graph. Without that, only crowded scopes change.
        reserved: The names that no op may take.
        captured: A label for each placeholder that stands for a captured variable, by its name.
    """
    tree = Tree(ops, notes or GraphNotes(None, planner_id=-1))
    if notes is not None:
        find_derived_names(tree)
    forward = forward_ops(tree)
    if notes is not None:
        name_results(tree)
        place_variables(tree)
        place_captured(tree, captured or {})
    group_loop_turns(tree)
    names = allocate_names(tree, reserved, merges=notes is None)
    moved = limit_children(names)
    named = [
        NamedOp(moved.get(name, name), expression, _variable_of(tree, index), forward[index])
        for index, (name, expression) in enumerate(zip(names, tree.expressions))
    ]
    return named, find_boxes(tree, moved)


def allocate_names(tree: Tree, reserved: Iterable[str] = (), merges: bool = False) -> list[str]:
    """Turn each op's place in the tree into a name that no other op has."""
    used = set(reserved)
    table = NameTable({name.lower(): 1 for name in used}, merges=merges)
    names: list[str] = []
    for scope in tree.scopes:
        for outer in outwards(scope):
            if outer.interior is not None:
                break
            derived = tree.derived.get(outer)
            if derived is not None and derived.op < len(names):
                outer.name = derived.prefix + names[derived.op] + derived.suffix
        name = table.path(scope)
        names.append(table.unique(name, taken=True) if name in used else name)
        used.add(names[-1])
    return names


def _variable_of(tree: Tree, index: int) -> str | None:
    """Return the Python variable that received an op, or else the one its statement assigns."""
    expression = tree.expressions[index]
    if expression is None or index in tree.received:
        return tree.received.get(index)
    receivers = expression.statement.place.receivers
    return expression.site.target or (receivers[0].name if receivers else None)
