"""What a Keras model knows of its inputs, as `TensorSpec`s to trace it on."""

from __future__ import annotations

import inspect
from typing import Any, Mapping, NamedTuple, TypeVar

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.keras.keras_symbols import is_chosen, name_of_input
from visualizable._tensorflow.types import KerasLayer

_Nest = TypeVar("_Nest")


class StatedInputs(NamedTuple):
    """The arguments that a model knows itself to take."""

    args: tuple[object, ...]
    assumed_dtype: str | None = None  # It is set where the model keeps shapes but no dtypes.


def missing_parameters(model: KerasLayer, kwargs: Mapping[str, object]) -> list[str]:
    """List the parameters of a model's `call` that have no default and are not in `kwargs`."""
    return [
        name
        for name, parameter in inspect.signature(model.call).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        and parameter.default is parameter.empty
        and name not in (*kwargs, "self", "training", "mask")
    ]


def at_inference(target: Any, count: int, kwargs: dict[str, object]) -> dict[str, object]:
    """Add `training=False` to a call of a Keras layer, whose default may be to train.

    `count` is the number of the call's positional arguments.
    """
    is_method = getattr(target, "__name__", None) in ("call", "__call__")
    layer = getattr(target, "__self__", None) if is_method else target
    if "training" in kwargs or not keras_frames.is_layer(layer):
        return kwargs
    if getattr(layer.call, "input_signature", None):  # It takes nothing but those tensors.
        return kwargs
    outer, inner = inspect.getfullargspec(target), list(inspect.signature(layer.call).parameters)
    # `__call__` hands it on to the layers inside, except in standalone Keras 2.
    is_handed_on = outer.varkw and ("training" in inner or not is_standalone(layer))
    is_taken = is_handed_on or "training" in (*outer.args, *outer.kwonlyargs)
    is_given = "training" in (*inner[:count], *outer.args[1 : count + 1])
    return {**kwargs, "training": False} if is_taken and not is_given else kwargs


def is_standalone(layer: object) -> bool:
    """Tell whether a layer is of Keras 2.3 or earlier, and not of TensorFlow's own Keras."""
    return not hasattr(type(layer), "variables")


def are_own_inputs(model: KerasLayer, args: tuple[object, ...]) -> bool:
    """Tell whether `args` hold just the symbolic inputs of a model, however they are nested."""
    own = tf.nest.flatten(getattr(model, "inputs", None) or [])
    return bool(own) and list(map(id, own)) == list(map(id, tf.nest.flatten(args)))


def given_names(model: KerasLayer) -> list[str | None]:
    """List the name that the user gave each input of a model, or None where Keras made one up."""
    inputs = getattr(model, "inputs", None)
    if not isinstance(inputs, list) or not getattr(model, "_is_graph_network", True):
        return []
    names = (name_of_input(tensor) or "" for tensor in inputs)
    return [name if is_chosen(name, model) else None for name in names]


def without_symbols(structure: _Nest) -> _Nest:
    """Replace each of Keras's symbolic tensors in a structure by its spec."""
    if not any(map(_is_symbolic, tf.nest.flatten(structure))):
        return structure
    specs: _Nest = tf.nest.map_structure(
        lambda value: _spec(value) if _is_symbolic(value) else value, structure
    )
    return specs


def stated_inputs(model: KerasLayer) -> StatedInputs | None:
    """Return the arguments that a model or layer was wired or built for, or None if it has none."""
    if isinstance(model.call, private.Function) and model.call.input_signature:
        return StatedInputs(tuple(model.call.input_signature))
    inputs = getattr(model, "inputs", None)
    is_network = getattr(model, "_is_graph_network", True)
    if inputs and is_network and not keras_frames.is_sequential(model):
        # Standalone Keras 2 refuses `model.input` once the model has been called.
        wired = getattr(model, "input", inputs if len(inputs) > 1 else inputs[0])
        return StatedInputs((_specs(wired),))
    # Any other model knows only the batch that it was first called on.
    called_on = getattr(model, "_saved_model_inputs_spec", None)
    if inputs and (len(inputs) == 1 or called_on is None):
        called_on = inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs
    stated = _built_for(model) if called_on is None else StatedInputs((_specs(called_on),))
    if stated is None or _is_stateful(model):
        return stated
    return stated._replace(args=tf.nest.map_structure(_with_open_batch, stated.args))


