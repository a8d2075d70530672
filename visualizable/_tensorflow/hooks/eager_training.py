"""Notices that eager code trains: a tape gives a variable's gradient, and the variable changes."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.protos import effects, graph_variables

from .global_stack_hooks import patched


class EagerTraining:
    """Compares the variables of the last eager gradient with the values that they had then.

    Args:
        noticed: This is called once, with the file and line of a gradient that changed them.
    """

    def __init__(self, noticed: Callable[[tuple[str, int] | None], None]) -> None:
        self._noticed, self._has_noticed = noticed, False
        self._last: tuple[tuple[str, int] | None, list[tuple[Any, Any]]] | None = None

    @contextlib.contextmanager
    def hooked(self) -> Iterator[None]:
        """Follow every tape while the context is open."""
        real = vars(tf.GradientTape)["gradient"]

        @functools.wraps(real)
        def gradient(tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
            if not self._has_noticed and private.context.executing_eagerly():
                self.compare()
                variables = [(variable, value_of(variable)) for variable in _variables(sources)]
                self._last = frames.users_line(sys._getframe()), variables
            return real(tape, target, sources, *args, **kwargs)

        with patched(tf.GradientTape, "gradient", gradient):
            yield

    def compare(self) -> None:
        """Look for an update since the last gradient. Call this before any watched update."""
        last, self._last = self._last, None
        if last is not None and not self._has_noticed:
            place, variables = last
            if any(value_of(variable).tobytes() != old.tobytes() for variable, old in variables):
                self._has_noticed = True
                self._noticed(place)


def _variables(sources: Any) -> list[Any]:
    """List the TensorFlow variables among what a tape differentiates by."""
    variables = map(graph_variables.plain, tf.nest.flatten(sources))
    parts = (part for variable in variables for part in effects.components(variable))
    return [part for part in parts if isinstance(part, private.BaseResourceVariable)]


def value_of(variable: Any) -> Any:
    """Read an eager variable, unseen by any tape or trace."""
    with private.context.eager_mode():
        read = tf.raw_ops.ReadVariableOp(resource=variable._handle, dtype=variable._dtype)
        return np.asarray(read.numpy())
