"""The callers of each function, which is traced once and may be called from many places."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from visualizable._base.walks import reach
from visualizable._tensorflow.protos.function_calls import called_functions
from visualizable._tensorflow.protos.op_kinds import CALLS, is_dataset_op
from visualizable._tensorflow.types import GraphDef, NodeDef

from .facts import Facts, Node


class CallSite(NamedTuple):
    """One op that runs a function."""

    node: Node
    position: int  # This is the op's position in its graph or function.
    within: str  # This names the function that holds the op, and is "" for the graph itself.
    function: str
    part: str  # This is "" for a call, and otherwise a word such as "then" or "body".
    is_call: bool  # A branch, a loop body and a dataset's function are traced where they are used.


class CallSites:
    """The ops that run each function of a view."""

    def __init__(self, graph_def: GraphDef, facts: Facts) -> None:
        self.of_function: dict[str, list[CallSite]] = defaultdict(list)
        self.inside: dict[str, list[CallSite]] = defaultdict(list)
        library = {body.signature.name: body.node_def for body in graph_def.library.function}
        of_datasets = set()
        for within, protos in {"": graph_def.node, **library}.items() if library else ():
            for position, (proto, node) in enumerate(zip(protos, facts.nodes_of(within))):
                for part, function in called_functions(proto, library):
                    site = CallSite(
                        node, position, within, function, part, is_call(proto, function)
                    )
                    self.of_function[function].append(site)
                    self.inside[within].append(site)
                    if is_dataset_op(proto.op) and part:
                        of_datasets.add(function)
        self._reached = self._with_callees({""})
        self.in_datasets = self._with_callees(of_datasets)  # `tf.data` runs these functions.

    def _with_callees(self, functions: set[str]) -> set[str]:
        return reach(functions, lambda outer: (site.function for site in self.inside[outer]))

    def leading_to(
        self, function: str, inner: tuple[CallSite, ...] = ()
    ) -> Iterator[tuple[CallSite, ...]]:
        """Yield each chain of calls from the graph to a function, with the outermost first."""
        if not function:
            yield inner
        elif all(site.function != function for site in inner):  # A function may call itself.
            for site in self.of_function[function]:
                if site.within in self._reached:
                    yield from self.leading_to(site.within, (site, *inner))


def is_call(proto: NodeDef, function: str) -> bool:
    """Say whether a NodeDef calls a function that other ops may call too."""
    return proto.op in CALLS or proto.op == function


def leading_back(node: Node, among: Sequence[Node]) -> Node:
    """Return the op whose statement stands for this one, which for a gradient is the forward op."""
    while node.forward is not None and among[node.forward].stack is not None:
        node = among[node.forward]
    return node


class Relocation:
    """A move of a function's stacks from the statement that traced it to one that calls it."""

    def __init__(self, table: CalledStacks, traced_at: int | None, called_at: int | None) -> None:
        self._table = table
        self._moved = {traced_at: called_at}
        self._unmoved: set[int | None] = {None}

    def __call__(self, start: int | None) -> int | None:
        """Return the row that stands for a stored one at this call."""
        waiting, row = [], start
        while row is not None and row not in self._moved and row not in self._unmoved:
            waiting.append(row)
            row = self._table.rows[row][0]
        if row not in self._moved:
            self._unmoved.update(waiting)
            return start
        for inner in reversed(waiting):
            caller, frame = self._table.rows[inner]
            self._moved[inner] = self._table.row(self._moved[caller], frame)
        return self._moved[start]


class CalledStacks:
    """A view's stacks, with those of its functions' ops at each call."""

    def __init__(self, facts: Facts) -> None:
        self.rows = list(facts.stacks)
        self.unmoved = Relocation(self, None, None)  # This serves the graph's own ops.
        self._facts = facts
        self._positions = {row: position for position, row in enumerate(self.rows)}

    def row(self, caller: int | None, frame: int) -> int:
        """Return the row of a caller and a frame, which is added if it is new."""
        if (caller, frame) not in self._positions:
            self._positions[caller, frame] = len(self.rows)
            self.rows.append((caller, frame))
        return self._positions[caller, frame]

    def entering(self, function: str, called_at: int | None) -> Relocation:
        """Return what moves a function's stacks to the call that has the row `called_at`."""
        if function not in self._facts.traced_at:
            return self.unmoved
        return Relocation(self, self._facts.traced_at[function], called_at)

    def along(self, calls: Sequence[CallSite]) -> Relocation:
        """Return what moves the stacks of the function at the end of a chain of calls."""
        relocate = self.unmoved
        for site in calls:
            if site.is_call:
                caller = leading_back(site.node, self._facts.nodes_of(site.within))
                relocate = self.entering(site.function, relocate(caller.stack))
        return relocate

    def facts(self) -> Facts:
        """Return the view's facts, with the rows that were added."""
        return replace(self._facts, stacks=tuple(self.rows))
