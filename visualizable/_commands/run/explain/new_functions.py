"""Where each `tf.function` is made, and which one TensorFlow finds to be traced too often."""

from __future__ import annotations

import contextlib
import functools
import sys
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple

from visualizable._graph.view.tracing import retracing
from visualizable._source.include import Include
from visualizable._tensorflow import private
from visualizable._tensorflow.hooks.global_stack_hooks import patched
from visualizable._tensorflow.keras import keras_frames

from . import traced_calls

TOO_OFTEN = 5  # TensorFlow warns if so many of a code's last ten calls traced, in any function.
# TensorFlow 1 has none.
_DETECTOR = getattr(sys.modules[private.Function.__module__], "_FrequentTracingDetector", None)


class RunningFunction(NamedTuple):
    """The innermost `tf.function` that is being called."""

    function: Any
    name: str
    owner: Any  # This is the object whose method it is, or the Keras model that runs it, or None.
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


@contextlib.contextmanager
def reported(
    own_code: Include, made: Callable[[Any, FrameType], None], frequent: Callable[[], None]
) -> Iterator[None]:
    """Call `made` with each new function and the user's frame, and `frequent` at such a trace.

    That is also done where TensorFlow's warning is silenced, as it is for a loaded SavedModel.
    """
    real = private.Function.__init__

    @functools.wraps(real)
    def initialise(function: Any, *args: Any, **kwargs: Any) -> None:
        real(function, *args, **kwargs)
        maker = [sys._getframe(), *traced_calls.library_frames(own_code)][-1].f_back
        if maker is not None:
            made(function, maker)

    def called_with_tracing(detector: Any, *args: Any, **kwargs: Any) -> None:
        count(detector, *args, **kwargs)
        if len(detector._calls_per_tracings) >= TOO_OFTEN:
            frequent()

    with contextlib.ExitStack() as hooks:
        hooks.enter_context(patched(private.Function, "__init__", initialise))
        if _DETECTOR is not None:
            count = _DETECTOR.called_with_tracing
            hooks.enter_context(patched(_DETECTOR, "called_with_tracing", called_with_tracing))
        yield
