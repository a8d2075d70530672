"""Where TensorBoard shows each variable: in the call that made it, whatever its key is."""

from __future__ import annotations

import copy
from typing import Iterable, Mapping, NamedTuple

from visualizable._base.walks import postorder
from visualizable._naming.core.scopes import Kind, NameTable, Scope, last_part, nearest_path
from visualizable._naming.core.slots import primary_of
from visualizable._naming.core.spelling import stem


class GetVariable(NamedTuple):
    """A call of `get_variable`, which leaves all scopes before it makes the variable."""

    name: str  # A slot passes none: its key is the variable scope.
    inside: Scope | None  # the place of its caller's ops, if that is decorated code


class WeightPlaces:
    """The planned places of one graph's variables.

    A place gets its name only for a copy of the graph, so it never changes the number of a live op.
    """

    def __init__(self, table: NameTable) -> None:
        self.planned: dict[str, Scope] = {}  # by key
        self.calls: dict[str, GetVariable] = {}  # by key, for those that have no plan yet
        self._table = table

    def moves(self, variables: Iterable[str], originals: Mapping[str, str]) -> dict[str, str]:
        """Return the new name of each op that moves: a variable, its initializer and its slots.

        Args:
            variables: The keys of all variables, in the order in which they were made.
            originals: The original name of each op, by its present name.
        """
        table = self._table.copy()
        copies: dict[Scope, Scope] = {}
        shown: dict[str, str] = {}
        for key in variables:
            primary, call = primary_of(key, shown), self.calls.get(key)
            if primary and ((call and not call.name) or key.startswith(primary + "/")):
                is_moved = shown[primary] != primary
                shown[key] = shown[primary] + key.rpartition(primary)[2] if is_moved else key
            else:
                place = _place_of(key, call) if call else self.planned.get(key)
                shown[key] = table.path(_copied(place, copies)) if place else key
        moves: dict[str, str] = {}
        taken = set(originals)
        for op, original in originals.items():
            key = nearest_path(op, shown)
            # A function's scope may have a variable's name. Its ops had other names before.
            if key and f"{original}/".startswith(originals[key] + "/"):
                name = shown[key] + op[len(key) :]
                if name not in taken:
                    moves[op] = name
                    taken.add(name)
        return moves


def _place_of(key: str, call: GetVariable) -> Scope | None:
    """Plan the place of a variable that `get_variable` made. A partitioned one is several."""
    name, inside = call
    if inside and inside.path is None and stem(inside.name) == stem(last_part(inside.asked_in)):
        inside = inside.parent or inside  # slim enters its scope again, and makes no op there.
    if inside is None or not name:
        return inside
    start = f"/{key}/".rfind(f"/{name}/")
    name = key[start:] if start >= 0 else last_part(key)
    return Scope(inside, name, Kind.REQUESTED, key, key[: -len(name)].rstrip("/"))


def _copied(scope: Scope, copies: dict[Scope, Scope]) -> Scope:
    """Copy a scope and those around it, so that naming them leaves the plan as it is."""
    for outer in postorder([scope], lambda inner: filter(None, [inner.parent])):
        if outer not in copies:
            copies[outer] = copy.copy(outer)
            copies[outer].parent = outer.parent and copies[outer.parent]
    return copies[scope]
