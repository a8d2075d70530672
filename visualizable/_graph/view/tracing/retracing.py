"""Fresh traces of each `tf.function` that runs while a call is viewed.

A function that answers from its cache runs no Python, so a record would see none of its lines.
Each call goes to a clone with a cache of its own, which leaves the user's cache as it was.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from types import MethodType
from typing import Any, Callable, Iterator

from visualizable._base import patches
from visualizable._tensorflow.live import objects
from visualizable._tensorflow.private import Function, MethodTarget


class Clones:
    """The clones to which one thread's calls go."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self._by_id: dict[int, tuple[object, object]] = {}  # A function is kept, so its id stays.

    def of(self, function: object) -> object:
        if id(function) not in self._by_id:
            self._by_id[id(function)] = function, objects.holding(function, python_of(function))
        return self._by_id[id(function)][1]


@contextlib.contextmanager
def fresh_functions() -> Iterator[Clones]:
    """Send this thread's calls of any `tf.function` to clones. Keep those as long as the graph."""
    clones = Clones()
    with _FUNCTION_CALLS.applied(clones):
        yield clones


@patches.declare(
    "`tf.function`'s `__call__`, which sends the viewing thread's calls to uncached clones",
    "It lasts while `view` traces a callable.",
)
def _FUNCTION_CALLS(edits: patches.Edits[Clones]) -> None:
    call = Function.__call__

    @functools.wraps(call)  # AutoGraph leaves alone what seems to be in TensorFlow's module.
    def call_clone(*args: object, **kwargs: object) -> object:
        own = [clones for clones in edits.users if clones.thread == threading.get_ident()]
        # A function that was loaded from a SavedModel is of a subclass, and has no Python to run.
        is_cloned = own and type(args[0]) is Function
        return call(own[-1].of(args[0]) if is_cloned else args[0], *args[1:], **kwargs)

    edits.set(Function, "__call__", call_clone)


def python_of(function: Any) -> Callable[..., object]:
    """Return what a `tf.function` runs. A method's stub is passed over, as tracing rewires it."""
    inner: Callable[..., object] = function.python_function
    method = getattr(inner, "__original_wrapped__", None)
    if isinstance(method, MethodType) and isinstance(method.__self__, MethodTarget):
        code, instance = method.__func__, method.__self__.target
        # The instance is held weakly. Once it is gone, TensorFlow too passes None.
        return functools.partial(code, None) if instance is None else MethodType(code, instance)
    return inner
