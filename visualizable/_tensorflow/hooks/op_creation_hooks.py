"""Hooks that let an `Observer` see one graph's scopes and ops, and change nothing about them."""

from __future__ import annotations

import abc
import contextlib
import sys
import threading
import weakref
from dataclasses import dataclass
from types import FrameType
from typing import Any, Callable, ContextManager, Generic, Iterator, TypeVar

import tensorflow.compat.v1 as tf

from visualizable._base.patches import Edits, Patch, Reach
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.types import Graph, Operation

from .shortcuts import Name, QuickScope, quick_create_op

MARK = "_visualizable_observed"
ScopeNote = TypeVar("ScopeNote")
_observed: weakref.WeakValueDictionary[int, Graph] = weakref.WeakValueDictionary()


class InnermostScope(threading.local, Generic[ScopeNote]):
    """A listener's note of the innermost name scope that each thread has open.

    The listener sets the note as a scope opens. The hooks put the last one back as it closes.
    """

    current: ScopeNote | None = None


class ScopeFollower(abc.ABC):
    """What an observer and a renamer have in common."""

    innermost: InnermostScope[Any]  # The hooks never look inside a note.

    @abc.abstractmethod
    def start_replica(self, thread: threading.Thread, frame: FrameType) -> None:
        """Note that a strategy is making `thread`, which will go on from the open scope."""


class Observer(ScopeFollower):
    """Hears of one graph's scopes and ops."""

    @abc.abstractmethod
    def opened_scope(
        self, name: str | None, inside: str, path: str, frame: FrameType
    ) -> Callable[[], None] | None:
        """Note that `name` was asked for inside the scope `inside`, and `path` is open now.

        Return what is to be called as the scope closes, if anything.
        """

    @abc.abstractmethod
    def made_op(self, op: Operation, frame: FrameType) -> None: ...


def is_observed(graph: Graph) -> bool:
    return getattr(graph, MARK, None) is not None


@contextlib.contextmanager
def _stopping_all() -> Iterator[None]:
    try:
        yield
    finally:
        while _observed:
            stop(_observed.popitem()[1])


# Graphs are observed only while this has users. The last to leave takes the hooks off them all.
OBSERVING: Patch[Any] = Patch(
    Reach.GRAPH,
    "The methods that open scopes, and make and finish ops",
    "They last while it is recorded.",
    lambda edits: edits.enter(_stopping_all()),
)


def observe(graph: Graph, observer: Observer) -> None:
    """Hook a graph, so that `observer` hears of its scopes and ops until `stop`."""
    open_scope, finish_op = graph.name_scope, graph._create_op_helper
    beneath = None if getattr(open_scope, "__func__", None) is tf.Graph.name_scope else open_scope

    def name_scope(name: Name) -> object:
        if not edits.users:
            return open_scope(name)
        return _ObservedScope(graph, observer, graph.unique_name, name, _beneath=beneath)

    def _create_op_helper(op: Operation, compute_device: bool = True) -> None:
        finish_op(op, compute_device=compute_device)
        if edits.users:
            observer.made_op(op, sys._getframe(1))

    edits: Edits[Observer] = OBSERVING.put_on(
        graph,
        name_scope=name_scope,
        create_op=quick_create_op(graph),
        _create_op_helper=_create_op_helper,
        get_name_scope=noticing_replicas(graph, observer),
    )
    edits.users = (observer,)
    setattr(graph, MARK, edits)
    _observed[id(graph)] = graph
    if not OBSERVING.users:  # Another thread has just ended the last record.
        stop(graph)


def noticing_replicas(graph: Graph, follower: ScopeFollower) -> Callable[[], str]:
    """Wrap `get_name_scope`, to notice when a strategy reads the scope for a new thread."""
    read = graph.get_name_scope

    def get_name_scope() -> str:
        thread = frames.replica_thread(sys._getframe(1))
        if isinstance(thread, threading.Thread):
            follower.start_replica(thread, sys._getframe(1))
        return read()

    return get_name_scope


def stop(graph: Graph) -> Observer | None:
    """Take the hooks off a graph, and return the observer that they served."""
    edits: Edits[Observer] | None = getattr(graph, MARK, None)
    if edits is None:
        return None
    observer = next(iter(edits.users), None)
    edits.undo()
    setattr(graph, MARK, None)
    return observer


@dataclass(eq=False)
class _ObservedScope(QuickScope[Observer]):
    """A name scope of which an observer hears."""

    _beneath: Callable[[Name], ContextManager[str]] | None = None  # a hook that was there first

    def __enter__(self) -> str:
        name, observer = self.name, self._listener
        self._thread = thread = self._graph._thread_local
        self._outer_note = observer.innermost.current
        self._outside = outside = getattr(thread, "_name_stack", "")
        if self._beneath is None:
            scope = self._enter(name)
        else:
            self._real = self._beneath(name)
            scope = self._real.__enter__()
        asked = name.decode() if isinstance(name, bytes) else name
        path = getattr(thread, "_name_stack", "") or ""
        self._closing = observer.opened_scope(asked, outside or "", path, sys._getframe(1))
        return scope

    def __exit__(self, *exc_info: Any) -> None:
        self._listener.innermost.current = self._outer_note
        if self._closing is not None:
            closing, self._closing = self._closing, None  # It may hold the frame that holds this.
            closing()
        if self._real is not None:
            self._real.__exit__(*exc_info)
        self._thread._name_stack = self._outside
