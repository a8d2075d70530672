"""The messages that need no flag: on errors, changed names, growing graphs and retraces."""

from __future__ import annotations

import contextlib
import sys
from types import FrameType
from typing import Hashable, Iterator, Sequence

from visualizable._base.errors import VisualizableWarning, own_fault
from visualizable._base.patches import after_import
from visualizable._base.quiet import filtered
from visualizable._base.terminal import say_beside_script
from visualizable._graph.view.building.building import view_of_graph
from visualizable._graph.view.contents import Contents
from visualizable._naming.record.record import notes_of, traces_reported
from visualizable._source.include import Include
from visualizable._tensorflow.hooks import events, executions, name_properties
from visualizable._tensorflow.live import export
from visualizable._tensorflow.types import Graph

from . import failed_runs, traced_calls
from .leaks import Leaks, is_quiet
from .name_reads import NameReads
from .renewals import FUNCTIONS, FunctionListener, Renewals
from .retraces import Retraces

_DECORATORS = "visualizable._naming.decorators.dispatch"
_TRY_NAN = "to find the op that first made a NaN or an Inf, use `visualizable run --nan`."


class Messages(executions.Listener):
    """Listens to a recorded script, and writes to stderr. No fault in it reaches the script.

    Args:
        include: The files that are the user's.
        folder: The folder from which the paths of files are given.
        seeks_nan: Whether `--nan` was given.
    """

    def __init__(self, include: Include, folder: str, seeks_nan: bool = False) -> None:
        self._include, self._folder, self._seeks_nan = include, folder, seeks_nan
        self._leaks, self._retraces = Leaks(folder), Retraces(include, folder)
        self._name_reads, self._renewals = NameReads(include, folder), Renewals(include, folder)
        self._datasets: dict[Hashable, tuple[str, Contents]] = {}
        self._has_warned = False
        self._hooks = contextlib.ExitStack()

    def start(self) -> Messages:
        """Hear of runs and traces from now on, and return this object."""
        self._hooks.enter_context(events.listening(self))
        self._hooks.enter_context(traces_reported(self._traced))
        listener = FunctionListener(self._made, self._traced_often)
        self._hooks.enter_context(FUNCTIONS.applied(listener))
        self._hooks.enter_context(failed_runs.whole_texts_kept())
        # Only a program that has the decorators pays for a hook on every name.
        after_import(_DECORATORS, lambda: name_properties.on_read(self._name_read))
        return self

    def list_name_reads(self) -> None:
        """List the statements that have acted on a changed name since they were last listed."""
        self._say(self._name_reads.lines())

    def close(self) -> None:
        """Take the hooks off again."""
        self._hooks.close()
        name_properties.forget(self._name_read)

    def explain(self, error: BaseException) -> None:
        """Say which statements are behind the error that ends the script, if a graph's op is."""
        is_success = isinstance(error, SystemExit) and error.code in (None, 0)
        if is_success or isinstance(error, KeyboardInterrupt):
            return
        with self._guarded(), _quietly():
            from . import restore_report  # A healthy script never needs the analysis.
            from .error_report import ErrorReport

            lines = restore_report.comparison_behind(error, self._include, self._folder)
            self._say(lines or ErrorReport(self._folder, [*self._datasets.values()]).lines(error))
            if not self._seeks_nan and failed_runs.is_about_nan(error):
                self._say([_TRY_NAN])

    def replace_traceback(self, error: BaseException) -> bool:
        """If a restore raised the error, print why in place of its traceback, and return True."""
        if sys.excepthook is not sys.__excepthook__ or not isinstance(error, Exception):
            return False
        with self._guarded(), _quietly():
            from . import restore_report

            lines = restore_report.comparison(error, self._include, self._folder)
            if lines:
                say_beside_script(*restore_report.short_traceback(error, self._include))
                self._say(lines)
                return True
        return False

    def about_to_run(self, graph: Graph) -> None:
        """Say what has come up since the graph's last run."""
        try:  # This runs at each step, for which a context manager would be too slow.
            if not is_quiet(graph):
                self.list_name_reads()
                self._say(self._leaks.about_to_run(graph))
        except Exception as error:
            self._warn(error)

    def _name_read(self, thing: object, name: str, reader: FrameType) -> str:
        try:
            self._name_reads.note(thing, name, reader)
        except Exception as error:
            self._warn(error)
        return name

    def _traced(self, graph: Graph) -> None:
        with self._guarded():
            self.list_name_reads()
            if traced_calls.is_for_dataset(self._include):
                self._keep_dataset_function(graph)
            else:
                self._renewals.traced(graph)
                for line in self._retraces.traced(graph):
                    self._say([line])

    def _made(self, function: object) -> None:
        with self._guarded():
            self._renewals.made(function)

    def _traced_often(self) -> None:
        with self._guarded():
            self._say(list(self._renewals.traced_often()))

    def _keep_dataset_function(self, graph: Graph) -> None:
        """Keep a view of a dataset's function, which an eager iterator runs outside any graph."""
        notes = notes_of(graph)
        if notes is None:
            return
        places = (op.expression and op.expression.statement.place for op in notes.ops.values())
        outputs = (output for op in graph.get_operations() for output in export.outputs(op))
        key = (graph.name, *notes.ops, *places, *outputs)  # A script may make one for each epoch.
        if key not in self._datasets:
            with _quietly():
                self._datasets[key] = graph.name, view_of_graph(graph)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._warn(error)

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._say([f"a message about your script was lost; {own_fault(error)}."])

    def _say(self, lines: Sequence[str]) -> None:
        if lines:
            say_beside_script(f"visualizable: {lines[0]}", *lines[1:])


def _quietly() -> contextlib.AbstractContextManager[None]:
    """Drop the warnings about a view that the user has not asked for."""
    return filtered("ignore", VisualizableWarning)
