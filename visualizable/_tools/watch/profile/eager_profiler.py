"""The listener that measures eager steps: one is named, three are traced, and five are timed.

Where all steps are alike, those five are not captured, and their tapes tell where they end.
"""

from __future__ import annotations

import contextlib
import weakref
from typing import Callable, Hashable

from visualizable._base.errors import own_fault
from visualizable._naming.record.eager import chosen_ops
from visualizable._naming.record.eager.borrowed_names import places
from visualizable._naming.record.eager.recorded_graphs import recorded_graph
from visualizable._naming.record.record import eager_namer
from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.eager.eager_listeners import (
    MOST_OPS,
    Differentiated,
    EagerListener,
    Namer,
    Want,
)
from visualizable._tensorflow.eager.eager_ops import CallSite, EagerStep, next_serial
from visualizable._tensorflow.hooks import events
from visualizable._tensorflow.hooks.executions import Execution, Signature
from visualizable._tools.watch.eager_log import STEP
from visualizable._tools.watch.steps import StepCounter

from .eager_clock import EagerClock
from .eager_series import EagerSeries, HeardOp, StepTimes, names_in
from .profiler_samples import MOST_SERIES

_NAMING = Want.STEPS | Want.NAMES
_MOST_TAPES = 32  # So many tapes at new places each have a step named.
_MOST_AWAITED = 16  # So many steps may pass until such a tape comes again, as a generator's does.
_MOST_CALLS = 3  # After so many passes or functions with no step, only a tape wakes the listener.
_MOST_IN_GRAPH = 8  # So many steps of functions may come between two eager ones.
_UNTRAINED = "no eager step that updates a weight was seen. Other code is timed in a tf.function"
_UNAPPLIED = "tapes were used in eager code, but no update of a weight was seen"
_TOO_FEW = "it takes two eager steps in one loop, as the first is slowed by the naming of its ops"
_RECORDED = "every eager step was slowed by the naming of its ops, as it is inside `record`"


