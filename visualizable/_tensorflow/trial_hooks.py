"""These hooks serve a trial run of a script, and stay for the rest of its process."""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable

import tensorflow.compat.v1 as tf

from . import frames, private, values
from .interception import Arguments, intercept

_SEEDS = (1, 1)


def seed_unseeded_ops() -> None:
    """Give a seed to each random op that has none.

    A graph's seed would not do, since one more op would then change the seed of each later one.
    """

    def get_seed(real: Callable[..., Any], arguments: Arguments) -> Any:
        seeds = real(**arguments)
        return _SEEDS if seeds[0] is None else seeds

    intercept(private.GET_SEED, get_seed)


def report_name_reads(heard: Callable[[Any, str, FrameType], str]) -> None:
    """Call `heard` when code outside the frameworks reads the name of an op, tensor or variable.

    It gets the op, the name and the reader's frame, and returns what the reader is to get.
    """
    with_names = (private.RefVariable, private.BaseResourceVariable, private.GraphTensor)
    for owner in (tf.Operation, *with_names):
        owner.name = _reported(owner.name, heard)


def _reported(real: Any, heard: Callable[[Any, str, FrameType], str]) -> property:
    def name(thing: Any) -> Any:
        found, reader = real.__get__(thing), sys._getframe(1)
        op = None if frames.is_framework(reader) else values.op_of(thing)
        return found if op is None else heard(op, found, reader)

    return property(name)


def before_eager_gradient(heard: Callable[[], None]) -> None:
    """Call `heard` before a tape computes a gradient outside any graph, as eager training does."""
    real = tf.GradientTape.gradient

    @functools.wraps(real)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        if tf.executing_eagerly():
            heard()
        return real(*args, **kwargs)

    tf.GradientTape.gradient = gradient
