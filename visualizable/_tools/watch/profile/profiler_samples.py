"""The measurements of each kind of step, and the choice of which steps to trace."""

from __future__ import annotations

import abc
from collections import Counter, deque
from typing import Any, NamedTuple

from visualizable._graph.execution.worker.jobs import WARM_UPS
from visualizable._tensorflow.hooks.executions import Execution
from visualizable._tensorflow.types import RunMetadata

from .profiler_pauses import Pause

_SAMPLES = 7  # So many steps are measured after the warm-up.
# Stopping TensorFlow's profiler takes time, in which a slow pipeline gets ahead and so hides the
# wait for it. So only every third call of a function is traced.
_SPACING = 3
TRACES = 3  # So many steps are traced with that profiler.
MOST_SERIES = 8  # A script that makes a new op for each step has no end of kinds of step.


class Sample(NamedTuple):
    """A sample is what was measured of one step."""

    number: int
    seconds: float
    pause: Pause | None  # This came before the step.
    trace: RunMetadata | bytes | None  # The bytes are the events of a function's call.


class Series(abc.ABC):
    """A series holds the latest samples of one kind of step.

    Attributes:
        count: How many such steps have run.
        traced: The samples that have a trace.
        updates: Whether the steps update weights.
    """

    graph: Any = None
    is_function, updates = False, True

    def __init__(self) -> None:
        self.count = 0
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES)
        self.traced: list[Sample] = []

    @property
    @abc.abstractmethod
    def is_warm(self) -> bool:
        """Say whether the samples that a profile would use came after the warm-up."""

    @property
    @abc.abstractmethod
    def is_complete(self) -> bool:
        """Say whether enough steps have been measured."""

    @property
    def timed(self) -> list[Sample]:
        """List the samples that give the step's time."""
        return self.traced or list(self.samples)

    @property
    def includes_tracing(self) -> bool:
        """Say whether those may have been slowed by tracing."""
        return True


class RunSeries(Series):
    """The executions with one signature. Until the warm-up is over, only the last trace is kept."""

    def __init__(self, execution: Execution) -> None:
        super().__init__()
        self.signature = signature = execution.signature
        # The profile may be made after the program has let go of these.
        self.graph, self._owner = signature.graph, signature.owner()
        self.is_function, self.updates = execution.session is None, signature.effects.trains
        self._batches: Counter[int] = Counter()
        self._has_middle = False  # Some step was neither the first nor the short last of an epoch.
        self._traced_at = 0

    @property
    def batch(self) -> int:
        """Return the first size of what half of the steps or more are given, or else 0."""
        sizes = (size for size, count in self._batches.items() if 2 * count >= self.count)
        return max(sizes, default=0)

    def is_rest_of(self, other: RunSeries) -> bool:
        """Say whether these steps are a function's trace for the short last batch of each epoch."""
        is_same = self.is_function and other.is_function and self.graph.name == other.graph.name
        return is_same and 0 < self.batch < other.batch and self.count <= other.count

    @property
    def is_warm(self) -> bool:
        return (self._traced_at or self.count) > WARM_UPS

    @property
    def is_complete(self) -> bool:
        return len(self.traced) >= (TRACES if self.is_function else _SAMPLES)

    @property
    def wants_trace(self) -> bool:
        """Say whether to trace a function's next call. The first two are, in case no more come."""
        if self.count < WARM_UPS:
            return self.count < 2
        return self._traced_at <= WARM_UPS or self.count + 1 - self._traced_at >= _SPACING

    def is_boundary(self, execution: Execution, pause: Pause | None) -> bool:
        """Note a step that is about to run, and say whether to pass it over as an epoch's end.

        The first step of an epoch waits for buffers to fill, and the last may have a short batch.
        """
        shapes = (tuple(getattr(value, "shape", ())) for value in execution.values)
        batch = int(next(filter(None, shapes), (0,))[0])
        self._batches[batch] += 1
        is_short, is_first = batch < self.batch, pause is not None and pause.starts_epoch
        self._has_middle |= pause is not None and not (is_short or is_first)
        return self.count >= WARM_UPS and (is_short or (is_first and self._has_middle))

    def add(self, sample: Sample) -> None:
        """Keep a sample, and drop those of the warm-up that it makes needless."""
        self.count += 1
        if self.count <= WARM_UPS + 1:
            self.samples.clear()
        self.samples.append(sample)
        if sample.trace is not None:
            self.traced = [*self.traced, sample] if self._traced_at > WARM_UPS else [sample]
            self._traced_at = self.count
