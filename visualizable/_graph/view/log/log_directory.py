"""The folders of a log directory: which a script may take, and which of its old runs it replaces.

It imports no TensorFlow, so that it can look at the directory before a script starts.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
import sys
import time
from typing import Any, Collection

from visualizable._base.files import files_at, has_scheme

from . import labels
from .labels import FACTS_FILE, Label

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
    """One program's use of a log directory, which other programs may be using too.

    Each holds a shared lock on the directory until it ends, however it ends. So one that starts
    and finds no lock knows that its script's runs there are stale. Where there are no locks, a
    run is stale only once a new one of that script asks for its name.

    Args:
        path: The directory.
        script: The path of the script, or the name of the module, that the program runs.
        looks_for: The kinds of finding that this program would make again, and so may replace.
    """

    def __init__(self, path: str, script: str, looks_for: Collection[str] = ()) -> None:
        self.path = files_at(path).absolute(path)
        self.writer = time.time_ns()
        self.script = os.path.basename(script) if os.path.isabs(script) else script
        self.script_id = _identity(script, self.path)
        self._looks_for = frozenset(looks_for)
        self._names: set[str] = set()
        self._lock: int | None = None
        self._idle: set[str] = set()  # These names were here when no other program was writing.
        self._stale: dict[str, Label] = {}  # The key is the path of a JSON file.
        self._replaced: list[str] = []
        with contextlib.suppress(OSError):
            self._take_lock(looks_around=True)

    def __getstate__(self) -> dict[str, object]:
        """Leave the lock behind. A process that is spawned takes its own."""
        return {**vars(self), "_lock": None}

    def label(self, name: str, **fields: Any) -> Label:
        """Return the label for a file that this program writes."""
        return Label(name, self.writer, script=self.script, script_id=self.script_id, **fields)

    def claim(self, wanted: str, earlier: int = 0) -> str:
        """Return a name for a new run: `wanted`, numbered after `earlier` ones and until free."""
        self.prepare()
        numbers = itertools.count(earlier)
        numbered = (f"{wanted}_{number}" if number else wanted for number in numbers)
        name = next(name for name in numbered if self._is_free(name))
        self._names.add(name.lower())
        return name

    def prepare(self) -> None:
        """Make and lock the directory, and remove the stale runs, which new ones now replace."""
        if not has_scheme(self.path):
            with contextlib.suppress(OSError):  # The write that follows says what is wrong.
                os.makedirs(self.path, exist_ok=True)
                self._take_lock(looks_around=False)
        stale, self._stale = self._stale, {}
        for path, label in sorted(stale.items()):
            self._idle.discard(label.name)  # A child process of this program may take it first.
            if labels.read(path) == label:
                self._remove(path, label)

    def take_replaced(self) -> list[str]:
        """List the runs that have been replaced since the last call, with their findings."""
        replaced, self._replaced = self._replaced, []
        return replaced

    def was_taken(self, folder: str) -> bool:
        """Tell whether someone else has stored a view in a folder since this program did."""
        label = labels.of_run(folder)
        return _holds_view(folder) and (label is None or label.writer != self.writer)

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
        return all(map(self._vacate, (folder, os.path.join(folder, BESIDE_OTHERS))))

    def _may_be_claimed(self, name: str) -> bool:
        """Tell whether another program may have just made a folder, and not yet filled it."""
        if self._lock is None or name in self._idle:
            return False
        return all(map(_is_ours, os.listdir(os.path.join(self.path, name))))

    def _vacate(self, folder: str) -> bool:
        """Tell whether a folder is without a view. With no locks, a stale one goes now."""
        label = labels.of_run(folder) if self._lock is None else None
        if label and label.name in folder.split(os.sep)[-2:] and self._supersedes(label):
            self._remove(os.path.join(folder, FACTS_FILE), label)
        return not _holds_view(folder)

    def _supersedes(self, label: Label) -> bool:
        """Tell whether a run is this script's, and holds nothing that this program cannot find."""
        is_earlier = label.script_id == self.script_id and label.writer != self.writer
        return is_earlier and self._looks_for.issuperset(label.findings)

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
                    self._stale, self._idle = self._stale_files(), set(os.listdir(self.path))
            fcntl.flock(lock, fcntl.LOCK_SH)
        except OSError:
            os.close(lock)
            raise
        self._lock = lock

    def _stale_files(self) -> dict[str, Label]:
        """Find the JSON files that this program replaces. A copy by another name is the user's."""
        found = {}
        for entry in os.scandir(self.path):
            if DATASETS_FILE.fullmatch(entry.name):
                paths = [entry.path]
            elif entry.is_dir(follow_symlinks=False):
                folders = (entry.path, os.path.join(entry.path, BESIDE_OTHERS))
                paths = [os.path.join(folder, FACTS_FILE) for folder in folders]
            else:
                continue
            for path, label in zip(paths, map(labels.read, paths)):
                if label is not None and label.name == entry.name:
                    found[path] = label
        # A run that stays keeps the functions of its program's datasets.
        staying = {label.writer for label in found.values() if not self._supersedes(label)}
        return {
            path: label
            for path, label in found.items()
            if self._supersedes(label)
            and not (DATASETS_FILE.fullmatch(label.name) and label.writer in staying)
        }

    def _remove(self, path: str, label: Label) -> None:
        """Remove a stale JSON file with its events, and then each folder that this leaves empty."""
        files, folder = files_at(path), os.path.dirname(path)
        with contextlib.suppress(OSError):
            for name in files.names(folder) if folder != self.path else ():
                if _is_ours(name) and name != FACTS_FILE:
                    files.remove(os.path.join(folder, name))
            files.remove(path)
            if folder != self.path:
                found = " and ".join(label.findings)
                self._replaced.append(f"{label.name} with its {found}" if found else label.name)
                files.remove(folder)
                files.remove(os.path.join(self.path, label.name))  # The view was in a subfolder.


def _identity(script: str, logdir: str) -> str:
    """Return what stands for a script, also once its project has moved. It spells no path."""
    if os.path.exists(script):
        script = os.path.realpath(script)
        with contextlib.suppress(ValueError):  # They are on two drives.
            if not has_scheme(logdir):
                script = os.path.relpath(script, os.path.realpath(logdir))
    return hashlib.sha256(os.fsencode(script)).hexdigest()[:16]


def _holds_view(folder: str) -> bool:
    with contextlib.suppress(OSError):  # The write that follows says what is wrong.
        return files_at(folder).exists(os.path.join(folder, FACTS_FILE))
    return False


def _is_ours(name: str) -> bool:
    """Tell whether storing a view makes files of this name."""
    return name == FACTS_FILE or bool(OUR_EVENTS.fullmatch(name) or _UNFINISHED.fullmatch(name))