def names_of(stated: StatedInputs) -> list[str | None]:
    """List the key or name of each tensor in some arguments. A sparse one has several, unnamed."""
    names: list[str | None] = []
    for path, spec in private.nest.flatten_with_tuple_paths(stated.args):
        keys = "/".join(step for step in path if isinstance(step, str))
        if isinstance(spec, tf.TensorSpec):
            names.append(keys or spec.name)
        elif spec is not None:
            names += [None] * len(tf.nest.flatten(spec, expand_composites=True))
    return names


def default_dtype(model: KerasLayer) -> str:
    """Return the dtype that Keras gives to an input of which it knows only the shape."""
    return str(getattr(model, "dtype", None) or "float32")


def _built_for(model: KerasLayer) -> StatedInputs | None:
    """Return the arguments of a model that keeps only the shapes that its `build` was given."""
    by_name = getattr(model, "_build_shapes_dict", None) or {}
    shapes = list(by_name.values()) or [getattr(model, "_build_input_shape", None)]
    if len(shapes) > 1:
        shapes = [by_name.get(f"{name}_shape") for name in missing_parameters(model, {})]
    if not shapes or any(shape is None for shape in shapes):
        return None
    dtype = default_dtype(model)
    return StatedInputs(tuple(_specs_of_shapes(shape, dtype) for shape in shapes), dtype)


def _specs_of_shapes(shapes: object, dtype: str) -> object:
    if shapes is None:
        return None
    if isinstance(shapes, Mapping):
        return {key: _specs_of_shapes(inner, dtype) for key, inner in shapes.items()}
    if isinstance(shapes, (list, tuple)):
        if any(isinstance(inner, (list, tuple, Mapping, tf.TensorShape)) for inner in shapes):
            return _like(shapes, [_specs_of_shapes(inner, dtype) for inner in shapes])
    return tf.TensorSpec(shapes, dtype)


def _specs(tensors: object, is_keyed: bool = False) -> object:
    """Return the specs of some tensors in plain containers. A key takes the place of a name."""
    if isinstance(tensors, Mapping):
        return {key: _specs(inner, is_keyed=True) for key, inner in tensors.items()}
    if isinstance(tensors, (list, tuple)):
        return _like(tensors, [_specs(inner, is_keyed) for inner in tensors])
    return None if tensors is None else _spec(tensors, is_named=not is_keyed)


def _like(sequence: Any, items: list[object]) -> object:
    if hasattr(sequence, "_fields"):
        return sequence._make(items)
    return tuple(items) if isinstance(sequence, tuple) else items


def _is_symbolic(value: object) -> bool:
    return type(value).__name__.endswith("KerasTensor")


def _spec(tensor: Any, is_named: bool = False) -> object:
    """Return the spec of a symbolic tensor, a graph tensor or a spec."""
    stated = getattr(tensor, "type_spec", tensor)
    if isinstance(stated, (tf.SparseTensorSpec, tf.RaggedTensorSpec)):
        return stated
    if isinstance(tensor, tf.SparseTensor) or getattr(tensor, "sparse", False):
        return tf.SparseTensorSpec(tensor.shape, tensor.dtype)
    if isinstance(tensor, tf.RaggedTensor) or getattr(tensor, "ragged", False):
        return tf.RaggedTensorSpec(tensor.shape, tensor.dtype, getattr(tensor, "ragged_rank", None))
    return tf.TensorSpec(tensor.shape, tensor.dtype, name_of_input(tensor) if is_named else None)


def _with_open_batch(spec: Any) -> object:
    if not isinstance(spec, tf.TensorSpec) or not spec.shape.ndims:
        return spec
    return tf.TensorSpec([None, *spec.shape[1:]], spec.dtype, spec.name)


def _is_stateful(layer: KerasLayer) -> bool:
    """Tell whether a layer, or one inside it, keeps a state for each example of a batch."""
    inner = getattr(layer, "layers", ())
    return bool(getattr(layer, "stateful", False)) or any(map(_is_stateful, inner))
