"""Sees frames end before Python 3.12, with a trace function that is off inside TensorFlow.

Tracing all of TensorFlow would double the time of a build. So the call of a library function
switches tracing off, and leaves a mark among that frame's locals. Python frees the mark with the
frame, which switches tracing on again. Another's trace function is never replaced.
"""

from __future__ import annotations

import functools
import inspect
import opcode
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Callable

from visualizable._source.cache import per_code
from visualizable._source.compiled import frame_locals, locals_pointer
from visualizable._source.compiled.frame_locals import RESUMABLE, takes_snapshots, uses_snapshot
from visualizable._tensorflow.live import frames

# Tracing stops after this many lines and calls with no op, so a training loop runs at full speed.
PATIENCE = 200_000
_MARK = "<visualizable>"
_FRAME_GETTERS = {"_getframe", "currentframe", "stack", "walk_stack", "tb_frame", "trace"}
_RETURN = opcode.opmap["RETURN_VALUE"]
_ALWAYS_WRITES_BACK = sys.version_info < (3, 11)
_TraceFunction = Callable[[FrameType, str, object], None]


class ExitWatch:
    """Stands for one wish to hear that a frame has ended."""

    __slots__ = ("on_exit", "frame", "among")

    def __init__(self, on_exit: Callable[[], None]) -> None:
        self.on_exit: Callable[[], None] | None = on_exit
        self.frame: FrameType | None = None
        self.among: ExitWatches | None = None

    def cancel(self) -> None:
        """Let go of the frame, and report nothing."""
        frame, among = self.frame, self.among
        self.on_exit = self.frame = self.among = None
        if among is not None and not any(other.frame for other in among.held.get(id(frame), ())):
            among.held.pop(id(frame), None)


class ExitWatches:
    """Keeps the watches that hold a frame of one thread, by the frame's id."""

    def __init__(self) -> None:
        self.held: dict[int, list[ExitWatch]] = {}

    def hold(self, watch: ExitWatch, frame: FrameType) -> None:
        watch.frame, watch.among = frame, self
        self.held.setdefault(id(frame), []).append(watch)

    def end(self, key: int) -> None:
        """Report that the frame with this id has ended, if it is watched."""
        if key in self.held:
            _report(self.held.pop(key, []))

    def sweep(self, frame: FrameType | None) -> None:
        """Report the frames that ended unseen: all but generators and those waiting for `frame`."""
        gone = dict(self.held)
        while frame is not None and gone:
            gone.pop(id(frame), None)
            frame = frame.f_back
        for key, watches in gone.items():
            if any(one.frame and not one.frame.f_code.co_flags & RESUMABLE for one in watches):
                self.end(key)


def _report(watches: list[ExitWatch]) -> None:
    for watch in watches:
        if watch.on_exit is not None:
            watch.on_exit()
            watch.on_exit = watch.frame = None


class _Mark:
    """Lives among the locals of a library's frame, and tells a tracer when they are freed."""

    __slots__ = ("_tracer", "_key", "_caller")

    def __init__(self, tracer: ExitTracer, frame: FrameType) -> None:
        self._tracer, self._key, self._caller = tracer, id(frame), id(frame.f_back)

    def __del__(self) -> None:
        self._tracer.freed(self._key, self._caller)


@per_code
def _takes_mark(code: CodeType) -> bool:
    """Say whether the frames of `code` end when they first leave, and never show their locals."""
    is_function = bool(code.co_flags & inspect.CO_OPTIMIZED) and not code.co_flags & RESUMABLE
    # One that only reads the frames that it is given, as in `traceback`, never sees its own.
    is_given_frames = takes_snapshots(code) and _FRAME_GETTERS.isdisjoint(code.co_names)
    is_library = frames.is_library(code) or frames.is_keras_loop(code)
    return is_function and (is_library or is_given_frames) and not uses_snapshot(code)


def _shows_snapshot(frame: FrameType) -> bool:
    return uses_snapshot(frame.f_code) or locals_pointer.is_held(frame)


