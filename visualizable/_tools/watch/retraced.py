"""Which of the graphs that one line builds again and again get a run of their own."""

from __future__ import annotations

import weakref
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Generic, Hashable, Iterator, TypeVar

from visualizable._graph.view.log.outlines import outline
from visualizable._tensorflow.live import export, variable_objects
from visualizable._tensorflow.protos.tensor_shapes import live_sizes
from visualizable._tensorflow.types import Graph, GraphDef

MOST_ALIKE = 6  # This is enough for a full and a short batch of each of three datasets.
Run = TypeVar("Run", bound=Hashable)


class _Member:
    """A graph of a family, as it was when it joined. One that waits is kept alive."""

    def __init__(self, graph: Graph, waits: bool) -> None:
        self.waiting = graph if waits else None
        self._graph, self._version = weakref.ref(graph), graph.version

    @property
    def has_grown(self) -> bool:
        """Tell whether it is due to be written again. A function is not, whatever a tape adds."""
        graph = self._graph()
        if graph is None or getattr(graph, "building_function", True):
            return False
        return bool(graph.version != self._version)


@dataclass
class _Alike(Generic[Run]):
    """The graphs of one origin and outline."""

    members: dict[Run, _Member] = field(default_factory=dict)
    first: Run | None = None  # This was written like them, though it may have grown since.
    left_out: int = 0
    is_passing: bool = False  # Some graph has only looked like this on its way.


def outline_of(graph: Graph, graph_def: GraphDef | None = None) -> str:
    """Return a live graph's outline. Its GraphDef is exported unless it is given."""
    shapes = [variable_objects.describe(used).shape for used in variable_objects.used_by(graph)]
    if graph.building_function:  # It does not list the variables that are passed to it.
        reads = (op for op in graph.get_operations() if op.type == "ReadVariableOp")
        shapes += {live_sizes(op.outputs[0].shape) for op in reads}
    return outline(export.graph_def(graph)[0] if graph_def is None else graph_def, shapes)


class Retraced(Generic[Run]):
    """Sorts runs into families, of which only the first few members are written.

    A graph may grow after it has first run, and a function that makes variables is traced twice. So
    a graph that looks as earlier ones did on their way is not written at once. It waits until it
    changes too, or until the program's end shows that it is complete.
    """

    def __init__(self) -> None:
        self._families: dict[Hashable, _Alike[Run]] = defaultdict(_Alike)
        self._joined: weakref.WeakKeyDictionary[Run, _Alike[Run]] = weakref.WeakKeyDictionary()

    def join(self, run: Run, family: Hashable, graph: Graph) -> None:
        """Count a run that has been written."""
        joined = self._joined[run] = self._leave_for(run, family)
        joined.members[run], joined.first = _Member(graph, waits=False), joined.first or run

    def holds_back(self, run: Run, family: Hashable, graph: Graph) -> bool:
        """Tell whether a graph is not to be written now, and if so count it."""
        joined = self._leave_for(run, family)
        alike = sum(not member.has_grown for member in joined.members.values())
        if alike >= MOST_ALIKE:
            joined.left_out += 1
        elif joined.is_passing or alike < len(joined.members):
            joined.members[run] = _Member(graph, waits=True)
        else:
            return False
        self._joined[run] = joined
        return True

    def _leave_for(self, run: Run, family: Hashable) -> _Alike[Run]:
        """Take back what was counted for a run before, and return the family that it is of now."""
        left, joined = self._joined.pop(run, None), self._families[family]
        if left is not None:
            left.is_passing |= left is not joined
            if left.members.pop(run, None) is None:
                left.left_out -= 1
        return joined

    def waiting(self) -> list[Graph]:
        """List the graphs that have not changed as the earlier ones did."""
        members = (one for family in self._families.values() for one in family.members.values())
        return [member.waiting for member in members if member.waiting is not None]

    def left_out(self) -> Iterator[tuple[Run, int]]:
        """Yield the first run of each family that has lost some, with their number."""
        for family in self._families.values():
            first = next(iter(family.members), family.first)
            if first and family.left_out:
                yield first, family.left_out
