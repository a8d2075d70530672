"""Shortcuts that do what TensorFlow would in fewer steps, which pays for much of the hooks."""

from __future__ import annotations

import contextlib
import inspect
from dataclasses import dataclass, replace
from typing import Any, Callable, ContextManager, Generic, TypeVar, Union

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.types import Graph, Operation

_CHECKED_CREATE = tf.Graph.create_op
_CREATE: Callable[..., Operation] = inspect.unwrap(_CHECKED_CREATE)
_DEPRECATED = "compute_shapes"
_BEFORE_DEPRECATED = 7  # So many parameters of `create_op` come before the deprecated one.
_is_valid_anywhere = private.VALID_OP_NAME.match
_ROOT: list[str | None] = []  # The empty name stack, once seen. It is None or "", by version.
Name = Union[str, bytes, None]  # what `Graph.name_scope` takes
Hooked = TypeVar("Hooked")


def quick_create_op(graph: Graph) -> Callable[..., Operation]:
    """Return a graph's `create_op`, which on 1.15 makes every op, with a cheaper check in front.

    TensorFlow inspects the method's signature at each call, only to warn of one deprecated
    argument. A call that has that argument still goes through the check.
    """
    checked: Callable[..., Operation] = graph.create_op
    if getattr(checked, "__func__", None) is not _CHECKED_CREATE:
        return checked

    def create_op(*args: object, **kwargs: object) -> Operation:
        if len(args) > _BEFORE_DEPRECATED or _DEPRECATED in kwargs:
            return checked(*args, **kwargs)
        return _CREATE(graph, *args, **kwargs)

    return create_op


@dataclass(eq=False)
class QuickScope(contextlib.ContextDecorator, Generic[Hooked]):
    """The base of the stand-ins for `Graph.name_scope`, which opens an ordinary name by itself.

    A subclass's `__enter__` sets `_thread` and `_outside`, the graph's name stack until then.
    """

    _graph: Any
    _listener: Hooked
    _reserve: Callable[[str], str]  # This is TensorFlow's own `unique_name`.
    name: Name
    _real: ContextManager[str] | None = None  # This has opened the scope, if `_enter` has not.
    _thread: Any = None
    _outside: str | None = None

    def _recreate_cm(self) -> QuickScope[Hooked]:
        return replace(self)

    def _enter(self, name: Name) -> str:
        """Open a scope as TensorFlow would, and return its string."""
        if type(name) is str and _is_valid_anywhere(name):
            path = self._thread._name_stack = name[:-1] if name[-1] == "/" else self._reserve(name)
            return path + "/"
        leaves_all = name is None or (type(name) is str and not name)
        if leaves_all and _ROOT:  # Each variable does this six times.
            self._thread._name_stack = _ROOT[0]
            return ""
        real = type(self._graph).name_scope(self._graph, name)
        scope: str = real.__enter__()
        self._real = real
        if leaves_all:
            _ROOT.append(self._thread._name_stack)
        return scope
