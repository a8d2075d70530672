"""Each thread's tracker of decorated calls.

It is kept beside the shadows on TensorFlow's thread-local graph stack, and is dropped, frames and
all, when the outermost decorated call returns.
"""

from __future__ import annotations

from types import FrameType
from typing import Any

from .._tensorflow import defaults, frames
from .callees import Callee, Role
from .calls import Statement
from .faults import Warner
from .instances import instance_of
from .spelling import spell
from .tracker import Tracker

TRACKER = "visualizable_tracker"
_REPLICA_OF = "visualizable_replica_of"
_CONSTRUCTING = ("__init__", "__new__", "__call__")
_warner = Warner()


def current_tracker() -> Tracker | None:
    thread = defaults.STACK.__dict__
    tracker: Tracker | None = thread.get(TRACKER)
    if tracker is None and ("get_default" in thread or _REPLICA_OF in thread):
        tracker = thread[TRACKER] = Tracker(thread.get(_REPLICA_OF))
    return tracker


def continue_from(statement: Statement | None) -> None:
    """This thread is a replica that `statement` started."""
    defaults.STACK.__dict__[_REPLICA_OF] = statement


def name_instance(thing: Any, frame: FrameType | None) -> None:
    """Called as `thing` is initialised from `frame`: note what decorated code assigns it to."""
    try:
        tracker = current_tracker()
        assert tracker is not None
        statement = tracker.locate(frame)
        if statement is None or statement.call.instance is instance_of(thing):
            return  # super().__init__()
        instance = instance_of(thing, new=True)
        if statement.site.target and all(
            below.f_code.co_name in _CONSTRUCTING or frames.is_library(below.f_code)
            for below in tracker.below
        ):
            instance.variable = spell(statement.site.target)
            statement.callee = Callee(Role.TRACKED)
    except Exception as error:
        _warner.fault(error)
