"""This module makes one trial in a fresh process, and clears up after it."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from typing import NamedTuple, Sequence

from .._errors import VisualizableError
from .._overlay import undo
from .notes import NOTES_FILE, TrialNotes

_LAST_BYTES = 2000  # So much of a script's output is shown, where nothing else says why it failed.


class Program(NamedTuple):
    """This is a script or a module, with its arguments."""

    script: str | None
    module: str | None
    arguments: Sequence[str]


def run_trial(program: Program, workspace: str, is_decorated: bool) -> TrialNotes:
    """Run a program up to its first step. Its graphs are stored in the folder `workspace`."""
    folder = os.path.join(workspace, "decorated" if is_decorated else "plain")
    # Both trials have the same scratch folder, since a graph may hold a path in it.
    scratch, output = os.path.join(workspace, "scratch"), os.path.join(folder, "output")
    os.mkdir(folder)
    os.mkdir(scratch)
    started = os.stat(scratch).st_mtime
    try:
        code = _run([folder, scratch, *program], is_decorated, output)
    finally:
        kept = undo(scratch, started)
        shutil.rmtree(scratch)
    try:
        with open(os.path.join(folder, NOTES_FILE), "rb") as file:
            notes: TrialNotes = pickle.load(file)
    except (FileNotFoundError, EOFError):
        notes = TrialNotes(error=f"Its process ends abruptly, with the status {code}.")
    if notes.trouble:
        raise VisualizableError(notes.trouble)
    if notes.error and "\n" not in notes.error:
        notes.error += _last_output(output)
    notes.kept = kept
    return notes


def _run(request: list[object], is_decorated: bool, output: str) -> int:
    environment = {
        **os.environ,
        "VISUALIZABLE_DISABLE": "0" if is_decorated else "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    if not environment.get("PYTHONHASHSEED", "").isdecimal():
        environment["PYTHONHASHSEED"] = "0"
    with open(output, "wb") as file:
        # In a session of its own, Ctrl-C does not reach the script, which might save at that.
        process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.trial", json.dumps(request)],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        return process.wait()
    finally:
        if hasattr(os, "killpg"):  # This also ends the workers that the script has started.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def _last_output(path: str) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _LAST_BYTES))
        lines = file.read().decode(errors="replace").splitlines()[-5:]
    return "\n".join([" Its output ends with:", *lines]) if lines else ""
