"""Why TensorFlow, Keras or an Estimator builds or runs a graph, as the stack tells."""

from __future__ import annotations

import os
import re
from itertools import takewhile
from types import FrameType
from typing import Iterator

import tensorflow.compat.v1 as tf

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.types import Graph

from . import frames

_FRAMEWORK = re.compile(r"[/\\](tensorflow(_core|_estimator)?|(tf_)?keras)[/\\]")
_DATA = os.path.join("", "python", "data", "")
_PURPOSES = {
    "evaluate": "evaluation",
    "test_on_batch": "evaluation",
    "test_loop": "evaluation",  # Standalone Keras 2 validates in this, and in the next.
    "evaluate_generator": "evaluation",
    "predict": "prediction",
    "predict_generator": "prediction",
    "predict_on_batch": "prediction",
    "_export_all_saved_models": "export",  # This is an Estimator's.
    "add_meta_graph_and_variables": "export",
    "_build_meta_graph": "export",
    "export_saved_model": "export",
    "save_model": "export",
    "save": "export",
}


def of_callers(frame: FrameType) -> str | None:
    """Return "evaluation", "prediction" or "export" if such a call led to a frame, or else None."""
    for caller in with_callers(frame):
        name, file = caller.f_code.co_name, caller.f_code.co_filename
        if name in _PURPOSES and _FRAMEWORK.search(file):
            # A checkpoint is saved by a function of that name too, so its file decides.
            if name != "save" or "saved_model" in file:
                return _PURPOSES[name]
    return None


def only_infers(frame: FrameType) -> bool:
    """Tell whether a frame runs for an evaluation or a prediction, also for one inside `fit`."""
    for caller in with_callers(frame):
        if caller.f_code.co_name == "model_iteration":  # The tf.keras of 1.15 does all in this.
            return read_locals(caller).get("mode") in ("test", "predict")
    return of_callers(frame) in ("evaluation", "prediction")


def traces_for_dataset(frame: FrameType) -> bool:
    """Tell whether the function that was just traced is one that `tf.data` asked for."""
    return any(_DATA in caller.f_code.co_filename for caller in _tracers(frame))


def will_trace_again(frame: FrameType) -> bool:
    """Tell whether a `tf.function` made variables in this trace, and so will run another one."""
    starts = (caller for caller in _tracers(frame) if caller.f_code.co_name == "_initialize")
    return any(start.f_locals.get("created_variables") for start in starts)


def builds_eagerly() -> bool:
    """Tell whether what is made now joins no graph."""
    return bool(tf.executing_eagerly())


def is_global_default(graph: Graph) -> bool:
    """Tell whether a graph is the one that TensorFlow makes by itself, and no line asked for."""
    return graph is private.STACK._global_default_graph


def _tracers(frame: FrameType) -> Iterator[FrameType]:
    """Yield the frames of TensorFlow's and ours between a frame and the code that called them."""
    return takewhile(lambda caller: frames.is_library(caller.f_code), with_callers(frame))
