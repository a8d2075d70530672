"""The symbolic inputs of a Keras model, and the tensors that a running model has for them."""

from __future__ import annotations

import inspect
import re
from itertools import dropwhile
from types import FrameType
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._source import passive
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow.live import autograph, live_values
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import KerasLayer

from . import keras_frames

# This matches a name that an op may have, unless Keras made it up.
_CHOSEN = re.compile(r"(?!((keras_tensor|input_layer)(_\d+)?|input_\d+)$)[A-Za-z][A-Za-z0-9_.\-]*")
_STEPS = ("train_step", "test_step", "predict_step")
# Keras makes these ops to fit a tensor to the input that it is given for.
_CONFORMING = {"Cast", "EnsureShape", "ExpandDims", "Identity", "Squeeze"}


class Feed(NamedTuple):
    """One input of a running model, with the tensor that it got."""

    model: KerasLayer
    layer: KerasLayer  # This is the `InputLayer`.
    name: str
    key: str | None  # The model takes a dictionary, which has the input under this key.
    value: object


def input_layer_of(value: object) -> KerasLayer | None:
    """Return the layer of what `keras.Input` returned, or None for any other value."""
    is_tensor = type(value).__name__.endswith("Tensor")
    history = passive.attribute(value, "_keras_history") if is_tensor else None
    return history[0] if history and is_input_layer(history[0]) else None


def is_input_layer(layer: object) -> bool:
    return type(layer).__name__ == "InputLayer" and keras_frames.is_built_in(layer)


def is_input_function(frame: FrameType) -> bool:
    """Tell whether a frame runs `keras.Input`."""
    return frame.f_code.co_name == "Input" and keras_frames.is_keras(frame)


def input_being_made(frames: Sequence[FrameType]) -> KerasLayer | None:
    """Return the layer that `keras.Input` is initialising in some frames, or None."""
    below = dropwhile(lambda frame: not is_input_function(frame), frames)
    selves = (read_locals(frame).get("self") for frame in below if keras_frames.is_keras(frame))
    return next(filter(is_input_layer, selves), None)


def name_of_input(tensor: Any) -> str | None:
    """Return the name that Keras has for a symbolic tensor or a spec."""
    # On TensorFlow 1, the tensor is numbered if a graph has had one of its name. Its layer is not.
    name: str | None = getattr(input_layer_of(tensor) or tensor, "name", None)
    return name and op_of(name).rpartition("/")[2]


def is_chosen(name: str, model: KerasLayer | None) -> bool:
    """Tell whether the name of a model's input is none that Keras would make up."""
    # Keras 2 names the input of a Sequential model after its first layer.
    implied = (f"{layer.name}_input" for layer in getattr(model, "layers", ()))
    return bool(_CHOSEN.fullmatch(name)) and not (name.endswith("_input") and name in implied)


def feeds(frames: Iterable[FrameType]) -> Iterator[Feed]:
    """Yield the inputs of the innermost model that runs its nodes in frames, innermost first."""
    local = keras_frames.running_network(frames)
    model = local.get("self")
    if model is None:
        return
    state = vars(model)
    keyed = passive.entries_of(state.get("_inputs_struct", state.get("_nested_inputs"))) or {}
    keys = {id(symbol): key for key, symbol in keyed.items() if type(key) is str}
    for symbol, value in zip(model.inputs, tf.nest.flatten(local.get("inputs"))):
        layer = input_layer_of(symbol)
        if layer is not None:
            name = name_of_input(symbol) or ""
            yield Feed(model, layer, name, keys.get(id(symbol)), value)


def parts_as_given(value: Any) -> list[tuple[str, object]]:
    """List the tensors that make up an input, each with a suffix for its name."""
    parts = {"": value}
    if isinstance(value, tf.SparseTensor):
        parts = {"_indices": value.indices, "_values": value.values, "_shape": value.dense_shape}
    elif isinstance(value, tf.RaggedTensor):
        parts = {"_values": value.flat_values, "_splits": value.row_splits}
    return [(suffix, _as_given(part)) for suffix, part in parts.items()]


def _as_given(value: object) -> object:
    """Return a tensor as it was before Keras cast it or changed its rank."""
    op = live_values.op_of(value)
    while op is not None and op.type in _CONFORMING:
        value = op.inputs[0]
        op = live_values.op_of(value)
    return value


def running_step(frame: FrameType) -> FrameType | None:
    """Return the innermost frame of a model's `train_step` or the like that waits for `frame`."""
    for caller in with_callers(frame):
        name = caller.f_code.co_name
        if name.endswith(_STEPS) and autograph.written_code(caller.f_code).co_name in _STEPS:
            if keras_frames.is_model(read_locals(caller, exactly=True).get("self")):
                return caller
    return None


def first_parameter(layer: KerasLayer) -> str:
    """Return what a layer's `call` calls its input."""
    code = getattr(inspect.unwrap(layer.call), "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code else ()
    return next((name for name in names if name != "self"), "inputs")
