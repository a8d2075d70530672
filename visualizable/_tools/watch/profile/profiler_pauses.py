"""What a thread does between two steps, and which part of that belongs to a usual step."""

from __future__ import annotations

import threading
import time
from statistics import median
from types import FrameType
from typing import Hashable, NamedTuple, Sequence

from visualizable._base.text import cite
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import frames, purposes
from visualizable._tools.watch.steps import StepCounter


class Pause(NamedTuple):
    """A pause is the time between the end of one step and the start of the next."""

    seconds: float
    waited: float  # This is the part of it that went into taking a batch.
    place: str  # This is the file and line that took the batch, or "".
    calls: int  # So many other graphs ran, as they do for validation.
    in_calls: float
    starts_epoch: bool
    follows_profiler: bool

    @property
    def counted(self) -> float:
        """Return the time that belongs to the step. Of an epoch's end, only the wait does."""
        return self.waited if self.starts_epoch else self.seconds - self.in_calls


class PauseClock(threading.local, executions.Listener):
    """Adds up what one thread has done since its last step."""

    ended: float | None = None
    epoch: Hashable = None
    place = ""
    waited = in_calls = 0.0
    calls = 0
    is_rewound = was_traced = False

    def __init__(self, counter: StepCounter) -> None:
        self._counter = counter

    def took_batch(self, seconds: float, frame: FrameType) -> None:
        if self._is_validating(frame):
            return
        self.waited += seconds
        self.place = users_place(frame) or self.place

    def start(self) -> None:
        """Note that a step has ended."""
        self.ended, self.is_rewound = _program_time(), False
        self.waited, self.in_calls, self.calls = 0.0, 0.0, 0

    def rewound(self, frame: FrameType) -> None:
        """Note that an iterator starts over. Earlier batches were not for the step to come."""
        if not self._is_validating(frame):
            self.is_rewound, self.waited = True, 0.0

    def _is_validating(self, frame: FrameType) -> bool:
        return self._counter.trains and purposes.only_infers(frame)

    def stop(self, epoch: Hashable) -> Pause | None:
        """Return the pause before the step that starts now, or None if it is the first."""
        starts_epoch, self.epoch = self.is_rewound or epoch != self.epoch, epoch
        was_traced, self.was_traced = self.was_traced, False
        if self.ended is None:
            return None
        seconds = _program_time() - self.ended
        return Pause(
            seconds, self.waited, self.place, self.calls, self.in_calls, starts_epoch, was_traced
        )


def users_place(frame: FrameType) -> str:
    """Return the file and line of the user's code that has led to a frame, or ""."""
    for caller in with_callers(frame):
        if not frames.is_library(caller.f_code) and not keras_frames.is_keras(caller):
            return cite(caller.f_code.co_filename, caller.f_lineno)
    return ""


class UsualPause(NamedTuple):
    """The medians of some pauses."""

    seconds: float
    waited: float
    place: str
    starts_epoch: bool  # Every one of them ends an epoch.
    left_out: float  # Most steps are followed by so much validation or work on an epoch's end.


def usual_pause(pauses: Sequence[Pause]) -> UsualPause | None:
    """Return the medians of the pauses in which least else happened, or None if there are none."""
    if not pauses:
        return None

    def disturbance(pause: Pause) -> tuple[bool, int, bool]:
        return pause.starts_epoch, pause.calls, pause.follows_profiler

    least = min(map(disturbance, pauses))
    usual = [pause for pause in pauses if disturbance(pause) == least]
    return UsualPause(
        median(pause.counted for pause in usual),
        median(pause.waited for pause in usual),
        usual[-1].place,
        usual[-1].starts_epoch,
        median(pause.seconds - pause.counted for pause in usual),
    )


def _program_time() -> float:
    """Read a clock that stands still while a watch checks or copies the variables."""
    return time.perf_counter() - executions.THREAD.checking
