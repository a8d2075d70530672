"""Follows a process of a script from its import of TensorFlow: its graphs, errors and steps."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from typing import TYPE_CHECKING, Callable, NamedTuple

from visualizable._base.errors import VisualizableError
from visualizable._base.patches import after_import
from visualizable._base.terminal import say
from visualizable._graph.view.log.log_directory import LogDirectory
from visualizable._source.include import Include
from visualizable._tensorflow.installation import require_supported
from visualizable._tensorflow.keras.keras_backend import other_backend

from .children import Family, Parent
from .watching import ScriptWatch, WatchFlags

if TYPE_CHECKING:
    from visualizable._commands.run.explain.messages import Messages

    from .writer import Writer


class Settings(NamedTuple):
    """What all the processes of one run share."""

    directory: LogDirectory
    shown_as: str  # the directory's path as the user gave it
    include: Include
    flags: WatchFlags
    source: bool | str
    family: Family


class Follower:
    """Holds the writer, the messages and the watch, which exist once TensorFlow is imported."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._started_in = settings, os.getcwd()
        self._is_spawned = settings.family.is_child
        self._watch = ScriptWatch(settings.flags, settings.family)
        self._writer: Writer | None = None
        self._messages: Messages | None = None
        self._parent: Parent | None = None
        if any(settings.flags):
            follow_child = functools.partial(Follower, settings)
            self._parent = Parent(settings.family, follow_child, self.flush)
        # Registered first, this runs after the script's threads and its own exit handlers.
        atexit.register(self._finish)
        after_import("tensorflow", self._begin)

    def around(self, start: Callable[[], None]) -> None:
        """Run the script, which a watch may stop."""
        return start() if self._parent is None else self._watch.around(start, self._parent)

    def flush(self) -> bool:
        """Write every graph that has changed, and return whether every write succeeded."""
        return self._writer is None or self._writer.flush()

    def explain(self, error: BaseException) -> None:
        """Say which statements are behind the error that ends the script."""
        if self._messages is not None:
            self._messages.explain(error)

    def replace_traceback(self, error: BaseException) -> bool:
        """Print why a restore failed in place of its traceback, and return whether that is done."""
        return self._messages is not None and self._messages.replace_traceback(error)

    def give_up(self) -> None:
        """Say nothing at the exit, since TensorFlow cannot be used."""
        atexit.unregister(self._finish)

    def _begin(self) -> None:
        try:
            require_supported()
        except VisualizableError as error:
            self.give_up()
            raise SystemExit(f"visualizable: {error}") from None
        from visualizable._naming.core.faults import can_name

        if not can_name():
            return self.give_up()
        from visualizable._commands.run.explain.messages import Messages

        from .writer import Writer

        directory, shown_as, include, flags, source, family = self._settings
        process = family.main if self._is_spawned else os.getpid()
        self._writer = Writer(directory, shown_as, include, source, process)
        if not self._is_spawned:
            self._messages = Messages(include, self._started_in, flags.nan).start()
        self._watch.begin()

    def _finish(self) -> None:
        family = self._settings.family
        if family.is_child:
            return
        if self._messages is not None:
            self._messages.list_name_reads()
        self.flush()
        has_graph = self._writer is not None and self._writer.has_seen_a_graph
        if not (has_graph or family.folder):  # A child may have built one.
            hint = other_backend() or "In eager mode only a tf.function makes one"
            say(f"visualizable: the script built no graph. {hint}.", sys.stderr)
