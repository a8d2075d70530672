"""This module keeps what was measured of each kind of step, and says when to trace one."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

from .._execution.jobs import WARM_UPS
from .._tensorflow.executions import Execution

_SAMPLES = 7  # So many steps are measured after the warm-up.
# Stopping TensorFlow's profiler takes time, in which a slow pipeline gets ahead and so hides the
# wait for it. So only every third call of a function is traced.
_SPACING = 3
_FUNCTION_TRACES = 3


class Pause(NamedTuple):
    """A pause is the time between the end of one step and the start of the next."""

    seconds: float
    waited: float  # This is the part of it that went into taking a batch.
    place: str  # This is the file and line that took the batch, or "".
    follows_profiler: bool


class Sample(NamedTuple):
    """A sample is what was measured of one step."""

    number: int
    seconds: float
    pause: Pause | None  # This came before the step.
    trace: Any  # This is a session's `RunMetadata`, the events of a function's call, or None.


class Series:
    """A series holds the latest samples of the steps with one signature.

    Attributes:
        count: How many such steps have run.
        traced: The samples that have a trace. Until the warm-up is over, it is the last one only.
        fed_shapes: The shapes of a function's arguments at its first call, by their live names.
    """

    def __init__(self, execution: Execution) -> None:
        self.signature = signature = execution.signature
        # The profile may be made after the program has let go of these.
        self.graph, self._owner = signature.graph, signature.owner()
        self.is_function = execution.session is None
        arguments = zip(signature.feeds, execution.values) if self.is_function else ()
        self.fed_shapes = {name: tuple(value.shape) for name, value in arguments}
        self.count, self._traced_at = 0, 0
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES)
        self.traced: list[Sample] = []

    @property
    def is_warm(self) -> bool:
        """Say whether the samples that a profile would use came after the warm-up."""
        return (self._traced_at or self.count) > WARM_UPS

    @property
    def is_complete(self) -> bool:
        """Say whether enough steps have been traced."""
        return len(self.traced) >= (_FUNCTION_TRACES if self.is_function else _SAMPLES)

    @property
    def wants_trace(self) -> bool:
        """Say whether to trace a function's next call. The first two are, in case no more come."""
        if self.count < WARM_UPS:
            return self.count < 2
        return self._traced_at <= WARM_UPS or self.count + 1 - self._traced_at >= _SPACING

    def add(self, sample: Sample) -> None:
        """Keep a sample, and drop those of the warm-up that it makes needless."""
        self.count += 1
        if self.count <= WARM_UPS + 1:
            self.samples.clear()
        self.samples.append(sample)
        if sample.trace is not None:
            self.traced = [*self.traced, sample] if self._traced_at > WARM_UPS else [sample]
            self._traced_at = self.count
