"""When each op, tape and batch of an eager thread came, on a clock without the capture's time."""

from __future__ import annotations

import contextlib
import threading
import time
from bisect import bisect_left
from types import FrameType
from typing import Callable, ContextManager, Iterator, NamedTuple, Sequence

from visualizable._tensorflow.eager.capture import Capture
from visualizable._tensorflow.eager.eager_listeners import MOST_OPS, Stopwatch, Want
from visualizable._tensorflow.eager.eager_ops import EagerOp, next_serial
from visualizable._tensorflow.hooks.executions import Listener
from visualizable._tensorflow.live import purposes

from . import function_traces
from .eager_traces import Window
from .profiler_pauses import Pause, users_place

_MOST_TICKS = 2 * MOST_OPS  # TensorFlow's profiler drops the events of more ops than this.


class Tick(NamedTuple):
    """The capture has heard of one op. The ops that it made of that have the next serials."""

    serial: int
    began: float  # Only a function's start is known. For any other op this is `ended`.
    ended: float
    window: Window | None
    wants: Want


class Wait(NamedTuple):
    """One wait for a batch, with the file and line that took it."""

    ended: float
    seconds: float
    place: str


class Stretch(NamedTuple):
    """The time from the end of one step to that of the next."""

    pause: Pause
    seconds: float  # This is what follows the pause.
    waits: list[Wait]  # These and the ticks came after the pause.
    is_captured: bool
    ticks: Sequence[Tick] = ()  # A lap has none.
    tapes: int = 0
    leads: bool = False  # The first op came before any tape, so its kernel ran in the pause.


class Lap(NamedTuple):
    """The time from the first tape of one step to that of the next."""

    seconds: float
    waits: list[Wait]
    ends_epoch: bool
    is_first: bool  # The profiler has stopped in it.
    is_captured: bool  # Another listener has kept the capture on.


