"""Which run of a log each graph of eager code is written to.

Every step that is looked at gets a graph of its own, so a run takes the one that shows most.
"""

from __future__ import annotations

import weakref
from typing import Generic, Iterable, NamedTuple, TypeVar

from visualizable._graph.view import observations
from visualizable._graph.view.log.labels import TRAINING, Label
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_ops import CallSite
from visualizable._tensorflow.types import Graph

from .eager_log import STEP

Run = TypeVar("Run")


class _ShownGraph(NamedTuple):
    """The graph that a run shows, which may be gone."""

    graph: weakref.ref[EagerGraph]
    name: str
    sites: set[CallSite]
    is_observed: bool
    has_times: bool
    has_blame: bool

    def may_join(self, old: _ShownGraph) -> bool:
        """Say whether two graphs may share a run. No NaN or profile is lost by that."""
        if not self.is_observed:
            return old.is_observed
        return not old.has_blame and (self.has_times or not old.has_times)


class EagerRuns(Generic[Run]):
    """Gives a run the graph of a later step, if a watch has seen something in that."""

    def __init__(self) -> None:
        self._shown: dict[Run, _ShownGraph] = {}

    def like(self, graph: Graph) -> Run | None:
        """Return the run of the same code, if a watch has seen something in either."""
        if not isinstance(graph, EagerGraph):
            return None
        new = _shown(graph)
        shared = {
            run: len(old.sites & new.sites)
            for run, old in self._shown.items()
            if old.name == new.name and new.may_join(old)
        }
        return max(filter(shared.get, shared), key=shared.__getitem__, default=None)

    def offer(self, run: Run, graph: Graph) -> None:
        """Have a run show a graph, unless that would lose what a watch has seen."""
        if isinstance(graph, EagerGraph):
            old, new = self._shown.get(run), _shown(graph)
            if old is None or new.is_observed or not old.is_observed:
                self._shown[run] = new

    def is_due(self, run: Run, graph: Graph, others: Iterable[Label | None]) -> bool:
        """Say whether to write a graph. A mere call is left out if the `others` show its model."""
        if not isinstance(graph, EagerGraph):
            return True
        shown = self._shown.get(run)
        if shown is None or shown.graph() is not graph:
            return False
        if graph.name == STEP or shown.is_observed:
            return True
        is_traced = _only_calls_functions(graph)
        return not any(
            one and (one.kind == TRAINING or is_traced and one.function) for one in others
        )


def _shown(graph: EagerGraph) -> _ShownGraph:
    times, _, blame = observed = observations.kept_on(graph)
    sites = set(filter(None, graph.sites.values()))
    return _ShownGraph(
        weakref.ref(graph), graph.name, sites, any(observed), bool(times), bool(blame)
    )


def _only_calls_functions(graph: EagerGraph) -> bool:
    """Say whether the variables of a graph are all used inside the functions that it calls."""
    handles = (one for one in graph.inputs if one.dtype.name == "resource")
    return all("PartitionedCall" in op.type for one in handles for op in one.consumers())
