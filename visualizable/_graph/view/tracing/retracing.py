"""This module has each `tf.function` traced anew while a call is viewed.

A function that answers from its cache runs no Python, so a record would see none of its lines.
Each call goes to a twin with a cache of its own, which leaves the user's cache as it was.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from types import MethodType
from typing import Any, Dict, Iterator, Tuple

from visualizable._tensorflow.live import objects
from visualizable._tensorflow.private import Function, MethodTarget

Twins = Dict[int, Tuple[Any, Any]]  # This holds each function and its twin, by the former's id.

_lock = threading.Lock()
_hook = contextlib.ExitStack()
_open_blocks: dict[int, list[Twins]] = {}  # The keys are threads, and the innermost block is last.


@contextlib.contextmanager
def fresh_functions() -> Iterator[Twins]:
    """Send this thread's calls of any `tf.function` to twins. Keep those as long as the graph."""
    twins: Twins = {}
    thread = threading.get_ident()
    with _lock:
        if not _open_blocks:
            _hook.callback(setattr, Function, "__call__", Function.__call__)
            Function.__call__ = _redirected(Function.__call__)
        _open_blocks.setdefault(thread, []).append(twins)
    try:
        yield twins
    finally:
        with _lock:
            _open_blocks[thread].pop()
            if not _open_blocks[thread]:
                del _open_blocks[thread]
            if not _open_blocks:
                _hook.close()


def _redirected(call: Any) -> Any:
    @functools.wraps(call)  # AutoGraph leaves alone what seems to be in TensorFlow's module.
    def call_twin(*args: Any, **kwargs: Any) -> Any:
        return call(_twin_of(args[0]), *args[1:], **kwargs)

    return call_twin


def _twin_of(function: Any) -> Any:
    blocks = _open_blocks.get(threading.get_ident())
    # A function that was loaded from a SavedModel is of a subclass, and has no Python to run.
    if not blocks or type(function) is not Function:
        return function
    twins = blocks[-1]
    if id(function) not in twins:
        twins[id(function)] = function, objects.holding(function, python_of(function))
    return twins[id(function)][1]


def python_of(function: Any) -> Any:
    """Return what a `tf.function` runs. A method's stub is passed over, as tracing rewires it."""
    inner = function.python_function
    method = getattr(inner, "__original_wrapped__", None)
    if isinstance(method, MethodType) and isinstance(method.__self__, MethodTarget):
        return MethodType(method.__func__, method.__self__.target)
    return inner
