"""Why a function's graph has just been traced, as the stack tells it."""

from __future__ import annotations

import inspect
import os
import sys
from itertools import takewhile
from types import FrameType
from typing import Any, Callable, Iterator, Mapping, NamedTuple

import numpy as np
import tensorflow.compat.v2 as tf

from visualizable._graph.view.tracing import retracing
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._source.include import Include
from visualizable._tensorflow import private
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.live.shape_graph import shape_of
from visualizable._tensorflow.protos import structures
from visualizable._tensorflow.types import Graph

_DATASETS = os.path.join("python", "data", "")
_KERAS_LOOPS = ("fit", "evaluate", "predict", "fit_generator", "evaluate_generator")
_CALLING = ("__call__", "_call", "_initialize")
_MAKERS = ("_create_concrete_function", "_create_graph_function")
_PLAIN = (bool, int, float, complex, str, bytes, type(None), range, tf.DType, tf.TensorShape)
_DEEPEST = 8


class Argument(NamedTuple):
    """As much of an argument, or of a part of one, as decides whether a trace fits."""

    text: str
    kind: str  # The kinds are "tensor", "value", "container" and "object".


class TracedCall(NamedTuple):
    """A call of a `tf.function` that had it traced."""

    function: object
    arguments: Mapping[str, Argument]  # The keys are paths such as `batch['image']`.
    caller: FrameType | None  # This is the user's frame, or None if the trace is routine.


class RunningFunction(NamedTuple):
    """The innermost `tf.function` that is being called."""

    function: object
    name: str
    owner: object  # the object whose method it is, or the Keras model that runs it, or None.
    caller: FrameType


def running(own_code: Include) -> RunningFunction | None:
    """Return the function that the user's code waits for, or None if there is none."""
    callers = library_frames(own_code)
    selves = [_self_of(frame) for frame in callers]
    function = next((thing for thing in selves if isinstance(thing, private.Function)), None)
    if function is None or callers[-1].f_back is None:
        return None
    owner = getattr(retracing.python_of(function), "__self__", None)
    if owner is None:
        owner = next(filter(keras_frames.is_layer, reversed(selves)), None)
    return RunningFunction(function, function._name, owner, callers[-1].f_back)


def is_for_dataset(own_code: Include) -> bool:
    """Say whether the graph that has just been traced is a function of a dataset."""
    return any(_DATASETS in frame.f_code.co_filename for frame in library_frames(own_code))


def traced_call(graph: Graph, own_code: Include) -> TracedCall | None:
    """Return the call that `graph` was traced for, or None if its arguments did not decide that."""
    trace = sys.exc_info()[2]
    if trace is not None and frames.is_ours(trace.tb_frame.f_code):
        return None  # The trace is ending in an error.
    callers = library_frames(own_code)
    innermost = {frame.f_code.co_name: frame for frame in reversed(callers)}
    tracer, lookup = innermost.get(frames.TRACER), innermost.get("_maybe_define_function")
    if not (tracer and lookup and tracer.f_back and tracer.f_back.f_code.co_name in _MAKERS):
        return None
    methods = [frame for frame in callers if isinstance(_self_of(frame), private.Function)]
    function = _self_of(methods[0]) if methods else None
    if function is None or function.input_signature is not None or graph.name != function._name:
        return None
    given, names = read_locals(lookup), read_locals(tracer).get("arg_names") or ()
    if "self" in names[:1]:  # For a callable object, TensorFlow 1 has each name one place late.
        names = [f"args_{position}" for position in range(len(names))]
    arguments: dict[str, Argument] = {}
    for name, value in (*zip(names, given.get("args") or ()), *(given.get("kwargs") or {}).items()):
        arguments.update(_parts(name, value, 0))
    is_called = all(frame.f_code.co_name in _CALLING for frame in methods)
    in_keras = not innermost.keys().isdisjoint(_KERAS_LOOPS)
    beyond = callers[callers.index(methods[-1]) + 1 :]
    is_direct = all(frame.f_code.co_name == "error_handler" for frame in beyond)
    is_users = is_direct or _file_of(function.python_function) in own_code
    is_routine = in_keras or not is_called or not is_users
    return TracedCall(function, arguments, None if is_routine else callers[-1].f_back)


def python_values(graph: Graph, own_code: Include) -> tuple[tuple[str, str], ...]:
    """List the numbers and other plain values that `graph` has just been traced for, by path."""
    try:
        call = traced_call(graph, own_code)
    except Exception:  # The messages ask the same, and tell of the fault.
        return ()
    given = call.arguments.items() if call else ()
    return tuple((path, argument.text) for path, argument in given if argument.kind == "value")


def library_frames(own_code: Include) -> list[FrameType]:
    """List the frames between here and the user's code, innermost first."""

    def is_library(frame: FrameType) -> bool:
        return frames.is_library(frame.f_code) or frame.f_code.co_filename not in own_code

    return list(takewhile(is_library, with_callers(sys._getframe(2))))


def _self_of(frame: FrameType) -> Any:
    """Return the object whose method a frame runs, or None if it runs no method."""
    is_known = frames.is_library(frame.f_code) or keras_frames.is_keras(frame)
    is_method = is_known and frame.f_code.co_varnames[:1] == ("self",)
    return read_locals(frame).get("self") if is_method else None


def _file_of(function: Callable[..., object]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_filename if code else inspect.__file__


def _parts(path: str, value: object, depth: int) -> Iterator[tuple[str, Argument]]:
    """Yield an argument and each of its parts, by path. This runs none of the user's code."""
    kind = type(value)
    if isinstance(value, _PLAIN):
        yield path, Argument(repr(value), "value")
    elif isinstance(value, (np.ndarray, np.generic)):
        dtype = "string" if value.dtype.kind in "SUO" else value.dtype.name
        yield path, Argument(structures.spell(dtype, value.shape), "tensor")
    elif isinstance(value, private.Variable):
        spelled = structures.spell(value.dtype.name, shape_of(value))
        yield path, Argument(f"the variable {value.name} ({spelled}, at {id(value):#x})", "object")
    elif isinstance(value, (tf.Tensor, tf.TensorSpec, tf.RaggedTensor, tf.SparseTensor)):
        prefix = {tf.RaggedTensor: "ragged ", tf.SparseTensor: "sparse "}.get(kind, "")
        yield path, Argument(prefix + structures.spell(value.dtype.name, shape_of(value)), "tensor")
    elif isinstance(value, tf.data.Dataset):
        yield path, Argument("a dataset", "container")
        yield from _parts(f"{path}.element_spec", value.element_spec, depth + 1)
    elif isinstance(value, dict) and depth < _DEEPEST:
        keys = ", ".join(sorted(map(repr, value)))
        yield path, Argument(f"a dict with the keys {keys}" if keys else "{}", "container")
        for key, part in value.items():
            yield from _parts(f"{path}[{key!r}]", part, depth + 1)
    elif isinstance(value, (list, tuple)) and depth < _DEEPEST:
        yield path, Argument(f"a {kind.__name__} of {len(value)}", "container")
        steps = [f".{field}" for field in getattr(kind, "_fields", ())]
        for position, part in enumerate(value):
            step = steps[position] if steps else f"[{position}]"
            yield from _parts(path + step, part, depth + 1)
    else:
        yield path, Argument(f"the {kind.__name__} at {id(value):#x}", "object")
