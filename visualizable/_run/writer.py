"""This module writes each graph of a running script as a TensorBoard run, as early as is useful."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
import threading
import time
import warnings
from typing import Any

from .._errors import VisualizableError, VisualizableWarning
from .._files import files_at
from .._naming.spelling import spell
from .._record.include import Include
from .._record.record import RecordBlock
from .._record.recording import MARK, Recording
from .._tensorflow import global_stack_hooks
from .._terminal import say
from .._view import storage
from .._view.building import view_of_graph

_MOST_HELD = 4  # Only so many unwritten graphs are kept alive, as a script may build thousands.
_PATIENCE = 10  # A growing graph is written again after this many times what the last write took.
# Keras traces these around a model that may hold none of the user's code.
_KERAS_STEP = re.compile(r"(train|test|predict)_(function|step)|step_on_(data|iterator)")
_RUN = "_visualizable_run_folder"


class Run:
    """A run is the folder that one graph is written to."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.events: str | None = None
        self.not_before = 0.0


class Writer:
    def __init__(self, logdir: str, shown_as: str, include: Include) -> None:
        self.has_seen_a_graph = False
        self._logdir = logdir
        self._shown_as = shown_as
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._unwritten: dict[int, Any] = {}  # The key is the graph's id.
        self._runs: dict[str, Run] = {}
        self._provisional: dict[str, Run] = {}
        self._has_written = False
        self._has_failed = False
        session = RecordBlock(include)
        session.on_new_graph, session.on_traced = self._found, self._traced
        self._hooks = contextlib.ExitStack()  # This is never closed, since the process ends first.
        self._hooks.enter_context(session.active(None))
        self._hooks.enter_context(global_stack_hooks.sessions_running(self._about_to_run))

    def flush(self) -> bool:
        """Write every graph that has changed, and return whether every write so far succeeded."""
        for graph in list(self._unwritten.values()):
            self._write(graph)
        return not self._has_failed

    def _found(self, graph: Any, recording: Recording) -> None:
        if not graph.building_function:
            recording.changed = self._changed
            while len(self._unwritten) > _MOST_HELD:
                self._write(next(iter(self._unwritten.values())))

    def _changed(self, graph: Any) -> None:
        self._unwritten[id(graph)] = graph

    def _about_to_run(self, graph: Any) -> None:
        if id(graph) in self._unwritten:
            run = getattr(graph, _RUN, None)
            if run is None or time.monotonic() >= run.not_before:
                self._write(graph)

    def _traced(self, graph: Any) -> None:
        notes = getattr(graph, MARK).notes
        if not (notes.has_own_expressions or _KERAS_STEP.search(graph.name)):
            return
        # A function that makes variables is traced twice, and the second trace is the one run.
        run = self._provisional.pop(graph.name, None) or self._new_run(spell(graph.name))
        if notes.variables:
            self._provisional[graph.name] = run
        setattr(graph, _RUN, run)
        self._write(graph)

    def _new_run(self, name: str) -> Run:
        numbered = (f"{name}_{number}" if number else name for number in range(len(self._runs) + 1))
        run = Run(next(folder for folder in numbered if folder.lower() not in self._runs))
        return self._runs.setdefault(run.name.lower(), run)

    def _write(self, graph: Any) -> None:
        with self._lock:
            self._unwritten.pop(id(graph), None)
            if os.getpid() != self._process:  # This process is a forked worker.
                return
            self.has_seen_a_graph = True
            if not graph.building_function:
                getattr(graph, MARK).changed = self._changed
            run = getattr(graph, _RUN, None) or self._new_run("graph")
            setattr(graph, _RUN, run)
            started = time.monotonic()
            try:
                self._store(graph, run)
            except Exception as error:  # Whatever went wrong, the script must go on.
                self._has_failed = True
                known = isinstance(error, VisualizableError)
                self._say(str(error) if known else f"{run.name}: not written: {error!r}")
            run.not_before = time.monotonic() + _PATIENCE * (time.monotonic() - started)

    def _store(self, graph: Any, run: Run) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", VisualizableWarning)
            view = view_of_graph(graph)
        folder = os.path.join(self._logdir, run.name)
        earlier, run.events = run.events, storage.write(view.graph_def, view.facts, folder, True)
        if earlier is not None:
            with contextlib.suppress(OSError):
                files_at(earlier).remove(earlier)
            return
        for warning in caught:
            if warning.category is VisualizableWarning:
                self._say(str(warning.message))
        self._say(f"wrote a graph to {os.path.join(self._shown_as, run.name)}")
        if not self._has_written:
            self._has_written = True
            self._say(f"to see it, run: tensorboard --logdir {shlex.quote(self._shown_as)}")

    def _say(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # The script may have closed stderr.
            say(f"visualizable: {text}", sys.stderr)
