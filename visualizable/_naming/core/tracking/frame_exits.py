"""Tells a tracker when a frame ends, so that holding the frame keeps none of its locals alive.

Exits are reported only while a record is open. A tracker must cope with one that is reported late
or never, as happens before Python 3.12 while another trace function is set.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

from visualizable._base import patches
from visualizable._base.patches import Edits, Reach
from visualizable._source.cache import CodeTable

from .exit_tracing import ExitTracer, ExitWatch, ExitWatches

_MONITORING: Any = getattr(sys, "monitoring", None)
_SPARE_TOOLS = (4, 3)  # Python sets the other ids aside for debuggers, coverage and profilers.
# Python 3.11.0 can crash if the stack is read while a frame's locals are being freed.
_CAN_TRACE = _MONITORING is None and sys.version_info[:3] != (3, 11, 0)


class _ThreadExits(threading.local):
    def __init__(self) -> None:
        self.watches = ExitWatches()
        self.tracer = ExitTracer(self.watches)


class Reporter(NamedTuple):
    """Holds one way to hear of exits. `start` follows the last `add` for a stack."""

    add: Callable[[ExitWatch, FrameType], None]
    start: Callable[[], None]


_THREAD = _ThreadExits()
reporter: Reporter | None = None


def watch(frame: FrameType, on_exit: Callable[[], None]) -> ExitWatch | None:
    """Have `on_exit` called as a running function's frame ends, or return None if it cannot be."""
    current = reporter
    if current is None or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return None
    started = ExitWatch(on_exit)
    current.add(started, frame)
    return started


def reported() -> ContextManager[None]:
    """Report exits, in all threads, while the context is open."""
    return (_MONITORED if _MONITORING else _TRACED).applied(None)


@contextlib.contextmanager
def _reporting(current: Reporter) -> Iterator[None]:
    global reporter
    reporter = current
    try:
        yield
    finally:
        reporter = None
        _THREAD.tracer.switch_off()


@patches.declare(
    "Before Python 3.12, a trace function if there is none, and a mark in the locals of the "
    "library frame that switches it off",
    "It is on only while a recorded function that made an op runs outside TensorFlow and Keras's "
    "loops.",
    Reach.THREAD,
)
def _TRACED(edits: Edits[None]) -> None:
    tracing = Reporter(
        lambda started, frame: _THREAD.tracer.add(started, frame),
        lambda: _THREAD.tracer.steer(sys._getframe(1)),
    )
    if _CAN_TRACE:
        edits.enter(_reporting(tracing))


@patches.declare(
    "From Python 3.12, a `sys.monitoring` tool that hears of returns",
    "It lasts while any `record` block is open, and for all of `run`.",
)
def _MONITORED(edits: Edits[None]) -> None:
    tool = next((tool for tool in _SPARE_TOOLS if _MONITORING.get_tool(tool) is None), None)
    if tool is not None:
        edits.enter(_monitoring(tool))


@contextlib.contextmanager
def _monitoring(tool: int) -> Iterator[None]:
    """Ask `sys.monitoring` for the returns of watched code, and for every exit by an exception."""
    events = _MONITORING.events
    instrumented: CodeTable[weakref.ref[CodeType]] = CodeTable()

    def add(started: ExitWatch, frame: FrameType) -> None:
        code = frame.f_code
        if id(code) not in instrumented.by_id:
            instrumented.put(code, weakref.ref(code))
            _MONITORING.set_local_events(tool, code, events.PY_RETURN)
        _THREAD.watches.hold(started, frame)

    _MONITORING.use_tool_id(tool, "visualizable")
    _MONITORING.register_callback(tool, events.PY_RETURN, _on_exit)
    _MONITORING.register_callback(tool, events.PY_UNWIND, _on_exit)
    _MONITORING.set_events(tool, events.PY_UNWIND)
    try:
        with _reporting(Reporter(add, start=lambda: None)):
            yield
    finally:
        _MONITORING.set_events(tool, 0)
        for code in filter(None, [known() for known in list(instrumented.by_id.values())]):
            _MONITORING.set_local_events(tool, code, 0)
        _MONITORING.free_tool_id(tool)


def _on_exit(code: CodeType, offset: int, value: object) -> None:
    _THREAD.watches.end(id(sys._getframe(1)))