class EagerProfiler(EagerListener):
    """Measures the eager steps of the first thread that trains.

    Args:
        counter: It numbers the steps.
        on_step: This is called after each.

    Attributes:
        excuse: Why there would be no profile of the eager code so far, or "" if there was none.
    """

    def __init__(self, counter: StepCounter, on_step: Callable[[], None]) -> None:
        self._counter, self._on_step = counter, on_step
        self._series: dict[frozenset[CallSite], EagerSeries] = {}
        self._places: set[Hashable] = set()  # those of the ops that any step's graph has
        self._clock: EagerClock | None = None
        self._hooks = contextlib.ExitStack()
        self._tapes: set[CallSite] = set()
        self._entered: list[tuple[int, CallSite]] = []  # the tapes of the step that is running
        self._awaited: set[CallSite] = set()  # No step with these has been named from its start.
        self._lapped: EagerSeries | None = None  # Its steps are timed by their tapes.
        self._claimed: weakref.WeakSet[Signature] = weakref.WeakSet()  # These apply gradients.
        self._calls = self._in_graph = 0  # These count since the last tape.
        self._patience = 0
        self._is_late = False  # The naming has begun in the middle of the step that is running.
        self._is_mixed = False  # Functions train too, as steps of their own.
        self._is_closed, self.excuse, self.wants = False, "", _NAMING

    @property
    def series(self) -> list[EagerSeries]:
        """List the kinds of step that have been seen."""
        return list(self._series.values())

    def claims(self, execution: Execution) -> bool:
        """Say whether a call that is about to run belongs to the eager training, and time it."""
        capture, clock = op_hooks.current(), self._clock
        if capture is None or execution.session is not None:
            return False
        signature = execution.signature
        is_beside = bool(self._series) and not signature.effects.trains
        if not (is_beside or signature in self._claimed or capture.is_in_step(execution.values)):
            self._calls += 1
            if self._clock is None and self._calls >= _MOST_CALLS:
                self._rest()  # The capture would slow the profile of these calls.
                capture.wake()
            return False
        if signature.effects.trains:
            self._claimed.add(signature)
        if clock is not None and clock.capture is capture:
            clock.calling()
        return True

    def new_namer(self, differentiated: Differentiated) -> Namer:
        return eager_namer(differentiated)

    def entered_tape(self, site: CallSite) -> None:
        clock = self._own_clock()
        if clock is None:
            return
        self.excuse = self.excuse if self._series else _UNAPPLIED
        self._calls = self._in_graph = 0
        if self._lapped is not None:
            if site in self._lapped.tapes:
                return
            clock.reset()
            self._entered.clear()
        self._entered.append((next_serial(), site))
        if site not in self._tapes and len(self._tapes) < _MOST_TAPES:
            self._tapes.add(site)
            self._awaited.add(site)
            self._is_late |= Want.NAMES not in self.wants
            self._patience = _MOST_AWAITED
        self._lapped = None
        self.wants = _NAMING if self._awaited else self.wants | Want.STEPS

    def _end_lap(self, clock: EagerClock) -> None:
        series = self._lapped
        lap = series and clock.end_lap(series.tapes_per_step)
        if series and lap:
            with clock.standing_still():
                series.count += 1
                series.add_lap(self._counter.count_step(), lap)
                self._on_step()

    def ended_step(self, step: EagerStep) -> None:
        clock = self._own_clock() if self.wants else None
        if clock is None:
            return
        with clock.standing_still():
            try:
                number = self._counter.count_eager(step)
                if number is None:  # It only sets something, such as a rate, between two steps.
                    return
                series = self._series_of(step)
                self._measure(step, number, series, clock)
                self._plan(series, clock)
            except Exception as error:
                self.failed(error)
            self._on_step()

    def _series_of(self, step: EagerStep) -> EagerSeries:
        """Return the series of a step, and give it the step's graph if that has more names."""
        last = step.updates[-1].serial  # A later tape is the next step's.
        tapes = frozenset(site for serial, site in self._entered if serial < last)
        self._entered = [(serial, site) for serial, site in self._entered if serial > last]
        series = self._series.get(tapes) or EagerSeries(tapes)
        if len(self._series) < MOST_SERIES:
            self._series[tapes] = series
        if Want.NAMES in self.wants and step.is_whole and step.updates[-1].namer:
            if not series.has_all_names and tapes in self._series:
                series.graph = recorded_graph(STEP, chosen_ops.training(step))
                series.names = names_in(series.graph, step.ops)
                series.has_all_names = not self._is_late
                self._places.update(series.names)
            self._awaited -= set() if self._is_late else tapes
        self._is_late, self._patience = False, self._patience - 1
        if self._patience <= 0:
            self._awaited.clear()
        return series

    def _measure(
        self, step: EagerStep, number: int, series: EagerSeries, clock: EagerClock
    ) -> None:
        placed = list(places(step.ops))
        own = [op for place, op in placed if place in self._places or op.is_gradient]
        own += [*step.updates, *(op for op, _ in step.results if op.inputs)]
        first, last = min(op.serial for op in own), max(op.serial for op in own)
        clock.ran_outside([op for _, op in placed if op.serial < first])
        stretch = clock.end_step(first, last)
        clock.ran_outside([op for _, op in placed if op.serial > last])
        series.count += 1
        series.was_refused |= clock.was_refused
        if self.excuse != _RECORDED:  # The block may have ended before its last step is told.
            self.excuse = _RECORDED if Want.VIEWS in clock.capture.wants else _TOO_FEW
        if stretch is not None and step.is_whole and Want.NAMES not in stretch.ticks[-1].wants:
            window = stretch.ticks[0].window
            is_traced = window is not None and window is stretch.ticks[-1].window
            inside = ((place, op) for place, op in placed if is_traced and op.serial <= last)
            heard = [HeardOp(op.serial, op.type, op.site, at, op.is_gradient) for at, op in inside]
            series.add(number, StepTimes(stretch, heard))

    def _plan(self, latest: EagerSeries, clock: EagerClock) -> None:
        """Choose what to do in the next step: to name it, to trace it, or only to time it."""
        regular = [one for one in self._series.values() if one.count > 1 or one is latest]
        clock.wants_trace = any(one.wants_trace for one in regular)
        clock.end_trace(after=MOST_OPS // 2 if clock.wants_trace else 0)
        is_plain = regular == [latest] and not (clock.wants_trace or self._is_mixed)
        self._lapped = latest if is_plain and latest.tapes_per_step and not self._awaited else None
        self.wants = _NAMING if self._awaited else Want.NOTHING if self._lapped else Want.STEPS

    def ended_pass(self, step: EagerStep) -> None:
        self.excuse, self._calls = self.excuse or _UNTRAINED, self._calls + 1
        clock = self._clock
        if not self._series and self._calls >= _MOST_CALLS:
            self._rest()
        elif self.wants and clock and clock.capture is op_hooks.current():
            if clock.capture.step.began is not None:
                return
            clock.ran_outside(step.ops)
            clock.forget_until(step.ops[-1].serial)

    def trained_in_graph(self) -> None:
        self._in_graph += 1
        self._is_mixed = any(series.count > 1 for series in self._series.values())
        if self._in_graph > (_MOST_IN_GRAPH if self._is_mixed else len(self._series)):
            self._rest()  # Functions have taken over, and their profile needs the profiler.

    def overflowed(self, step: EagerStep) -> None:
        if step.began is not None and self.wants:
            self.close()
            self.excuse = f"an eager step has over {MOST_OPS:,} ops"
        elif not self._series:
            self._rest()

    def failed(self, error: Exception) -> None:
        self.close()
        self.excuse = own_fault(error)

    def close(self) -> None:
        """Want nothing more. What has been measured stays."""
        self._rest()
        self._is_closed = True

    def _rest(self) -> None:
        """Let the program run at its full speed, until it enters a tape."""
        self.wants, self._tapes, self._awaited = Want.NOTHING, set(), set()
        self._drop_clock()

    def _drop_clock(self) -> None:
        clock, self._clock, self._lapped, self._entered = self._clock, None, None, []
        self._hooks.close()
        if clock is not None:
            clock.capture.stopwatch, clock.wants_trace = None, False
            clock.reset()

    def _own_clock(self) -> EagerClock | None:
        """Return the clock of the calling thread, or None if another thread has it."""
        capture, clock = op_hooks.current(), self._clock
        if self._is_closed or capture is None:
            return None
        if clock is None or (clock.capture is not capture and not self._is_taken(clock)):
            self._drop_clock()
            clock = self._clock = capture.stopwatch = EagerClock(capture, self._end_lap)
            self._hooks.enter_context(events.listening(clock))
        return clock if clock.capture is capture else None

    def _is_taken(self, clock: EagerClock) -> bool:
        """Say whether a clock's thread trains, or is in its first step."""
        has_begun = bool(self._series) or clock.capture.step.began is not None
        return has_begun and clock.capture.thread.is_alive()
