"""Runs the hindsight rules on one graph or function body."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Sequence

from .._naming.calls import Statement
from .._naming.recording import Notes
from .._naming.scopes import NameTable
from .boxes import Planned, find_boxes
from .crowds import fold_loops, limit_children
from .mirrors import find_mirrors, forward_ops
from .results import name_results
from .state import place_captured, place_variables
from .tree import Op, Tree, outwards


class Named(NamedTuple):
    """What hindsight found for one op."""

    name: str
    statement: Statement | None
    variable: str | None
    forward: int | None


def rename(
    ops: Sequence[Op],
    notes: Notes | None,
    reserved: Iterable[str] = (),
    captured: Mapping[str, str] | None = None,
) -> tuple[list[Named], dict[str, Planned]]:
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
        Named(moved.get(name, name), made, tree.received.get(i) or _assigned(made), forward[i])
        for i, (name, made) in enumerate(zip(names, tree.statements))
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


def _assigned(statement: Statement | None) -> str | None:
    """For an op that no variable received: what its statement assigns."""
    if statement is None:
        return None
    receivers = statement.passage.place.receivers
    return statement.site.target or (receivers[0].name if receivers else None)
