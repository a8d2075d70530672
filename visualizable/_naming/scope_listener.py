"""Follows the name scopes that a graph opens. The live names and the record both start here."""

from __future__ import annotations

import abc
import threading
from types import FrameType
from typing import Any, Sequence

from .._source.bytecode import passes_literal
from .._tensorflow import graphs
from .._tensorflow.op_creation_hooks import InnermostScope
from .callees import Role
from .calls import Expression
from .faults import Warner
from .planner import OpenScope, Planner
from .scopes import Kind, Scope, fixed
from .tracker import Tracker


class ScopeListener(abc.ABC):
    def __init__(self, graph: Any) -> None:
        self.innermost: InnermostScope[OpenScope] = InnermostScope()
        self.root = fixed("")
        self.planner = Planner()
        self._graph = graph
        self._warner = Warner()
        self._entries: dict[
            str, OpenScope
        ] = {}  # scopes that may be opened again, by original path
        self._boundary: Expression | None = None
        self._replicas: dict[Any, OpenScope] = {}  # threads about to start

    @abc.abstractmethod
    def _tracker(self) -> Tracker | None:
        """This thread's, if any of its code is tracked."""

    @abc.abstractmethod
    def _continue_from(self, expression: Expression | None) -> None:
        """Track this thread as if `expression` had called it."""

    @abc.abstractmethod
    def _unseen_scope(self, path: str) -> Scope:
        """Where a scope lies that was opened before any was followed."""

    def begin_function(self, frame: FrameType) -> None:
        """This function graph becomes the default: the running calls stay outside it."""
        self._boundary = self._locate(frame)[0]
        self.innermost.current = None

    def start_replica(self, thread: Any, frame: FrameType) -> None:
        """A strategy is making `thread`, which will go on from the scope that is open now."""
        expression, top = self._locate(frame)[0], self._top()
        if expression is not None:
            scope = self.planner.inside(expression, top)
            self._replicas[thread] = OpenScope(top.original, scope, expression)

    def _open_replica(self, path: str) -> OpenScope:
        """A replica's first scope is that of the thread which started it, or `replica_1` in it."""
        outer = self._replicas.pop(threading.current_thread())
        self._continue_from(outer.expression)
        if path != outer.original:
            scope = self.planner.replica(path, outer)
            outer = self._entries[path] = OpenScope(path, scope, outer.expression)
        return outer

    def _top(self, path: str | None = None) -> OpenScope:
        top: OpenScope | None = self.innermost.current
        path = graphs.scope_path(self._graph) if path is None else path
        if top is None or not (top.original == path or top.holds(path)):
            # Opened before the hook, or by another thread.
            top = self.innermost.current = OpenScope(path, self._scope_at(path), self._boundary)
        return top

    def _scope_at(self, path: str) -> Scope:
        """The planned scope for an original path."""
        known = path
        while known and known not in self._entries:
            known = known.rpartition("/")[0]
        if known == path:
            return self._entries[path].scope if path else self.root
        if known:
            rest = path[len(known) + 1 :]
            scope = Scope(self._entries[known].scope, rest, Kind.REQUESTED, path, known)
        else:
            scope = self._unseen_scope(path)
        self._entries[path] = OpenScope(path, scope, None)
        return scope

    def _reopen(self, path: str, top: OpenScope, frame: FrameType) -> OpenScope:
        """Open a scope by its whole path. The user means that very place; a layer means its own."""
        expression, below = self._locate(frame)
        known = self._entries.get(path)
        if (
            expression is None
            or expression.callee.role in (Role.OP, Role.CONTEXT)
            or top.sealed
            or (known is not None and known.opened_by(expression))
            or passes_literal(frame, path + "/")
        ):
            return OpenScope(path, self._scope_at(path), expression, top.sealed)
        scope = self.planner.relocate(path, top, expression, below)
        entry = self._entries[path] = OpenScope(path, scope, expression)
        return entry

    def _locate(self, frame: FrameType) -> tuple[Expression | None, Sequence[FrameType]]:
        tracker = self._tracker()
        try:
            if tracker is not None:
                return tracker.locate(frame), tracker.below
        except Exception as error:
            self._warner.fault(error)
        return None, ()
