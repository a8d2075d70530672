"""These hooks let an `Observer` see one graph's scopes and ops, and change nothing about them."""

from __future__ import annotations

import abc
import contextlib
import functools
import sys
import threading
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, Callable, Generic, TypeVar, cast

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames

from . import shortcuts

MARK = "_visualizable_observed"
_is_valid_anywhere = private.VALID_OP_NAME.match
ScopeNote = TypeVar("ScopeNote")


class InnermostScope(threading.local, Generic[ScopeNote]):
    """This class holds a listener's note of the innermost name scope that each thread has open.

    The listener sets the note as a scope opens. The hooks put the last one back as it closes.
    """

    current: ScopeNote | None = None


class Observer(abc.ABC):
    innermost: InnermostScope[Any]  # The hooks never look inside a note.

    @abc.abstractmethod
    def opened_scope(
        self, name: str | None, inside: str, path: str, frame: FrameType
    ) -> Callable[[], None] | None:
        """Note that `name` was asked for inside the scope `inside`, and `path` is open now.

        Return what is to be called as the scope closes, if anything.
        """

    @abc.abstractmethod
    def made_op(self, op: Any, frame: FrameType) -> None: ...

    @abc.abstractmethod
    def start_replica(self, thread: Any, frame: FrameType) -> None: ...


def is_observed(graph: Any) -> bool:
    return getattr(graph, MARK, None) is not None


def observe(graph: Any, observer: Observer) -> None:
    """Hook a graph, so that `observer` hears of its scopes and ops until `stop`."""
    before = graph.name_scope, graph._create_op_helper, graph.get_name_scope, graph.create_op
    name_scope, finish_op, read_scope, _ = before
    is_plain = getattr(name_scope, "__func__", None) is tf.Graph.name_scope

    def _create_op_helper(op: Any, compute_device: bool = True) -> None:
        finish_op(op, compute_device=compute_device)
        observer.made_op(op, sys._getframe(1))

    setattr(graph, MARK, (observer, before))
    graph.name_scope = functools.partial(_ObservedScope, graph, observer, name_scope, is_plain)
    graph.create_op = shortcuts.quick_create_op(graph)
    graph._create_op_helper = _create_op_helper
    graph.get_name_scope = noticing_replicas(read_scope, observer.start_replica)


def noticing_replicas(read: Callable[[], str], start: Callable[..., None]) -> Callable[[], str]:
    """Wrap `get_name_scope`, to call `start` when a strategy reads the scope for a new thread."""

    def get_name_scope() -> str:
        thread = frames.replica_thread(sys._getframe(1))
        if thread is not None:
            start(thread, sys._getframe(1))
        return read()

    return get_name_scope


def stop(graph: Any) -> Observer | None:
    """Take the hooks off a graph, and return the observer that they served."""
    if not is_observed(graph):
        return None
    observer, before = getattr(graph, MARK)
    graph.name_scope, graph._create_op_helper, graph.get_name_scope, graph.create_op = before
    setattr(graph, MARK, None)
    return cast(Observer, observer)


@dataclass(eq=False)
class _ObservedScope(contextlib.ContextDecorator):
    """This class stands in for `Graph.name_scope`, and opens an ordinary name by itself."""

    _graph: Any
    _observer: Observer
    _name_scope: Callable[[Any], Any]
    _is_plain: bool  # Nothing else has replaced the graph's `name_scope`.
    _name: Any

    def _recreate_cm(self) -> _ObservedScope:
        return replace(self)

    def __enter__(self) -> Any:
        name, observer = self._name, self._observer
        self._thread = thread = self._graph._thread_local
        self._outer_note = observer.innermost.current
        self._inside = inside = getattr(thread, "_name_stack", "")
        self._real = None
        if self._is_plain and type(name) is str and _is_valid_anywhere(name):
            path = name[:-1] if name[-1] == "/" else self._graph.unique_name(name)
            thread._name_stack, scope = path, path + "/"
        else:
            self._real = self._name_scope(name)
            scope, path = self._real.__enter__(), self._graph._name_stack or ""
            name = name.decode() if isinstance(name, bytes) else name
        self._closing = observer.opened_scope(name, inside or "", path, sys._getframe(1))
        return scope

    def __exit__(self, *exc_info: Any) -> Any:
        self._observer.innermost.current = self._outer_note
        if self._closing is not None:
            closing, self._closing = self._closing, None  # It may hold the frame that holds this.
            closing()
        if self._real is not None:
            return self._real.__exit__(*exc_info)
        self._thread._name_stack = self._inside
