"""These hooks time each batch that eager code takes from `tf.data`, and hear of each new epoch."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import time
from types import FrameType
from typing import Any, Callable, Iterator

from visualizable._tensorflow import private

from .global_stack_hooks import patched

Waited = Callable[[float, FrameType], None]  # It takes the seconds, and the frame that waited.

_TAKERS = ("iterator_get_next", "iterator_get_next_sync", "iterator_get_next_as_optional")
_REWINDERS = ("make_iterator", "multi_device_iterator_init")
_lock = threading.Lock()
_hooks = contextlib.ExitStack()
_listeners: list[tuple[Waited, Callable[[], None]]] = []


@contextlib.contextmanager
def timed(waited: Waited, rewound: Callable[[], None]) -> Iterator[None]:
    """Call `waited` for each batch and `rewound` for each new iterator, in their own threads."""
    with _lock:
        for name in () if _listeners else (*_TAKERS, *_REWINDERS):
            hook = _timing(getattr(private.dataset_ops, name), name in _TAKERS)
            _hooks.enter_context(patched(private.dataset_ops, name, hook))
        _listeners.append((waited, rewound))
    try:
        yield
    finally:
        with _lock:
            _listeners.remove((waited, rewound))
            if not _listeners:
                _hooks.close()


def _timing(real: Callable[..., Any], is_taker: bool) -> Callable[..., Any]:
    @functools.wraps(real)
    def take(*args: Any, **kwargs: Any) -> Any:
        started = time.perf_counter()
        batch = real(*args, **kwargs)
        seconds = time.perf_counter() - started
        for waited, rewound in list(_listeners) if private.context.executing_eagerly() else ():
            waited(seconds, sys._getframe(1)) if is_taker else rewound()
        return batch

    return take
