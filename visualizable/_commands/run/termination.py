"""Some last work at SIGTERM, after which the process dies of that signal."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
from types import FrameType
from typing import Callable, Iterator

from visualizable._base.patches import Patch, Reach

_MOST_SECONDS = 30  # The process dies after this long, even if the work is not done.
_MAIN_THREADS_TIME = 0.2  # The main thread has this many seconds in which to take the signal.
_HANDLER: Patch[None] = Patch(
    Reach.PROCESS,
    "SIGTERM's handler, and a thread that `faulthandler` wakes for it",
    "They are used only by `run`, from TensorFlow's import, if the signal has no handler.",
)


class Termination:
    """Stands in for SIGTERM's default action, unless the script has a handler of its own.

    Python runs a handler only between two instructions of the main thread, so never while that
    waits in `Session.run`. `faulthandler` therefore wakes a thread of ours at once, through a pipe.
    A script that sets its own handler replaces both.
    """

    def __init__(self, last_work: Callable[[], object]) -> None:
        self._last_work = last_work
        self._begun = threading.Lock()
        self._done = threading.Event()
        self._is_handling = self._is_delayed = self._is_pending = False
        self._blocked_before: dict[int, bool] = {}

    def install(self) -> None:
        """Start to handle SIGTERM, if nothing else does and this thread may."""
        is_default = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        if sys.platform == "win32" or not (is_default and _is_main_thread()):
            return
        _HANDLER.keep(None)
        signal.signal(signal.SIGTERM, self._handle)
        woken, waking = os.pipe()
        os.set_blocking(waking, False)
        faulthandler.register(signal.SIGTERM, waking, all_threads=False, chain=True)
        started = threading.Event()
        _thread.start_new_thread(self._watch, (woken, started))  # `threading` does not list it.
        started.wait()  # Python 3.7 reports an error if a thread starts while the process ends.
        os.register_at_fork(
            before=self._block, after_in_parent=self._unblock, after_in_child=self._leave_child
        )

    @contextlib.contextmanager
    def delayed(self) -> Iterator[None]:
        """Keep the last work from starting in the middle of this block, which shares its state."""
        if self._is_delayed or not _is_main_thread():
            yield
            return
        self._is_delayed = True
        try:
            yield
        finally:
            self._is_delayed = False
            if self._is_pending:
                self._is_pending = False
                self._handle(signal.SIGTERM, None)

    def _is_installed(self) -> bool:
        return bool(signal.getsignal(signal.SIGTERM) == self._handle)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._is_delayed:
            self._is_pending = True
        elif not self._is_installed():  # The script's handler calls the one that it replaced.
            self._last_work()
        elif not self._is_handling:  # `timeout` sends the signal twice.
            self._is_handling = True
            self._work_once()
            self._done.wait(_MOST_SECONDS)
            _die()

    def _watch(self, woken: int, started: threading.Event) -> None:
        started.set()
        if os.read(woken, 1):
            time.sleep(_MAIN_THREADS_TIME)
            _thread.start_new_thread(self._work_once, ())
            self._done.wait(_MOST_SECONDS)
            _die()

    def _work_once(self) -> None:
        if self._begun.acquire(blocking=False):
            try:
                self._last_work()
            finally:
                self._done.set()

    def _block(self) -> None:
        """Hold the signal back during a fork, since a new child still shares our pipe."""
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        self._blocked_before[threading.get_ident()] = signal.SIGTERM in blocked

    def _unblock(self) -> None:
        if not self._blocked_before.pop(threading.get_ident(), True):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _leave_child(self) -> None:
        if self._is_installed():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._unblock()


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _die() -> None:
    """End the process by SIGTERM. Only the main thread could use `signal.signal` for that."""
    ctypes.pythonapi.PyOS_setsig(int(signal.SIGTERM), None)
    os.kill(os.getpid(), signal.SIGTERM)
