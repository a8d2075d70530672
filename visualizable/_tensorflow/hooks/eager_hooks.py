"""Hooks on what eager code does beside its functions: batches, gradients and assignments."""

from __future__ import annotations

import functools
import re
import sys
import time
from typing import Any, Callable

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._base.walks import reach
from visualizable._tensorflow import private

from .executions import Listener

Function = Callable[..., object]

_TAKERS = ("iterator_get_next", "iterator_get_next_sync", "iterator_get_next_as_optional")
_REWINDERS = ("make_iterator", "multi_device_iterator_init")
_WRITING = re.compile(r"(_strided_slice_)?assign(_add|_sub)?|(batch_)?scatter_\w+")


@patches.declare(
    "The three `iterator_get_next` functions, which are timed, and those that start an iterator "
    "over. TensorFlow's profiler runs for one call at a time.",
    "They last from a profile's first step until it is made.",
)
def BATCHES(edits: Edits[Listener]) -> None:
    def timing(is_taker: bool, real: Function) -> Function:
        @functools.wraps(real)
        def take(*args: object, **kwargs: object) -> object:
            started = time.perf_counter()
            batch = real(*args, **kwargs)
            seconds = time.perf_counter() - started
            for listener in edits.users if private.context.executing_eagerly() else ():
                if is_taker:
                    listener.took_batch(seconds, sys._getframe(1))
                else:
                    listener.rewound(sys._getframe(1))
            return batch

        return take

    for name in (*_TAKERS, *_REWINDERS):
        edits.wrap(private.dataset_ops, name, functools.partial(timing, name in _TAKERS))


@patches.declare(
    "A resource variable's ways to assign, `io_ops.restore_v2` and `GradientTape.gradient`",
    "They last while NaNs are looked for, or steps are counted for `--steps`.",
)
def UPDATES(edits: Edits[Listener]) -> None:
    def noticing(name: str, real: Function) -> Function:
        @functools.wraps(real)
        def noticed(*args: Any, **kwargs: object) -> object:
            for listener in edits.users if private.context.executing_eagerly() else ():
                listener.writing(None if name == "restore_v2" else args[0])
            return real(*args, **kwargs)

        return noticed

    def differentiating(real: Function) -> Function:
        @functools.wraps(real)
        def gradient(*args: Any, **kwargs: object) -> object:
            listeners = edits.users if private.context.executing_eagerly() else ()
            for listener in listeners:
                listener.taking_gradient(args[2] if args[2:] else kwargs.get("sources", ()))
            gradients = real(*args, **kwargs)
            for listener in listeners:
                listener.took_gradient(gradients)
            return gradients

        return gradient

    # Some subclasses have methods of their own.
    classes = reach([private.BaseResourceVariable], type.__subclasses__)
    writes = [
        (owner, name) for owner in classes for name in vars(owner) if _WRITING.fullmatch(name)
    ]
    for owner, name in (*writes, (private.io_ops, "restore_v2")):
        edits.wrap(owner, name, functools.partial(noticing, name))
    edits.wrap(tf.GradientTape, "gradient", differentiating)
