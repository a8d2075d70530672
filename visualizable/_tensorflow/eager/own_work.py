"""Keeps the capture's own work apart from the program: unheard, in one thread, and harmless."""

from __future__ import annotations

import contextlib
import threading
from typing import Iterator

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import executions

from .audience import Audience

_PATIENCE = 2  # Another thread waits so many seconds. One that stays longer is held up by a signal.


class _Hearing(threading.local):
    is_off = False


HEARING = _Hearing()


@contextlib.contextmanager
def unheard() -> Iterator[None]:
    """Capture nothing that this thread runs while the context is open."""
    was_off, HEARING.is_off = HEARING.is_off, True
    try:
        yield
    finally:
        HEARING.is_off = was_off


def is_building() -> bool:
    """Say whether this thread builds a graph. A replica has one open, and yet runs eagerly."""
    is_tracing = any(graph.building_function for graph in private.STACK.stack)
    return is_tracing or not private.context.executing_eagerly()


def is_deaf() -> bool:
    """Say whether what this thread runs now is our own work, or only serves a graph's building."""
    is_own = HEARING.is_off or executions.THREAD.is_busy
    return bool(is_own or (private.STACK.stack and is_building()))


class Guard:
    """Guards the state of one capture.

    Attributes:
        has_ended: Whether a fault of ours, or the end of its thread, has ended the capture.
    """

    def __init__(self, audience: Audience) -> None:
        self._audience, self.lock, self.has_ended = audience, threading.RLock(), False

    @contextlib.contextmanager
    def working(self, takes_lock: bool = True) -> Iterator[None]:
        """Do some of our own work unheard. A fault in it ends the capture, and not the program."""
        with self.lock if takes_lock else contextlib.nullcontext():
            was_off = HEARING.is_off
            try:
                HEARING.is_off = True
                yield
            except Exception as error:
                self.fail(error)
            finally:
                HEARING.is_off = was_off

    @contextlib.contextmanager
    def visiting(self) -> Iterator[bool]:
        """Keep the thread out of the capture, and say whether it is not halted inside that."""
        lock = self.lock
        is_inside = lock._is_owned()  # type: ignore[attr-defined]
        is_locked = lock.acquire(timeout=_PATIENCE)
        try:
            yield is_locked and not is_inside
        finally:
            if is_locked:
                lock.release()

    def fail(self, error: Exception) -> None:
        if not self.has_ended:
            self.has_ended = True
            with unheard():
                self._audience.tell("failed", error)
