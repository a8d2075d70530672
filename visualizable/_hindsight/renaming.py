"""Runs the hindsight rules on one graph or function body."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Sequence

from .._naming.calls import Expression
from .._naming.scopes import NameTable
from .._record.recording import GraphNotes, PlannedBox
from .boxes import find_boxes
from .gradient_names import find_mirrors, forward_ops
from .grouping import fold_loops, limit_children
from .results import name_results
from .tree import Tree, TreeOp, outwards
from .variable_homes import place_captured, place_variables


class NamedOp(NamedTuple):
    """What hindsight found for one op."""

    name: str
    expression: Expression | None
    variable: str | None
    forward: int | None


def rename(
    ops: Sequence[TreeOp],
    notes: GraphNotes | None,
    reserved: Iterable[str] = (),
    captured: Mapping[str, str] | None = None,
) -> tuple[list[NamedOp], dict[str, PlannedBox]]:
    tree = Tree(ops, notes)
    find_mirrors(tree)
    forward = forward_ops(tree)
    if notes is not None:
        name_results(tree, notes)
        place_variables(tree)
        place_captured(tree, captured or {})
    fold_loops(tree)
    names = _allocate(tree, reserved)
    moved = limit_children(names)
    named = [
        NamedOp(moved.get(name, name), made, tree.received.get(i) or _assigned(made), forward[i])
        for i, (name, made) in enumerate(zip(names, tree.expressions))
    ]
    return named, find_boxes(tree, moved)


def _allocate(tree: Tree, reserved: Iterable[str]) -> list[str]:
    used = set(reserved)
    table = NameTable({name.lower(): 1 for name in used}, merges=tree.notes is None)
    names: list[str] = []
    for scope in tree.scopes:
        for outer in outwards(scope):
            if outer.interior is not None:
                break
            mirror = tree.mirrors.get(outer)
            if mirror is not None and mirror.op < len(names):
                outer.name = mirror.prefix + names[mirror.op] + mirror.suffix
        name = table.path(scope)
        if name in used:
            name = table.unique(name, taken=True)
        used.add(name)
        names.append(name)
    return names


def _assigned(expression: Expression | None) -> str | None:
    """For an op that no variable received: what its expression assigns."""
    if expression is None:
        return None
    receivers = expression.statement.place.receivers
    return expression.site.target or (receivers[0].name if receivers else None)
