"""Follows the name scopes that a graph opens. The live names and the record both build on this."""

from __future__ import annotations

import abc
import threading
from types import FrameType
from typing import Callable, Sequence

from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.core.tracking.tracker import Tracker
from visualizable._source.compiled.bytecode import passes_literal
from visualizable._tensorflow.hooks.op_creation_hooks import InnermostScope
from visualizable._tensorflow.live import graph_state
from visualizable._tensorflow.types import Graph

from .faults import Warner
from .open_scopes import OpenScope
from .planner import Planner
from .scopes import Kind, Scope, fixed, nearest_path


class ScopeListener(abc.ABC):
    """Keeps a planned scope for each name scope of one graph.

    Args:
        graph: The graph to follow.
        tracker: Returns the tracker of the calling thread, or None if its code is not tracked.
        continue_from: Tracks the calling thread as if the given expression had called it.
    """

    def __init__(
        self,
        graph: Graph,
        tracker: Callable[[], Tracker | None],
        continue_from: Callable[[Expression | None], object],
    ) -> None:
        self.innermost: InnermostScope[OpenScope] = InnermostScope()
        self.root = fixed("")
        self.planner = Planner()
        self._graph, self._tracker, self._continue_from = graph, tracker, continue_from
        self._warner = Warner()
        self._known: dict[str, OpenScope] = {}  # These may be opened again, by original path.
        self._boundary: Expression | None = None  # This expression traces the function graph.
        self._replicas: dict[threading.Thread, OpenScope] = {}  # These threads are about to start.

    @abc.abstractmethod
    def _unseen_scope(self, path: str) -> Scope:
        """Return the place of a scope that was opened before any scope was followed."""

    def begin_function(self, frame: FrameType) -> None:
        """Note that this function graph becomes the default. The running calls stay outside it."""
        self._boundary = self._locate(frame)[0]
        self.innermost.current = None

    def start_replica(self, thread: threading.Thread, frame: FrameType) -> None:
        """Note that a strategy is making `thread`, which goes on from the scope now open."""
        expression, current = self._locate(frame)[0], self._current()
        if expression is not None:
            scope = self.planner.inside(expression, current)
            self._replicas[thread] = OpenScope(current.original, scope, expression)

    def _open_replica(self, path: str) -> OpenScope:
        """Open a replica's first scope: that of its starter, or one such as `replica_1` in it."""
        opened = self._replicas.pop(threading.current_thread())
        self._continue_from(opened.expression)
        if path != opened.original:
            scope = self.planner.replica(path, opened)
            opened = self._known[path] = OpenScope(path, scope, opened.expression)
        return opened

    def _current(self, path: str | None = None) -> OpenScope:
        """Return this thread's innermost open scope, whose path the caller may already know."""
        current = self.innermost.current
        path = graph_state.scope_path(self._graph) if path is None else path
        if current is None or not (current.original == path or current.holds(path)):
            # The scope was opened before the hooks were installed, or by another thread.
            current = self.innermost.current = OpenScope(path, self._scope_at(path), self._boundary)
        return current

    def _scope_at(self, path: str) -> Scope:
        """Return the planned scope for an original path."""
        prefix = nearest_path(path, self._known)
        if prefix == path:
            return self._known[path].scope if path else self.root
        if prefix:
            rest = path[len(prefix) + 1 :]
            scope = Scope(self._known[prefix].scope, rest, Kind.REQUESTED, path, prefix)
        else:
            scope = self._unseen_scope(path)
        self._known[path] = OpenScope(path, scope, None)
        return scope

    def _reopen(self, path: str, current: OpenScope, frame: FrameType) -> OpenScope:
        """Open a scope by its whole path. The user means that very place; a layer means its own."""
        expression, below = self._locate(frame)
        if (
            expression is None
            or expression.callee.role in (Role.OP, Role.CONTEXT)
            or current.state.is_sealed
            or (path in self._known and self._known[path].opened_by(expression))
            or passes_literal(frame, path + "/")
        ):
            return OpenScope(path, self._scope_at(path), expression, current.state.inherited())
        scope = self.planner.relocate(path, current, expression, below)
        self._known[path] = OpenScope(path, scope, expression)
        return self._known[path]

    def _locate(self, frame: FrameType) -> tuple[Expression | None, Sequence[FrameType]]:
        """Return the tracked expression that waits for `frame`, and the frames below it."""
        tracker = self._tracker()
        try:
            if tracker is not None:
                return tracker.locate(frame)
        except Exception as error:
            self._warner.fault(error)
        return None, ()
