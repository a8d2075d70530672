"""This module is the process of one trial: `python -m` runs it with a JSON request."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import pickle
import random
import sys
import threading
import traceback
from typing import TYPE_CHECKING, Sequence

from .._errors import VisualizableError, own_fault
from .._overlay import Overlay
from .._run.script import prepare
from .._run.tracebacks import drop_our_frames
from .._source.include import Include
from .._tensorflow.import_hook import after_import
from .._tensorflow.installation import require_supported
from . import python_files
from .notes import NOTES_FILE, TrialNotes

if TYPE_CHECKING:
    from .observer import Observer


class Trial:
    """Runs the script in this process, and ends the process."""

    def __init__(self, folder: str, scratch: str) -> None:
        self._folder, self._overlay = folder, Overlay(scratch)
        self._overlay.allow(folder)
        self._notes = TrialNotes()
        self._observer: Observer | None = None
        self._process, self._ending = os.getpid(), threading.RLock()

    def run(self, script: str | None, module: str | None, arguments: Sequence[str]) -> None:
        """Run the script. Unless it is ended sooner, `end` follows its threads and handlers."""
        atexit.register(self.end)
        try:
            start, included = prepare(script, module, arguments)
        except VisualizableError as error:
            self._notes.trouble = str(error)
            return
        random.seed(0)
        after_import("numpy.random", _seed_numpy)
        python_files.install(self._overlay)
        after_import("tensorflow", lambda: self._observe(included))
        try:
            start()
        except BaseException as error:
            if os.getpid() != self._process:
                raise
            self._notes.error = _failure(error)
            if self._notes.error:
                self.end()

    def end(self) -> None:
        """Store the notes and leave at once, so that no handler of the script saves anything."""
        if os.getpid() != self._process:
            return
        with self._ending:
            try:
                if self._observer is not None:
                    self._observer.store_graphs()
            except Exception as error:
                self._notes.trouble = _trouble(error)
            try:
                with open(os.path.join(self._folder, NOTES_FILE), "wb") as file:
                    pickle.dump(self._notes, file)
                with contextlib.suppress(Exception):
                    sys.stdout.flush()
            finally:
                os._exit(0)

    def _observe(self, included: Include) -> None:
        try:
            require_supported()
            from .._tensorflow import file_hooks, private
            from .observer import Observer

            if private.MISSING:
                raise VisualizableError(private.describe_missing())
            file_hooks.install(self._overlay)
            self._observer = Observer(self._notes, self._folder, included, self.end)
        except Exception as error:
            self._notes.trouble = _trouble(error)
            self.end()


def _seed_numpy() -> None:
    numpy_random = sys.modules["numpy.random"]
    numpy_random.seed(0)
    # A generator that is made without a seed, as by `default_rng()`, draws one with this function.
    for name in ("numpy.random.bit_generator", "numpy.random._bit_generator"):
        if name in sys.modules:
            vars(sys.modules[name])["randbits"] = random.Random(0).getrandbits


def _failure(error: BaseException) -> str | None:
    """Return what Python would print for an error, or None for an exit that means success."""
    if isinstance(error, SystemExit):
        return f"It exits with {error.code!r}." if error.code else None
    drop_our_frames(error)
    return "".join(traceback.format_exception(type(error), error, error.__traceback__, chain=False))


def _trouble(error: Exception) -> str:
    return str(error) if isinstance(error, VisualizableError) else own_fault(error)


if __name__ == "__main__":
    _folder, _scratch, *_program = json.loads(sys.argv[1])
    Trial(_folder, _scratch).run(*_program)
