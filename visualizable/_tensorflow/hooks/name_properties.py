"""A hook on the `name` of ops, tensors and variables, which stays for the rest of the process."""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames

# A listener gets the op, tensor or variable, its name and the reader's frame. It returns the name.
Listener = Callable[[Any, str, FrameType], str]
_listeners: list[Listener] = []


def on_read(listener: Listener) -> None:
    """Pass each name that is read from now on through `listener`."""
    _install()
    if listener not in _listeners:
        _listeners.append(listener)


def forget(listener: Listener) -> None:
    """Pass no more names through `listener`."""
    _listeners[:] = [other for other in _listeners if other != listener]


@functools.lru_cache(maxsize=None)
def _install() -> None:
    owners = (tf.Operation, private.GraphTensor, private.RefVariable, private.BaseResourceVariable)
    for owner in owners:
        owner.name = _hooked(owner.name)


def _hooked(real: Any) -> property:
    def read(thing: Any) -> Any:
        name, reader = real.__get__(thing), sys._getframe(1)
        # A mirrored variable, for one, answers with the name of its first copy.
        while reader.f_code.co_name == "name" and frames.is_library(reader.f_code):
            reader = reader.f_back or sys._getframe()
        for listener in _listeners:
            name = listener(thing, name, reader)
        return name

    return property(read, doc=real.__doc__)
