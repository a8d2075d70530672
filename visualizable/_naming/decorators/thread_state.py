"""Each thread's tracker of decorated calls.

The tracker is dropped, with the frames that it holds, when the outermost decorated call returns.
"""

from __future__ import annotations

import sys
import threading
from itertools import takewhile
from types import FrameType

from visualizable._naming.core import wiring
from visualizable._naming.core.faults import Warner
from visualizable._naming.core.spelling import spell
from visualizable._naming.core.tracking.callees import Callee, Role
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.core.tracking.instances import instance_of
from visualizable._naming.core.tracking.notable_code import is_dispatch
from visualizable._naming.core.tracking.recording_tracker import RecordingTracker
from visualizable._naming.core.tracking.tracker import Tracker
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._tensorflow.hooks import thread_stack_hooks
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.live.authors import OWN_CODE

_CONSTRUCTING = ("__init__", "__new__", "__call__")
_warner = Warner()


class DecoratedTracker(Tracker):
    """Follows decorated calls. Once they make a Keras layer, it also keeps a tracker for that."""

    _for_wiring: Tracker | None = None

    def for_wiring(self) -> Tracker:
        """Return a tracker that follows all of the user's code in the outermost decorated call."""
        if self._for_wiring is None:
            callers = list(with_callers(sys._getframe()))[::-1]
            outside = takewhile(lambda frame: not is_dispatch(frame.f_code), callers)
            self._for_wiring = RecordingTracker(OWN_CODE, set(map(id, outside)), False, None)
        return self._for_wiring

    def close(self) -> None:
        super().close()
        if self._for_wiring is not None:
            self._for_wiring.close()


class _ThreadState(threading.local):
    tracker: DecoratedTracker | None = None
    is_replica = False
    replica_of: Expression | None = None


THREAD = _ThreadState()


def current_tracker() -> DecoratedTracker | None:
    """Return this thread's tracker, or None if no decorated code is running in or for it."""
    if THREAD.tracker is None and (THREAD.is_replica or thread_stack_hooks.is_watching()):
        THREAD.tracker = DecoratedTracker(THREAD.replica_of)
    return THREAD.tracker


def _wiring_tracker() -> Tracker | None:
    tracker = current_tracker()
    return tracker.for_wiring() if tracker else None


def note_wiring() -> None:
    """Have each Keras layer that decorated code makes or wires noted, for a later view."""
    wiring.follow(wiring.Source(_wiring_tracker))


def continue_from(expression: Expression | None) -> None:
    """Note that this thread is a replica that `expression` started."""
    THREAD.is_replica, THREAD.replica_of = True, expression


def name_instance(thing: object, frame: FrameType | None) -> None:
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
