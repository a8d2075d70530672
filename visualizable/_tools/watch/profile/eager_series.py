"""The measurements of one kind of eager step."""

from __future__ import annotations

from collections import deque
from typing import Hashable, NamedTuple, Sequence

from visualizable._graph.execution.worker.jobs import WARM_UPS
from visualizable._naming.record.eager.borrowed_names import places
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_ops import CallSite, EagerOp

from .eager_clock import Lap, Stretch
from .profiler_pauses import Pause, usual_pause
from .profiler_samples import TRACES, Sample, Series

_TIMED = 5  # So many untraced steps give the time.


class HeardOp(NamedTuple):
    """What is kept of an op of a traced step."""

    serial: int
    type: str
    site: CallSite
    place: Hashable  # This is the same for its like in any other step.
    is_gradient: bool


class StepTimes(NamedTuple):
    """The times of one step, and its ops if it was traced."""

    stretch: Stretch
    ops: Sequence[HeardOp] = ()


class EagerSeries(Series):
    """The steps with the same tapes.

    Attributes:
        names: The live name of each op of `graph`, by its place.
        has_all_names: Whether that graph is of a step that was named from its start.
        measured: The details of the samples, by their numbers.
        was_refused: Whether another profiler kept a step from being traced.
    """

    is_function = True  # Its graph is a function's.

    def __init__(self, tapes: frozenset[CallSite]) -> None:
        super().__init__()
        self.tapes, self.was_refused, self.has_all_names = tapes, False, False
        self.names: dict[Hashable, str] = {}
        self.measured: dict[int, StepTimes] = {}
        self._heard: deque[Stretch] = deque(maxlen=TRACES)  # the latest that were captured
        self._rank = (True, True, True)

    @property
    def is_warm(self) -> bool:
        return not self._rank[0]

    @property
    def is_complete(self) -> bool:
        return not (self.wants_trace or any(self._rank)) and len(self.samples) >= _TIMED

    @property
    def wants_trace(self) -> bool:
        """Say whether the kernels of more steps are needed."""
        return len(self.traced) < TRACES

    @property
    def timed(self) -> list[Sample]:
        return list(self.samples)

    @property
    def includes_tracing(self) -> bool:
        return self._rank[2]

    @property
    def tapes_per_step(self) -> int:
        """Return after how many tapes a step is over, or 0 if only the capture can tell that."""
        counts = {stretch.tapes for stretch in self._heard}
        within = [stretch.pause for stretch in self._heard if not stretch.pause.starts_epoch]
        is_plain = bool(within) and not any(pause.calls for pause in within)
        return counts.pop() if is_plain and len(counts) == 1 else 0

    def add(self, number: int, measured: StepTimes) -> None:
        """Keep a step's trace if one is wanted, and its time unless others are less disturbed."""
        stretch = measured.stretch
        sample = Sample(number, stretch.seconds, stretch.pause, None)
        if stretch.ticks:
            self._heard.append(stretch)
        if measured.ops and self.wants_trace:
            self.traced.append(sample)
        # While the profiler stops, a slow pipeline gets ahead.
        rank = number <= WARM_UPS, stretch.pause.follows_profiler, bool(measured.ops)
        if rank < self._rank:
            self._rank = rank
            self.samples.clear()
        if rank == self._rank:
            self.samples.append(sample)
        known = {**self.measured, number: measured}
        self.measured = {one.number: known[one.number] for one in (*self.samples, *self.traced)}

    def add_lap(self, number: int, lap: Lap) -> None:
        """Add a step that its tapes have timed. It is taken to pause as earlier ones did."""
        usual = usual_pause([stretch.pause for stretch in self._heard])
        if usual is None or lap.ends_epoch:
            return
        inside = [wait for wait in lap.waits if wait.place != usual.place]
        waited = sum(wait.seconds for wait in lap.waits if wait.place == usual.place)
        paused = min(usual.seconds - usual.waited + waited, lap.seconds)
        pause = Pause(paused, waited, usual.place, 0, 0.0, False, lap.is_first)
        self.add(number, StepTimes(Stretch(pause, lap.seconds - paused, inside, lap.is_captured)))


def names_in(graph: EagerGraph, ops: Sequence[EagerOp]) -> dict[Hashable, str]:
    """Return the live names that a graph has for the ops of a step, by their places."""
    return {place: graph.made[op].name for place, op in places(ops) if op in graph.made}
