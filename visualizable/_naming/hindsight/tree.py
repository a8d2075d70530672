"""A private copy of one graph's planned scopes, for the hindsight rules to rearrange."""

from __future__ import annotations

from collections import defaultdict
from itertools import takewhile
from typing import TYPE_CHECKING, Collection, Container, Iterator, NamedTuple, Sequence

from visualizable._naming.core.scopes import Kind, NameTable, Scope, fixed
from visualizable._tensorflow.protos import op_kinds

if TYPE_CHECKING:  # A log is read without TensorFlow, which these import.
    from visualizable._naming.core.tracking.calls import Expression
    from visualizable._naming.record.recording import GraphNotes
    from visualizable._tensorflow.live.live_values import OpKey

_LAYER_KINDS = (Kind.CALL, Kind.RECURSION, Kind.SHARED, Kind.FIXED, Kind.LAYER)


class TreeOp(NamedTuple):
    """Describes one op by its live name, its type and the indexes of the ops that it reads."""

    name: str
    type: str
    inputs: Sequence[int]
    reads_argument: bool = False  # In a function's body, an argument is no op.

    @property
    def is_write(self) -> bool:
        """Say whether it changes the variable that is its first input."""
        return bool(self.inputs) and op_kinds.is_write(self.type)


class DerivedName(NamedTuple):
    """Says that a scope is named after the op at an index, once that op has its name."""

    prefix: str
    op: int
    suffix: str


class Tree:
    """Holds each op's place while the rules move it. An op is known by its index in `ops`.

    Attributes:
        scopes: The present place of each op.
        wired: The expression of each op, which in a Keras layer is the one that wired the layer.
        made_in: The place of each op before any was moved out to take its variable's name.
        variables: The checkpoint key for each variable's scope.
        chosen: The scopes that the user named.
        layers: The scopes that a layer or the user opened.
        steps: The scopes of a Keras model's methods that stand outside the model's own scope.
        named_layers: The scopes of the Keras layers that somebody gave a name.
        wired_at: For each Keras layer and function that wired some, a number that grows in time.
        derived: The scopes that are named after an op, such as `y_grad`.
        received: The Python variable that held an op.
        passed_to: The variables of outer statements that then received it too.
    """

    def __init__(self, ops: Sequence[TreeOp], notes: GraphNotes) -> None:
        self.ops = ops
        self.notes = notes
        self.index = {op.name: index for index, op in enumerate(ops)}
        self.index.update((alias, self.index[name]) for alias, name in notes.aliases.items())
        self.root = fixed("")
        self._copies: dict[Scope | None, Scope] = {None: self.root}
        self._by_path = {"": self.root}
        self._by_path.update((path, self.copy(at)) for path, at in notes.imported_in.items())
        recorded = [notes.ops.get(op.name) for op in ops]
        self.expressions = [note.expression if note else None for note in recorded]
        self.scopes = [
            self.copy(note.scope) if note else self._at(op.name) for op, note in zip(ops, recorded)
        ]
        self.table = NameTable({})  # This is replaced by the one that gives the ops their names.
        self.wired = self.expressions
        self.made_in = list(self.scopes)
        self.variables = {self.copy(scope): key for scope, key in notes.variables.items()}
        self.chosen = set(map(self.copy, notes.chosen))
        self.layers = set(map(self.copy, notes.layers))
        self.steps: set[Scope] = set()
        self.named_layers: set[Scope] = set()
        self.wired_at: dict[Scope, int] = {}
        self.derived: dict[Scope, DerivedName] = {}
        self.received: dict[int, str] = {}
        self.passed_to: dict[int, tuple[str, ...]] = {}
        self.consumers: list[list[int]] = [[] for _ in ops]
        for consumer, op in enumerate(ops):
            for producer in op.inputs:
                self.consumers[producer].append(consumer)

    def copy(self, scope: Scope) -> Scope:
        """Return this tree's copy of a recorded scope."""
        for planned in reversed(outwards_until(scope, self._copies)):
            parent = self._copies[planned.parent]
            copy = Scope(parent, planned.name, planned.kind, planned.original, planned.asked_in)
            self._copies[planned] = self._at(planned.name) if planned.kind is Kind.FIXED else copy
        return self._copies[scope]

    def target_scope(self, expression: Expression) -> Scope | None:
        """Return the scope that is named after what an expression assigns, if one was planned."""
        planned = expression.scopes.get(self.notes.planner_id)
        return self.copy(planned) if planned else None

    def index_of(self, key: OpKey | None) -> int | None:
        """Return the index of an op that the record saw, or None if it is not of this graph."""
        return self.index.get(key[1]) if key and key[0] == self.notes.graph_id else None

    def is_layer(self, scope: Scope) -> bool:
        """Say whether a scope is a call's, a module's or the user's, and not that of one op."""
        return scope.kind in _LAYER_KINDS or scope in self.layers

    def is_free(self, scope: Scope) -> bool:
        """Say whether a scope is neither a variable's nor one that the user named."""
        return scope not in self.chosen and scope not in self.variables

    def children(self, hidden: Collection[Scope] = ()) -> dict[Scope, dict[Scope, int]]:
        """Return each scope's children, each with its first op. Ops in `hidden` do not count."""
        children: dict[Scope, dict[Scope, int]] = defaultdict(dict)
        for index, (scope, hider) in enumerate(zip(self.scopes, nearest(self.scopes, hidden))):
            while hider is None and scope.parent and scope not in children[scope.parent]:
                children[scope.parent][scope] = index
                scope = scope.parent
        return children

    def unrecorded(self) -> list[Scope]:
        """List the scopes known only from ops' names, except those that hold one op's parts."""
        return [scope for path, scope in self._by_path.items() if path not in self.index]

    def _at(self, path: str) -> Scope:
        """Return the scope for a path that stays where it is."""
        if path not in self._by_path:
            prefix, _, name = path.rpartition("/")
            self._by_path[path] = Scope(self._at(prefix), name, Kind.REQUESTED, path, prefix)
        return self._by_path[path]


def outwards(scope: Scope | None) -> Iterator[Scope]:
    """Yield a scope, and then each scope around it."""
    while scope is not None:
        yield scope
        scope = scope.parent


def outwards_until(scope: Scope | None, seen: Container[Scope | None]) -> list[Scope]:
    """List a scope and those around it, stopping before the first that has been seen."""
    return list(takewhile(lambda outer: outer not in seen, outwards(scope)))


def is_within(scope: Scope, outer: Scope) -> bool:
    """Say whether a scope is `outer` or lies inside it."""
    return outer in outwards(scope)


def nearest(scopes: Sequence[Scope], among: Collection[Scope]) -> list[Scope | None]:
    """For each scope, find the innermost one around it, itself included, that is `among` some."""
    if not among:
        return [None] * len(scopes)
    found: dict[Scope | None, Scope | None] = {None: None}
    for innermost in scopes:
        for scope in reversed(outwards_until(innermost, found)):
            found[scope] = scope if scope in among else found[scope.parent]
    return [found[scope] for scope in scopes]