class EagerClock(Stopwatch, Listener):
    """Follows the thread of one capture, and calls `on_tape` as each tape is entered.

    Attributes:
        wants_trace: Whether to start the profiler. That is done at an update, as the end of a step
            shows only once the next has begun.
        was_refused: Whether another profiler has kept ours from starting.
    """

    def __init__(self, capture: Capture, on_tape: Callable[[EagerClock], None]) -> None:
        self._on_tape = on_tape
        self.capture, self.wants_trace, self.was_refused = capture, True, False
        self._lost, self._stopped = 0.0, 0.0
        self._window: Window | None = None
        self._mark: ContextManager[object] | None = None
        self._called: float | None = None
        self.reset()

    def reset(self) -> None:
        """Forget all that has happened, so that the step which is running is not measured."""
        self._ended: Tick | None = None
        self._ticks: list[Tick] = []
        self._waits: list[Wait] = []
        self._tapes: list[float] = []
        self._rewinds: list[float] = []
        self._others: tuple[float, float] | None = None  # A model ran outside a step for so long.
        self.end_trace()

    def _now(self) -> float:
        return (self._stopped or time.perf_counter()) - self._lost

    def stop(self) -> None:
        self._stopped = time.perf_counter()
        now, serial = self._now(), next_serial()
        window = self._window if self._window and self._window.is_open else None
        self._ticks.append(Tick(serial, self._called or now, now, window, self.capture.wants))
        self._called = None
        if window is not None:
            self._mark = window.mark(serial)
            self._mark.__enter__()

    def start(self) -> None:
        mark, self._mark = self._mark, None
        if mark is not None:
            mark.__exit__(None, None, None)
            self.end_trace(after=_MOST_TICKS)
        elif self.wants_trace and self.capture.step.updates:
            stop = function_traces.begin()
            self._window, self.was_refused = stop and Window(stop), stop is None
        if len(self._ticks) > 2 * _MOST_TICKS:
            self.reset()
        self._go_on()

    def _go_on(self) -> None:
        self._lost += time.perf_counter() - self._stopped
        self._stopped = 0.0

    @contextlib.contextmanager
    def standing_still(self) -> Iterator[None]:
        """Leave the time of some work of ours out."""
        was_running, self._stopped = not self._stopped, self._stopped or time.perf_counter()
        try:
            yield
        finally:
            if was_running:
                self._go_on()

    def end_trace(self, after: int = 0) -> None:
        """Stop the profiler, if it has traced so many ops."""
        if self._window is not None and self._window.marks >= after:
            self._window.close()
            self._window = None

    def calling(self) -> None:
        """Note that a function is about to run."""
        self._called = self._now()

    def entered_tape(self) -> None:
        self._tapes.append(self._now())
        self._on_tape(self)

    def took_batch(self, seconds: float, frame: FrameType) -> None:
        if threading.current_thread() is self.capture.thread:
            with self.standing_still():
                if not purposes.only_infers(frame):  # Else the batch is for validation.
                    self._waits.append(Wait(self._now(), seconds, users_place(frame)))
                    del self._waits[:-_MOST_TICKS]  # No tape may ever come to end the lap.

    def rewound(self, frame: FrameType) -> None:
        if threading.current_thread() is self.capture.thread:
            with self.standing_still():
                if not purposes.only_infers(frame):  # Each `predict` has an iterator of its own.
                    self._rewinds = [*self._rewinds[-1:], self._now()]

    def ran_outside(self, ops: Sequence[EagerOp]) -> None:
        """Note some ops between two steps. From their first use of a weight on, they are a call."""
        uses = (op for op in ops if any(source.is_weight for source, _ in op.inputs))
        first = next((self._position(op.serial) for op in uses if not op.written), -1)
        if first >= 0:
            last = max(self._position(op.serial) for op in ops if op.descent)
            began = self._others[0] if self._others else self._ticks[first].began
            self._others = began, self._ticks[last].ended

    def forget_until(self, serial: int) -> None:
        """Let go of the ticks up to that of an op which is in no step."""
        del self._ticks[: self._position(serial) + 1]
        began = self._others[0] if self._others else self._now()
        self._waits = [wait for wait in self._waits if wait.ended < began]

    def _position(self, serial: int) -> int:
        """Return which tick is an op's, or -1 if none is."""
        return bisect_left(self._ticks, (serial,)) - 1

    def end_step(self, first: int, last: int) -> Stretch | None:
        """End the step between two serials, and return its times if the one before was seen."""
        start, end, before = self._position(first), self._position(last), self._ended
        if end < 0:
            return None
        ticks, self._ended = self._ticks[max(start, 0) : end + 1], self._ticks[end]
        ended = self._ended.ended
        stretch = None if before is None or start < 0 else self._stretch(before, ticks)
        del self._ticks[: end + 1]
        self._waits = [wait for wait in self._waits if wait.ended > ended]
        self._tapes = [at for at in self._tapes if at > ended]
        self._rewinds = [at for at in self._rewinds if at > ended]
        self._others = None
        return stretch

    def _stretch(self, before: Tick, ticks: list[Tick]) -> Stretch:
        began, ended = min([ticks[0].began, *self._tapes]), ticks[-1].ended
        called, returned = (min(at, began) for at in self._others or (began, began))
        rewound = max((at for at in self._rewinds if at < began), default=None)
        between = [
            wait
            for wait in self._waits
            if (rewound or 0) < wait.ended <= began and not called <= wait.ended <= returned
        ]
        pause = Pause(
            began - before.ended,
            sum(wait.seconds for wait in between),
            between[-1].place if between else "",
            int(returned > called),
            returned - called,
            rewound is not None,
            before.window is not None and before.window is not ticks[-1].window,
        )
        inside = [wait for wait in self._waits if began < wait.ended <= ended]
        tapes = sum(at <= ended for at in self._tapes)
        return Stretch(pause, ended - began, inside, True, ticks, tapes, began == ticks[0].ended)

    def end_lap(self, tapes: int) -> Lap | None:
        """Return the times of a step with so many tapes, if the latest tape is the next step's."""
        if len(self._tapes) <= tapes:
            return None
        began, ended = self._tapes[0], self._tapes[-1]
        waits = [wait for wait in self._waits if wait.ended > began]
        is_rewound = any(at > began for at in self._rewinds)
        lap = Lap(ended - began, waits, is_rewound, self._ended is not None, bool(self._ticks))
        self.reset()
        self._tapes.append(ended)
        return lap
