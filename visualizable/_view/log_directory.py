"""This module hands out a log directory's folders, and removes the runs that we left there before.

It imports no TensorFlow, so that it can look at the directory before a script starts.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
import time

from .._files import files_at, has_scheme
from . import labels

if sys.platform != "win32":
    import fcntl

OUR_EVENTS = re.compile(r"events\.out\.tfevents\.\d+\.visualizable\.\d+")
DATASETS_FILE = re.compile(r"visualizable\.datasets\.\d+\.json")
BESIDE_OTHERS = "visualizable"  # A view goes in this subfolder if its folder has others' events.
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.partial")


def datasets_file(logdir: str, writer: int) -> str:
    """Return the path of the file that holds the functions of one program's eager datasets."""
    return os.path.join(logdir, f"visualizable.datasets.{writer}.json")


class LogDirectory:
    """This is one program's use of a log directory, which other programs may be using too.

    Each holds a shared lock on the directory until it ends, however it ends. So one that starts
    and finds no lock knows that the runs there are stale. Where there are no locks, none is.
    """

    def __init__(self, path: str) -> None:
        self.path = files_at(path).absolute(path)
        self.writer = time.time_ns()
        self._names: set[str] = set()
        self._lock: int | None = None
        self._idle: set[str] = set()  # These names were here when no other program was writing.
        self._stale: dict[str, labels.Label] = {}  # The key is the path of a JSON file.
        with contextlib.suppress(OSError):
            self._take_lock(looks_around=True)

    def claim(self, wanted: str) -> str:
        """Return a name for a new run, which is `wanted`, with a number if that is not free."""
        self.prepare()
        numbered = (f"{wanted}_{number}" if number else wanted for number in itertools.count())
        name = next(name for name in numbered if self._is_free(name))
        self._names.add(name.lower())
        return name

    def prepare(self) -> None:
        """Make and lock the directory, and remove the stale runs, which new ones now replace."""
        if not has_scheme(self.path):
            with contextlib.suppress(OSError):  # The write that follows says what is wrong.
                os.makedirs(self.path, exist_ok=True)
                self._take_lock(looks_around=False)
        while self._stale:
            path, label = self._stale.popitem()
            if labels.read(path) == label:
                with contextlib.suppress(OSError):
                    self._remove(path)

    def was_taken(self, folder: str) -> bool:
        """Tell whether someone else has stored a view in a folder since this program did."""
        label = labels.of_run(folder)
        return labels.states_its_writer(folder) and (label is None or label.writer != self.writer)

    def give_up(self, name: str) -> None:
        """Remove the folder of a run that could not be written, if nothing is in it."""
        folder = os.path.join(self.path, name)
        with contextlib.suppress(OSError):
            if files_at(folder).is_folder(folder):
                files_at(folder).remove(folder)

    def close(self) -> None:
        """Stop using the directory, as the end of the process does, so that its runs are stale."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _is_free(self, name: str) -> bool:
        """Tell whether a name may be used. Making its folder keeps other programs from it."""
        folder = os.path.join(self.path, name)
        if name.lower() in self._names:
            return False
        if not has_scheme(folder):
            try:
                os.mkdir(folder)
            except FileExistsError:
                if not os.path.isdir(folder) or self._may_be_claimed(name):
                    return False
            except OSError:  # The write that follows says what is wrong.
                return True
        return all(map(self._may_replace, (folder, os.path.join(folder, BESIDE_OTHERS))))

    def _may_be_claimed(self, name: str) -> bool:
        """Tell whether another program may have just made a folder, and not yet filled it."""
        if self._lock is None or name in self._idle:
            return False
        return all(map(_is_ours, os.listdir(os.path.join(self.path, name))))

    def _may_replace(self, folder: str) -> bool:
        """Tell whether a folder holds no view, or one that running again is meant to update."""
        is_earlier_run = self._lock is None and labels.of_run(folder) is not None
        return is_earlier_run or not labels.states_its_writer(folder)

    def _take_lock(self, looks_around: bool) -> None:
        """Lock the directory, again if the script has removed it and made another."""
        if sys.platform == "win32" or has_scheme(self.path):
            return
        if self._lock is not None and os.path.samestat(os.fstat(self._lock), os.stat(self.path)):
            return
        lock = os.open(self.path, os.O_RDONLY)
        try:
            if looks_around:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._stale, self._idle = self._own_files(), set(os.listdir(self.path))
            fcntl.flock(lock, fcntl.LOCK_SH)
        except OSError:
            os.close(lock)
            raise
        self._lock = lock

    def _own_files(self) -> dict[str, labels.Label]:
        """Find the JSON files that `run` wrote here. A copy under another name is the user's."""
        found = {}
        for entry in os.scandir(self.path):
            if DATASETS_FILE.fullmatch(entry.name):
                paths = [entry.path]
            elif entry.is_dir(follow_symlinks=False):
                folders = (entry.path, os.path.join(entry.path, BESIDE_OTHERS))
                paths = [os.path.join(folder, labels.FACTS_FILE) for folder in folders]
            else:
                continue
            for path, label in zip(paths, map(labels.read, paths)):
                if label is not None and label.name == entry.name:
                    found[path] = label
        return found

    def _remove(self, path: str) -> None:
        """Remove a stale JSON file with its events, and then each folder that this leaves empty."""
        folder = os.path.dirname(path)
        for name in os.listdir(folder) if folder != self.path else ():
            if _is_ours(name) and name != labels.FACTS_FILE:
                os.remove(os.path.join(folder, name))
        os.remove(path)
        while folder != self.path:
            os.rmdir(folder)
            folder = os.path.dirname(folder)


def _is_ours(name: str) -> bool:
    """Tell whether storing a view makes files of this name."""
    return name == labels.FACTS_FILE or bool(
        OUR_EVENTS.fullmatch(name) or _UNFINISHED.fullmatch(name)
    )