class ExitTracer:
    """Traces the innermost watched frame of one thread, while no library function runs under it."""

    def __init__(self, watches: ExitWatches) -> None:
        self._watches = watches
        self._thread = threading.get_ident()
        self._marked: dict[int, list[ExitWatch]] = {}  # These do not hold their frames.
        self._hook: weakref.ref[_TraceFunction] | None = (
            None  # This is set while our trace function is.
        )
        self._spare: _TraceFunction | None = None  # This is that function while it is off.
        self._traced: FrameType | None = None
        self._is_stand_in = False  # The traced frame only waits for the watched one.
        self._has_raised = False
        self._patience = PATIENCE

    def add(self, watch: ExitWatch, frame: FrameType) -> None:
        """Start watching a frame of the running stack."""
        self._patience = PATIENCE
        if id(frame) in self._marked:
            self._marked[id(frame)].append(watch)
        elif _takes_mark(frame.f_code) and not self._is_taken():
            self._mark(frame).append(watch)
        else:
            self._watches.hold(watch, frame)

    def freed(self, key: int, caller: int) -> None:
        """Go on after a marked frame, which an exception's traceback may have kept until now."""
        watches = self._marked.pop(key, None)
        if watches:
            _report(watches)
        if self._watches.held:
            frame = sys._getframe(1).f_back
            if frame is not None and id(frame) == caller:
                if caller in self._watches.held and self._patience > 0 and sys.gettrace() is None:
                    return self._trace(frame)
            if threading.get_ident() == self._thread:
                self._watches.sweep(frame)
                self.steer(frame)

    def switch_off(self) -> None:
        """Take our trace function off the thread and the frame."""
        self._leave_frame()
        if self._hook is not None and sys.gettrace() is self._hook():
            # A mark may be freed just as Python is about to call the function, to which it then
            # holds no reference. So the function must outlive being switched off.
            self._spare, self._hook = self._hook(), None
            sys.settrace(None)

    def _is_taken(self) -> bool:
        """Say whether the thread has a trace function that is not ours."""
        tracer = sys.gettrace()
        return tracer is not None and (self._hook is None or tracer is not self._hook())

    def _mark(self, frame: FrameType) -> list[ExitWatch]:
        if id(frame) not in self._marked:
            self._marked[id(frame)] = []
            frame.f_locals[_MARK] = _Mark(self, frame)
        return self._marked[id(frame)]

    def steer(self, frame: FrameType | None) -> None:
        """Switch tracing on or off, given the frame that runs next."""
        library, held, may_take = None, self._watches.held, False
        while frame is not None and id(frame) not in held:
            if _takes_mark(frame.f_code):
                library = frame
            may_take = may_take or takes_snapshots(frame.f_code)
            frame = frame.f_back
        if frame is None or self._patience <= 0 or self._is_taken():
            self.switch_off()
        elif library is not None:
            self.switch_off()
            self._mark(library)
        elif may_take:
            self.switch_off()
        else:
            self._trace(frame)

    def _trace(self, watched: FrameType) -> None:
        """Trace a frame. An event refills its snapshot, so a caller stands in if that is in use."""
        if self._traced is not None:
            self._leave_frame()
        frame = watched
        while _shows_snapshot(frame) and not takes_snapshots(frame.f_code) and frame.f_back:
            frame = frame.f_back
        if takes_snapshots(frame.f_code):  # It may take any frame's, so none can stand in.
            return self.switch_off()
        if frame.f_trace is None:
            self._traced, self._is_stand_in, self._has_raised = frame, frame is not watched, False
            frame.f_trace = self._on_event
        if sys.gettrace() is None:
            # Only the thread holds this now, so it dies when another trace function replaces it.
            hook, self._spare = self._spare or self._on_event, None
            self._hook = weakref.ref(hook, self._leave_frame)
            sys.settrace(hook)

    def _leave_frame(self, _: object = None) -> None:
        """Stop tracing the frame. Before 3.10 its line would stand still with tracing off."""
        frame, self._traced = self._traced, None
        if frame is not None:
            frame.f_trace_lines = True
            if frame.f_trace == self._on_event:
                frame.f_trace = None

    def _on_event(self, frame: FrameType, event: str, value: object) -> None:
        code = frame.f_code
        if event == "return" or (_ALWAYS_WRITES_BACK and (code.co_freevars or code.co_cellvars)):
            # Python writes `f_locals` back to the frame after this returns, which would undo what
            # another thread has just assigned. These two locals refresh it with no switch between.
            last: set[None] = set()
            refresh = weakref.ref(last, functools.partial(getattr, frame, "f_locals"))  # noqa: F841
        self._patience -= 1
        if event == "call":
            self._on_call(frame)
        elif self._is_stand_in:
            self._watches.sweep(frame)
            self.steer(frame)
        elif event == "exception":
            self._has_raised = True
        elif self._patience <= 0 and event == "line":
            frame.f_trace_lines = False  # The next call stops the tracing, and restores this.
        if event == "return":
            if self._has_ended(frame, value):
                self._watches.end(id(frame))
            self.steer(frame.f_back)

    def _on_call(self, frame: FrameType) -> None:
        if self._patience <= 0 or not self._watches.held:
            self._pause(frame)
        elif takes_snapshots(frame.f_code):
            self._pause(frame)
            if _takes_mark(frame.f_code):
                self._mark(frame)
        elif _takes_mark(frame.f_code):
            # Each `tf.name` on 1.15 runs this short method, which is cheaper to trace than to mark.
            if frame.f_code.co_name != "__getattribute__":
                self.switch_off()
                self._mark(frame)
        elif id(frame) in self._watches.held:  # A watched generator goes on.
            self._trace(frame)

    def _pause(self, called: FrameType) -> None:
        """Switch off at a call, and empty the copies of its callers' locals that tracing made."""
        traced = self._traced
        self.switch_off()
        for caller in frame_locals.with_callers(called.f_back if traced else None):
            frame_locals.read_locals(caller)
            if caller is traced:
                break

    def _has_ended(self, frame: FrameType, value: object) -> bool:
        """Say whether a "return" event is the frame's end, and not a `yield` or an `await`."""
        code = frame.f_code
        if not code.co_flags & RESUMABLE or code.co_code[frame.f_lasti] == _RETURN:
            return True
        return self._has_raised and value is None
