"""This module keeps each thread's tracker of decorated calls.

The tracker is dropped, with the frames that it holds, when the outermost decorated call returns.
"""

from __future__ import annotations

import threading
from types import FrameType
from typing import Any

from .._naming.callees import Callee, Role
from .._naming.calls import Expression
from .._naming.faults import Warner
from .._naming.instances import instance_of
from .._naming.spelling import spell
from .._naming.tracker import Tracker
from .._tensorflow import frames, thread_stack_hooks

_CONSTRUCTING = ("__init__", "__new__", "__call__")
_warner = Warner()


class _ThreadState(threading.local):
    tracker: Tracker | None = None
    is_replica = False
    replica_of: Expression | None = None


THREAD = _ThreadState()


def current_tracker() -> Tracker | None:
    """Return this thread's tracker, or None if no decorated code is running in or for it."""
    if THREAD.tracker is None and (THREAD.is_replica or thread_stack_hooks.is_watching()):
        THREAD.tracker = Tracker(THREAD.replica_of)
    return THREAD.tracker


def continue_from(expression: Expression | None) -> None:
    """Note that this thread is a replica that `expression` started."""
    THREAD.is_replica, THREAD.replica_of = True, expression


def name_instance(thing: Any, frame: FrameType | None) -> None:
    """Note the variable to which decorated code assigns `thing`, as `frame` initialises it."""
    try:
        tracker = current_tracker()
        assert tracker is not None
        expression, between = tracker.locate(frame)
        if expression is None or expression.call.instance is instance_of(thing):
            return  # No decorated code made the instance, or this is its `super().__init__()`.
        instance = instance_of(thing, new=True)
        if expression.site.target and all(
            below.f_code.co_name in _CONSTRUCTING or frames.is_library(below.f_code)
            for below in between
        ):
            instance.variable = spell(expression.site.target)
            expression.callee = Callee(Role.TRACKED)
    except Exception as error:
        _warner.fault(error)
