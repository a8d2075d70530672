"""A hook on the `name` of ops, tensors and variables, which stays for the rest of the process."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Callable

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames

# A listener gets the op, tensor or variable, its name and the reader's frame. It returns the name.
NameListener = Callable[[Any, str, FrameType], str]


@patches.declare(
    "`name` of ops, tensors and variables. `run` hears of each read, and `tf.contrib.quantize` "
    "alone gets the original.",
    "It stays from the import of a decorator under `run`, or from the first time that a decorated "
    "graph is quantized.",
)
def _NAMES(edits: Edits[NameListener]) -> None:
    def hooked(real: property) -> property:
        def read(thing: object) -> str:
            name: str = real.__get__(thing)
            reader = sys._getframe(1)
            # A mirrored variable, for one, answers with the name of its first copy.
            while reader.f_code.co_name == "name" and frames.is_library(reader.f_code):
                reader = reader.f_back or sys._getframe()
            for listener in edits.users:
                name = listener(thing, name, reader)
            return name

        return property(read, doc=real.__doc__)

    owners = (tf.Operation, private.GraphTensor, private.RefVariable, private.BaseResourceVariable)
    for owner in owners:
        edits.wrap(owner, "name", hooked)


def on_read(listener: NameListener) -> None:
    """Pass each name that is read from now on through `listener`."""
    _NAMES.keep(listener)


def forget(listener: NameListener) -> None:
    """Pass no more names through `listener`."""
    if listener in _NAMES.users:
        _NAMES.leave(listener)
