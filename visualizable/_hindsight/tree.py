"""A private copy of one graph's planned scopes, for the hindsight rules to rearrange."""

from __future__ import annotations

from typing import Container, Iterator, NamedTuple, Sequence

from .._naming.calls import Expression
from .._naming.scopes import Kind, Scope, fixed
from .._record.recording import GraphNotes

_LAYER_KINDS = (Kind.CALL, Kind.RECURSION, Kind.SHARED, Kind.FIXED)


class TreeOp(NamedTuple):
    name: str  # in the live graph
    type: str
    inputs: Sequence[int]  # the ops that it takes data from


class Mirror(NamedTuple):
    """A scope that is named after another op, once that has its name."""

    prefix: str
    op: int
    suffix: str


class Tree:
    def __init__(self, ops: Sequence[TreeOp], notes: GraphNotes | None) -> None:
        self.ops = ops
        self.notes = notes
        self.index = {op.name: i for i, op in enumerate(ops)}
        self.root = fixed("")
        self._copies: dict[Scope, Scope] = {notes.root: self.root} if notes else {}
        self._by_path: dict[str, Scope] = {"": self.root}
        made = [notes.ops.get(op.name) if notes else None for op in ops]
        self.expressions: list[Expression | None] = [one and one.expression for one in made]
        self.scopes = [
            self.copy(one.scope) if one else self._at(op.name) for op, one in zip(ops, made)
        ]
        self.made_in = list(self.scopes)  # before any op is moved out to take its variable's name
        self.variables = {self.copy(s): key for s, key in notes.variables.items()} if notes else {}
        self.chosen = set(map(self.copy, notes.chosen)) if notes else set()
        self.layers = set(map(self.copy, notes.layers)) if notes else set()
        self.mirrors: dict[Scope, Mirror] = {}
        self.received: dict[int, str] = {}  # op -> the Python variable that held it
        self.consumers: list[list[int]] = [[] for _ in ops]
        for consumer, op in enumerate(ops):
            for producer in op.inputs:
                self.consumers[producer].append(consumer)

    def copy(self, scope: Scope) -> Scope:
        waiting = []
        outer: Scope | None = scope
        while outer is not None and outer not in self._copies:
            waiting.append(outer)
            outer = outer.parent
        parent = self.root if outer is None else self._copies[outer]
        for one in reversed(waiting):
            if one.kind is Kind.FIXED:
                parent = self._copies[one] = self._at(one.name)
            else:
                twin = Scope(parent, one.name, one.kind, one.original, one.inside)
                parent = self._copies[one] = twin
        return parent

    def is_layer(self, scope: Scope) -> bool:
        """A call, a module or a scope that the user opened, rather than the parts of one op."""
        return scope.kind in _LAYER_KINDS or scope in self.layers

    def unrecorded(self) -> list[Scope]:
        """The scopes known only from their ops' names, but for those that hold one op's parts."""
        return [scope for path, scope in self._by_path.items() if path not in self.index]

    def _at(self, path: str) -> Scope:
        """For what was not recorded: the place that it has."""
        if path not in self._by_path:
            inside, _, name = path.rpartition("/")
            self._by_path[path] = Scope(self._at(inside), name, Kind.REQUESTED, path, inside)
        return self._by_path[path]


def outwards(scope: Scope | None) -> Iterator[Scope]:
    """`scope`, and then each scope around it."""
    while scope is not None:
        yield scope
        scope = scope.parent


def is_within(scope: Scope, outer: Scope) -> bool:
    return any(one is outer for one in outwards(scope))


def nearest(scopes: Sequence[Scope], among: Container[Scope]) -> list[Scope | None]:
    """For each scope, the innermost one around it, itself included, that is `among` some."""
    known: dict[Scope | None, Scope | None] = {None: None}
    for scope in scopes:
        waiting = []
        outer: Scope | None = scope
        while outer is not None and outer not in known:
            if outer in among:
                known[outer] = outer
                break
            waiting.append(outer)
            outer = outer.parent
        known.update(dict.fromkeys(waiting, known[outer]))
    return [known[scope] for scope in scopes]
