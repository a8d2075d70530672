"""The listener that traces a few of a program's own steps."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
import warnings
from typing import Callable, Hashable, Iterator

from visualizable._base.errors import VisualizableWarning, own_fault
from visualizable._graph.execution.worker import devices
from visualizable._graph.view import observations
from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.hooks import events, executions
from visualizable._tensorflow.hooks.executions import Execution, Listener, Signature
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph
from visualizable._tools.watch import seen
from visualizable._tools.watch.nan import epochs
from visualizable._tools.watch.steps import StepCounter

from . import function_traces, series_reports
from .eager_profiler import EagerProfiler
from .eager_series import EagerSeries, names_in
from .profile import Profile
from .profiler_pauses import PauseClock
from .profiler_samples import MOST_SERIES, RunSeries, Sample

_PATIENCE = 60  # A rare kind of step is waited for only this many steps.


class Profiler(Listener):
    """A profiler traces a program's first steps, and makes a profile of them.

    Args:
        on_done: This is called once with the profile: as soon as its steps are traced, or else
            from `finish`. It is not called if there is no profile.
        say: This is told why eager code has no profile. By default that is a warning.

    Attributes:
        eager: The listener for eager steps.
    """

    def __init__(
        self,
        on_done: Callable[[Profile], None] | None = None,
        say: Callable[[str], None] | None = None,
    ) -> None:
        self._say = say or _warn
        self._on_done, self._counter = on_done, StepCounter()
        self._lock, self._clock = threading.Lock(), PauseClock(self._counter)
        self._series: dict[Signature, RunSeries] = {}
        self._hooks: contextlib.ExitStack | None = None
        self._is_done = False
        self._profile: Profile | None = None
        self.eager = EagerProfiler(self._counter, self._ended_eager_step)
        self._eager_kinds: list[EagerSeries] = []
        self._later: tuple[EagerGraph, dict[Hashable, str]] | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Hear of graphs and of eager code while the context is open, and then finish."""
        with seen.reported(self._noted):
            try:
                with events.listening(self), op_hooks.following(self.eager):
                    yield
            finally:
                self.finish()

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        if self._is_done or execution.signature.effects.fills_queue or self.eager.claims(execution):
            return run()
        with self._lock:
            number, series = self._count(execution)
        clock = self._clock
        if execution.session is None:
            run = _waiting_for_devices(run)
        if number is None:
            return self._between_steps(execution, run)
        pause = clock.stop(epochs.of_callers(sys._getframe()))
        if series is None:
            run()
        else:
            self._measure(execution, run, series, Sample(number, 0.0, pause, None))
        if self._has_enough():
            self.finish()
        clock.start()

    def finish(self) -> Profile | None:
        """Stop tracing, and return the profile, or None if the program ran no step."""
        with self._lock:
            if self._is_done:
                return self._profile
            self._is_done = True
            self.eager.close()
            self._eager_kinds = series_reports.with_graphs(self.eager.series)
            measured = [series for series in self._whole_steps() if series.samples]
            self._series = {}
            if self._hooks is not None:
                self._hooks.close()
        if measured or self._eager_kinds:
            with _own_work("There is no profile"):
                if self._later is not None:
                    series_reports.hand_on(self._eager_kinds, *self._later)
                kinds = [*measured, *self._eager_kinds]
                self._profile = series_reports.make_profile(kinds, self._counter.trains)
        elif self.eager.excuse:
            self._say(f"There is no profile: {self.eager.excuse}.")
        self._let_go()
        if self._profile is not None and self._on_done is not None:
            self._on_done(self._profile)
        return self._profile

    def _ended_eager_step(self) -> None:
        with self._lock:  # The calls that stood in for steps are dropped.
            self._series = {at: series for at, series in self._series.items() if series.updates}
        if self._has_enough():
            self.finish()

    def _noted(self, graph: Graph) -> None:
        """Keep the times in the log when a later eager step takes the place of the first."""
        if isinstance(graph, EagerGraph) and observations.kept_on(graph).times is None:
            with _own_work("The log lacks the profile"):
                self._later = graph, names_in(graph, list(graph.made))  # Its ops are soon gone.
                if series_reports.hand_on(self._eager_kinds, *self._later):
                    alike = [series for series in self._eager_kinds if series.graph is graph]
                    series_reports.make_profile(alike, trains=True)
            if self._is_done:
                self._let_go()

    def _let_go(self) -> None:
        """Drop the graphs of eager steps, which hold the program's variables."""
        self._later = None
        for series in self.eager.series:
            series.graph = None

    def _count(self, execution: Execution) -> tuple[int | None, RunSeries | None]:
        """Return the number of a step, and its series if that wants more of them."""
        signature, trained = execution.signature, self._counter.trains
        number = self._counter.number(signature) or self._counter.prepared_by(signature)
        if number is None or self._is_done:
            return None, None
        if self._counter.trains != trained:  # The calls that stood in for steps are dropped.
            self._series, self._clock.ended = {}, None
        if self._hooks is None:
            self._hooks = contextlib.ExitStack()
            self._hooks.enter_context(events.listening(self._clock))
        if signature not in self._series and len(self._series) < MOST_SERIES:
            self._series[signature] = RunSeries(execution)
        series = self._series.get(signature)
        return number, None if series is None or series.is_complete else series

    def _between_steps(self, execution: Execution, run: Callable[[], None]) -> None:
        """Run what is no step, and add its time to the pause."""
        clock, started = self._clock, time.perf_counter()
        run()
        seconds = time.perf_counter() - started
        if _only_takes_input(execution):
            clock.waited += seconds
            return
        clock.calls, clock.in_calls = clock.calls + 1, clock.in_calls + seconds
        if execution.session is not None and epochs.rewinds(execution.signature):
            clock.rewound(sys._getframe())

    def _measure(
        self, execution: Execution, run: Callable[[], None], series: RunSeries, sample: Sample
    ) -> None:
        """Run a step, with a trace if one is due, and add what it showed to its series."""
        trace, seconds = None, 0.0

        def timed_run() -> None:
            nonlocal seconds
            started = time.perf_counter()
            run()
            seconds = time.perf_counter() - started

        is_due = not series.is_boundary(execution, sample.pause)
        if is_due and execution.session is not None:
            execution.wants_trace = True
            timed_run()
            trace = execution.metadata
        elif is_due and series.wants_trace:
            trace = function_traces.record(timed_run)
        else:
            timed_run()
        self._clock.was_traced = isinstance(trace, bytes)
        with self._lock:
            series.add(sample._replace(seconds=seconds, trace=trace))

    def _whole_steps(self) -> list[RunSeries]:
        kinds = self._series.values()
        return [series for series in kinds if not any(map(series.is_rest_of, kinds))]

    def _has_enough(self) -> bool:
        """Say whether the profile is due. Calls that stand in for steps wait for the end."""
        with self._lock:
            kinds = (*self._whole_steps(), *self.eager.series)
            regular = [series for series in kinds if series.count > 1]
        if not self._counter.trains:
            return False
        if self._counter.count >= _PATIENCE:  # The user's profiler may have kept ours waiting.
            return not regular or any(series.is_complete for series in regular)
        return bool(regular) and all(series.is_complete for series in regular)


@contextlib.contextmanager
def _own_work(failure: str) -> Iterator[None]:
    """Work unheard. A fault of ours must not stop the program."""
    try:
        with executions.unheard():
            yield
    except Exception as error:
        _warn(f"{failure}: {own_fault(error)}.")


def _warn(message: str) -> None:
    warnings.warn(message, VisualizableWarning, stacklevel=1)


def _waiting_for_devices(run: Callable[[], None]) -> Callable[[], None]:
    """Wait for earlier work now, and return a `run` that waits for its own.

    A function's call may return as soon as its ops are launched.
    """
    devices.wait()

    def run_to_the_end() -> None:
        run()
        devices.wait()

    return run_to_the_end


def _only_takes_input(execution: Execution) -> bool:
    """Say whether a session's run only fetches a batch, for the program to feed to its step."""
    signature = execution.signature
    if execution.session is None or not signature.effects.unrepeatable:
        return False
    ops = (signature.graph.get_operation_by_name(op_of(name)) for name in signature.fetches)
    return all(op_kinds.takes_batch(op.type) for op in ops)
