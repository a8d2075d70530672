"""Each thread's tracker of decorated calls.

It is kept beside the shadows on TensorFlow's thread-local graph stack, and is dropped, frames and
all, when the outermost decorated call returns.
"""

from __future__ import annotations

from types import FrameType
from typing import Any

from .._naming.callees import Callee, Role
from .._naming.calls import Expression
from .._naming.faults import Warner
from .._naming.instances import instance_of
from .._naming.spelling import spell
from .._naming.tracker import Tracker
from .._tensorflow import frames, thread_stack_hooks

TRACKER = "visualizable_tracker"
_REPLICA_OF = "visualizable_replica_of"
_CONSTRUCTING = ("__init__", "__new__", "__call__")
_warner = Warner()


def current_tracker() -> Tracker | None:
    thread = thread_stack_hooks.STACK.__dict__
    tracker: Tracker | None = thread.get(TRACKER)
    if tracker is None and ("get_default" in thread or _REPLICA_OF in thread):
        tracker = thread[TRACKER] = Tracker(thread.get(_REPLICA_OF))
    return tracker


def continue_from(expression: Expression | None) -> None:
    """This thread is a replica that `expression` started."""
    thread_stack_hooks.STACK.__dict__[_REPLICA_OF] = expression


def name_instance(thing: Any, frame: FrameType | None) -> None:
    """Called as `thing` is initialised from `frame`: note what decorated code assigns it to."""
    try:
        tracker = current_tracker()
        assert tracker is not None
        expression = tracker.locate(frame)
        if expression is None or expression.call.instance is instance_of(thing):
            return  # super().__init__()
        instance = instance_of(thing, new=True)
        if expression.site.target and all(
            below.f_code.co_name in _CONSTRUCTING or frames.is_library(below.f_code)
            for below in tracker.below
        ):
            instance.variable = spell(expression.site.target)
            expression.callee = Callee(Role.TRACKED)
    except Exception as error:
        _warner.fault(error)
