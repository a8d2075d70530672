"""The child processes of a watched script, any of which may end the whole run.

They share a temporary folder with the main process. A pipe would not reach one that is spawned.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from types import FrameType
from typing import TYPE_CHECKING, Callable

from visualizable._base import PACKAGE_FOLDER
from visualizable._base.patches import Patch, Reach, after_import
from visualizable._base.terminal import say_beside_script

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

_POLL = 0.05  # seconds between two looks at the folder
_PATIENCE = 5  # seconds that a stopped script may wait for its children, as in a `finally` block
_MOST_SECONDS = 15  # The process is ended after this long, unless the script is still cleaning up.
_WAITS = ("multiprocessing", "concurrent", "threading", "queue", "selectors")
_WAKE = getattr(signal, "SIGURG", None)  # Programs ignore this signal, and Windows lacks it.
_ROOT = os.path.dirname(os.path.abspath(PACKAGE_FOLDER))
# A spawned child runs this before its `sys.path` is set.
_JOIN = "import pickle, sys; sys.path.append(root); pickle.loads(join)(); sys.path.remove(root)"
_CHILDREN: Patch[None] = Patch(
    Reach.PROCESS,
    "SIGURG's handler, `multiprocessing.spawn.get_preparation_data`, and from the first child a "
    "thread that waits for its word",
    "They are used only by `run` with a flag that watches.",
)


class Family:
    """What the processes of one run tell each other. It is pickled for a child that is spawned."""

    def __init__(self) -> None:
        self.main, self.folder = os.getpid(), ""  # The folder is made for the first child.
        self._last_read: dict[str, str] = {}

    @property
    def is_child(self) -> bool:
        """Tell whether this process is not the main one."""
        return os.getpid() != self.main

    def note(self, what: str, text: str = "") -> None:
        """Tell the main process of something that a child did, such as one of its "steps"."""
        if self.folder:
            with contextlib.suppress(OSError), open(os.path.join(self.folder, what), "ab") as file:
                file.write(os.fsencode(f"{text}\n"))

    def notes(self, what: str) -> list[str]:
        """List what all children have noted of one kind."""
        if self.folder:
            with contextlib.suppress(OSError), open(os.path.join(self.folder, what), "rb") as file:
                self._last_read[what] = os.fsdecode(file.read())
        return self._last_read.get(what, "").split("\n")[:-1]

    def end(self, code: int) -> None:
        """Ask for the run to end with an exit code."""
        self.note("endings", f"{code} {os.getpid()}")

    def endings(self) -> dict[int, int]:
        """Return the exit code of each process that has asked for the end, by its id."""
        lines = map(str.split, self.notes("endings"))
        return {int(process): int(code) for code, process in lines}

    def close(self) -> None:
        """Remove the folder, and remember what it said."""
        if self.folder and not self.is_child:
            self.endings()
            shutil.rmtree(self.folder, ignore_errors=True)


class Parent:
    """The main process's side: it stops the script once a child asks, and leaves none waiting.

    Args:
        family: What the processes share.
        join: A spawned child calls this first. It must be picklable.
        last_work: This is called before an exit that skips Python's own.
    """

    def __init__(
        self, family: Family, join: Callable[[], object], last_work: Callable[[], object]
    ) -> None:
        self._family, self._join, self._last_work = family, join, last_work
        self._lock = threading.Lock()
        self._is_script_running, self._is_told, self._is_unwinding = True, False, False
        self._terminated: set[int] = set()
        _CHILDREN.keep(None)
        if _WAKE is not None:
            signal.signal(_WAKE, self._interrupt)
            os.register_at_fork(before=self._expect_child)
        after_import("multiprocessing.spawn", self._follow_spawns)

    def wait(self) -> None:
        """Do now what Python does at its exit, if it would wait there for a child's steps.

        After that it is too late to choose the exit code.
        """
        self._is_script_running = False
        if not self._family.is_child and any(not child.daemon for child in _active_children()):
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()

    def close(self) -> int | None:
        """Return the exit code that any process has asked for, and if so end the children."""
        self._is_script_running = False
        endings = {} if self._family.is_child else self._family.endings()
        if endings:
            self._terminate_children(endings)
        return max(endings.values(), default=None)

    def _expect_child(self) -> None:
        if not self._family.folder:
            with self._lock, contextlib.suppress(OSError):
                if not self._family.folder:
                    self._family.folder = tempfile.mkdtemp(prefix="visualizable-")
                    _thread.start_new_thread(self._listen, ())  # `threading` does not list it.

    def _follow_spawns(self) -> None:
        """Have each spawned child join the watch, as it unpickles the data that sets it up."""
        spawn = sys.modules["multiprocessing.spawn"]
        real = spawn.get_preparation_data

        def get_preparation_data(name: str) -> dict[str, object]:
            self._expect_child()
            return {**real(name), "visualizable": _Joining(self._join)}

        _CHILDREN.keep_on(spawn, get_preparation_data=get_preparation_data)

    def _listen(self) -> None:
        endings: dict[int, int] = {}
        while not endings:
            time.sleep(_POLL)
            endings = self._family.endings()
        self._is_told = self._is_unwinding = self._family.main in endings
        if not self._is_told:
            self._wake()
        idle = 0
        while idle < _MOST_SECONDS:
            if not self._is_script_running:
                self._terminate_children(endings)
            time.sleep(_PATIENCE)
            self._wake()
            idle = 0 if self._is_script_running and self._is_unwinding else idle + _PATIENCE
        self._last_work()
        for child in _active_children():
            child.kill()
        self._family.close()
        say_beside_script("visualizable: the script did not exit by itself, and was ended")
        os._exit(max(endings.values()))

    def _wake(self) -> None:
        if _WAKE is not None and self._is_script_running:
            signal.pthread_kill(threading.main_thread().ident or 0, _WAKE)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        """Stop the script. Let it clean up, unless that waits for what will never come."""
        endings = {} if self._family.is_child else self._family.endings()
        if not (endings and self._is_script_running):
            return
        is_cleaning_up = self._is_told and _is_handling_exit()
        self._is_unwinding, self._is_told = is_cleaning_up or not self._is_told, True
        if not is_cleaning_up or str(frame and frame.f_globals.get("__name__")).startswith(_WAITS):
            raise SystemExit(max(endings.values()))

    def _terminate_children(self, ending: dict[int, int]) -> None:
        """End those that Python would wait for. It ends the others, such as a pool's, by itself."""
        for child in _active_children():
            if not child.daemon and child.pid and child.pid not in {*ending, *self._terminated}:
                self._terminated.add(child.pid)
                child.terminate()


class _Joining:
    """Unpickling this calls a function."""

    def __init__(self, join: Callable[[], object]) -> None:
        self._join = join

    def __reduce__(self) -> tuple[object, ...]:
        return exec, (_JOIN, {"root": _ROOT, "join": pickle.dumps(self._join)})


def _is_handling_exit() -> bool:
    """Tell whether this thread is in a `finally` or `except` block that a `SystemExit` led to."""
    error = sys.exc_info()[1]
    while error is not None and not isinstance(error, SystemExit):
        error = error.__context__
    return error is not None


def _active_children() -> list[BaseProcess]:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing.active_children() if multiprocessing else []
