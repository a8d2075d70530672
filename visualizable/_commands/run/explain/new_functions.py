"""Where each `tf.function` is made, and which one TensorFlow finds to be traced too often."""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable, NamedTuple

from visualizable._base import patches
from visualizable._graph.view.tracing import retracing
from visualizable._source.include import Include
from visualizable._tensorflow import private
from visualizable._tensorflow.keras import keras_frames

from . import traced_calls

TOO_OFTEN = 5  # TensorFlow warns if so many of a code's last ten calls traced, in any function.
# TensorFlow 1 has none.
_DETECTOR = getattr(sys.modules[private.Function.__module__], "_FrequentTracingDetector", None)


class RunningFunction(NamedTuple):
    """The innermost `tf.function` that is being called."""

    function: object
    name: str
    owner: object  # the object whose method it is, or the Keras model that runs it, or None.
    caller: FrameType


def running(own_code: Include) -> RunningFunction | None:
    """Return the function that the user's code waits for, or None if there is none."""
    callers = traced_calls.library_frames(own_code)
    selves = [traced_calls.self_of(frame) for frame in callers]
    function = next((thing for thing in selves if isinstance(thing, private.Function)), None)
    caller = callers[-1].f_back if callers else None
    if function is None or caller is None:
        return None
    owner = getattr(retracing.python_of(function), "__self__", None)
    if owner is None:
        owner = next(filter(keras_frames.is_layer, reversed(selves)), None)
    return RunningFunction(function, function._name, owner, caller)


class FunctionListener(NamedTuple):
    """What to call as a `tf.function` is made or traced."""

    made: Callable[[object], None]  # It gets the new function.
    traced_often: Callable[[], None]  # This is also called where TensorFlow's warning is silenced.


@patches.declare(
    "`tf.function`'s `__init__` and its count of traces", "They are used only by `run`."
)
def FUNCTIONS(edits: patches.Edits[FunctionListener]) -> None:
    """Tell the listeners of each new function, and of each trace that TensorFlow finds too many."""
    real = private.Function.__init__

    @functools.wraps(real)
    def initialise(function: object, *args: object, **kwargs: object) -> None:
        real(function, *args, **kwargs)
        for listener in edits.users:
            listener.made(function)

    def called_with_tracing(detector: Any, *args: object, **kwargs: object) -> None:
        count(detector, *args, **kwargs)
        if len(detector._calls_per_tracings) >= TOO_OFTEN:
            for listener in edits.users:
                listener.traced_often()

    edits.set(private.Function, "__init__", initialise)
    if _DETECTOR is not None:
        count = _DETECTOR.called_with_tracing
        edits.set(_DETECTOR, "called_with_tracing", called_with_tracing)
