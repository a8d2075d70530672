"""The callers of each function, which is traced once and may be called from many places."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterator, NamedTuple, Optional, Sequence

from visualizable._base.walks import grouped, reach
from visualizable._tensorflow.protos.function_calls import called_functions
from visualizable._tensorflow.protos.op_kinds import CALLS, is_dataset_op
from visualizable._tensorflow.types import GraphDef, NodeDef

from .facts import Facts, Node

# It takes a row of a function's stacks, and returns the row that stands for it at one call.
Relocation = Callable[[Optional[int]], Optional[int]]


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
        library = {body.signature.name: body.node_def for body in graph_def.library.function}
        sites, of_datasets = [], set()
        for within, protos in {"": graph_def.node, **library}.items() if library else ():
            for at, (proto, node) in enumerate(zip(protos, facts.nodes_of(within))):
                for part, name in called_functions(proto, library):
                    sites.append(CallSite(node, at, within, name, part, is_call(proto, name)))
                    if is_dataset_op(proto.op) and part:
                        of_datasets.add(name)
        self.of_node = grouped((id(site.node), site) for site in sites)
        self._of_function = grouped((site.function, site) for site in sites)
        callees = grouped((site.within, site.function) for site in sites)
        self._reached = reach([""], callees.__getitem__)
        self.in_datasets = reach(of_datasets, callees.__getitem__)  # `tf.data` runs these.

    def leading_to(
        self, function: str, inner: tuple[CallSite, ...] = ()
    ) -> Iterator[tuple[CallSite, ...]]:
        """Yield each chain of calls from the graph to a function, with the outermost first."""
        if not function:
            yield inner
        elif all(site.function != function for site in inner):  # A function may call itself.
            for site in self._of_function[function]:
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


def unmoved(row: int | None) -> int | None:
    """Leave a stack where it is, as for the graph's own ops."""
    return row


class CalledStacks:
    """A view's stacks, with those of its functions' ops at each call."""

    def __init__(self, facts: Facts) -> None:
        self.rows = list(facts.stacks)
        self._facts = facts
        self._positions = {row: position for position, row in enumerate(self.rows)}

    def _row(self, caller: int | None, frame: int) -> int:
        """Return the row of a caller and a frame, which is added if it is new."""
        if (caller, frame) not in self._positions:
            self._positions[caller, frame] = len(self.rows)
            self.rows.append((caller, frame))
        return self._positions[caller, frame]

    def entering(self, function: str, called_at: int | None) -> Relocation:
        """Return what moves a function's stacks to the call that has the row `called_at`."""
        if function not in self._facts.traced_at:
            return unmoved
        moved = {self._facts.traced_at[function]: called_at}
        staying: set[int | None] = {None}

        def relocate(start: int | None) -> int | None:
            waiting, row = [], start
            while row is not None and row not in moved and row not in staying:
                waiting.append(row)
                row = self.rows[row][0]
            if row not in moved:
                staying.update(waiting)
                return start
            for inner in reversed(waiting):
                caller, frame = self.rows[inner]
                moved[inner] = self._row(moved[caller], frame)
            return moved[start]

        return relocate

    def along(self, calls: Sequence[CallSite]) -> Relocation:
        """Return what moves the stacks of the function at the end of a chain of calls."""
        relocate: Relocation = unmoved
        for site in calls:
            if site.is_call:
                caller = leading_back(site.node, self._facts.nodes_of(site.within))
                relocate = self.entering(site.function, relocate(caller.stack))
        return relocate

    def facts(self) -> Facts:
        """Return the view's facts, with the rows that were added."""
        return replace(self._facts, stacks=tuple(self.rows))
