"""These hooks time each batch that eager code takes from `tf.data`, as Keras 3 does."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import time
from types import FrameType
from typing import Any, Callable, Iterator

from . import private
from .global_stack_hooks import patched

Waited = Callable[[float, FrameType], None]  # It takes the seconds, and the frame that waited.

_TAKERS = ("iterator_get_next", "iterator_get_next_sync", "iterator_get_next_as_optional")
_lock = threading.Lock()
_hooks = contextlib.ExitStack()
_listeners: list[Waited] = []


@contextlib.contextmanager
def timed(waited: Waited) -> Iterator[None]:
    """Call `waited` for each batch, in the thread that took it, while the context is open."""
    with _lock:
        for name in () if _listeners else _TAKERS:
            hook = _timing(getattr(private.dataset_ops, name))
            _hooks.enter_context(patched(private.dataset_ops, name, hook))
        _listeners.append(waited)
    try:
        yield
    finally:
        with _lock:
            _listeners.remove(waited)
            if not _listeners:
                _hooks.close()


def _timing(real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def take(*args: Any, **kwargs: Any) -> Any:
        started = time.perf_counter()
        batch = real(*args, **kwargs)
        seconds = time.perf_counter() - started
        for waited in list(_listeners) if private.context.executing_eagerly() else ():
            waited(seconds, sys._getframe(1))
        return batch

    return take
