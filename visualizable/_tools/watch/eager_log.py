"""Chooses the eager steps that become runs of a log, and stops the capture once they are stored."""

from __future__ import annotations

from typing import Callable, NamedTuple, Optional, Sequence

from visualizable._base.errors import own_fault
from visualizable._naming.record.eager import chosen_ops
from visualizable._naming.record.eager.recorded_graphs import recorded_graph
from visualizable._naming.record.record import eager_namer
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_listeners import (
    MOST_OPS,
    Differentiated,
    EagerListener,
    Namer,
    Want,
)
from visualizable._tensorflow.eager.eager_ops import CallSite, EagerOp, EagerStep

STEP, CALL = "eager_step", "eager_call"
_MOST_TRIES = 8  # So many tapes at new places each have a step captured.
Store = Callable[[EagerGraph, Optional[EagerGraph], CallSite], None]
_CAPTURE = Want.NAMES | Want.STEPS


class _Stored(NamedTuple):
    graph: EagerGraph | None
    tapes: frozenset[CallSite]
    weights: frozenset[int | None]


class EagerLog(EagerListener):
    """Captures a program's first eager step, and later one for each tape at a new place.

    Args:
        store: This writes a graph, in the place of an earlier one if that is given. The site is
            that of its update, or of its first use of a weight.
        say: This tells the user one line.
    """

    wants = _CAPTURE

    def __init__(self, store: Store, say: Callable[[str], None]) -> None:
        self._store, self._say = store, say
        self._stored: list[_Stored] = []
        self._tapes: set[CallSite] = set()
        self._tries, self._trains = _MOST_TRIES, False

    def new_namer(self, differentiated: Differentiated) -> Namer:
        return eager_namer(differentiated)

    def entered_tape(self, site: CallSite) -> None:
        if site not in self._tapes and (self.wants or self._tries):
            self._tapes.add(site)
            self._tries -= not self.wants
            self.wants = _CAPTURE

    def ended_step(self, step: EagerStep) -> None:
        if not (self.wants and step.updates[-1].namer):  # It was of another thread.
            return
        self.wants, self._trains = Want.NOTHING, True
        weights = frozenset(source.tensor_id for op in step.updates for source in op.written)
        if step.is_whole and not any(weights <= one.weights for one in self._stored):
            graph = self._graph(STEP, lambda: chosen_ops.training(step))
            # A critic's step is part of that in which the generator trains too.
            part = next((one for one in self._stored if one.tapes < step.tapes), None)
            self._stored = [one for one in self._stored if one is not part]
            self._stored.append(_Stored(graph, frozenset(step.tapes), weights))
            if graph is not None:
                self._store(graph, part.graph if part else None, step.updates[-1].site)

    def trained_in_graph(self) -> None:
        self.wants, self._trains = Want.NOTHING, True

    def overflowed(self, step: EagerStep) -> None:
        if self.wants and step.began is not None:
            self._tries = 0
            self._say(f"eager code is no longer captured: one step has over {MOST_OPS:,} ops")
            self.wants = Want.NOTHING
        self.finished(step)

    def finished(self, rest: EagerStep) -> None:
        if self.wants and not self._trains:
            graph = self._graph(CALL, lambda: chosen_ops.most_frequent_call(rest.ops))
            if graph is not None:
                self._store(graph, None, next(op.site for op in graph.made if op.descent))
        self.wants = Want.NOTHING

    def failed(self, error: Exception) -> None:
        self._say(f"eager code is no longer captured; {own_fault(error)}")

    def _graph(self, name: str, choose: Callable[[], Sequence[EagerOp]]) -> EagerGraph | None:
        try:
            ops = choose()
            return recorded_graph(name, ops) if ops else None
        except Exception as error:
            self._say(f"{name}: not written; {own_fault(error)}")
            return None
