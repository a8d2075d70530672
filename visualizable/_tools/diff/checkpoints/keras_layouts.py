"""A live Keras model's weights, as each layout of a weights file holds them."""

from __future__ import annotations

import importlib
from typing import Any, Iterator

from visualizable._graph.view.tracing import keras_inputs
from visualizable._graph.view.tracing.module_variables import holdings
from visualizable._tensorflow.formats.checkpoint_index import TensorType
from visualizable._tensorflow.keras import keras_frames, keras_weights
from visualizable._tensorflow.keras.keras_weights import TOP_LEVEL, KerasWeight, WeightGroup
from visualizable._tensorflow.live import variable_objects
from visualizable._tensorflow.types import KerasLayer, Variable


def in_order(model: KerasLayer) -> list[WeightGroup]:
    """List the layers that have weights, as Keras does to load a file of the older layout."""
    makers = {identity: held.owners[-1].thing for identity, held in holdings(model).items()}
    listed = [(layer.name, _weights(layer)) for layer in getattr(model, "layers", ())]

    def weight(layer: str, variable: Variable) -> KerasWeight:
        name = keras_weights.weight_name(layer, getattr(variable, "path", variable.name))
        maker = makers.get(variable_objects.identity(variable))
        return KerasWeight(name, _type_of(variable), maker)

    return [
        WeightGroup(name, tuple(weight(name, variable) for variable in variables))
        for name, variables in (*listed, (TOP_LEVEL, _own_weights(model)))
        if variables
    ]


def _weights(layer: KerasLayer) -> list[Variable]:
    if keras_inputs.is_standalone(layer):
        return list(layer.weights)
    try:
        listed = [*layer.trainable_weights, *layer.non_trainable_weights]
    except ValueError:  # Keras 2 objects to a model that has no variables yet.
        return []
    # Keras 2 lists the table of a lookup layer as a weight, though that has no shape.
    return [variable for variable in listed if hasattr(variable, "shape")]


def _own_weights(layer: KerasLayer) -> list[Variable]:
    """List the weights that a layer holds itself, rather than through the layers inside it."""
    kind = "variables" if hasattr(layer, "_obj_type") else "weights"  # Keras 3 has that method.
    own = (vars(layer).get(f"_{which}_{kind}", ()) for which in ("trainable", "non_trainable"))
    return [variable for listed in own for variable in listed if hasattr(variable, "shape")]


def reads_by_path(model: KerasLayer) -> bool:
    """Tell whether a model's Keras knows the newer layout."""
    return hasattr(model, "load_own_variables")


def by_path(model: KerasLayer) -> Iterator[WeightGroup]:
    """Yield each layer under the path that it has in the newer layout.

    Which path leads to a layer differs between versions, so Keras itself walks the model.
    """
    saving = importlib.import_module(f"{keras_frames.package_of(model)}.src.saving.saving_lib")
    # Keras 3 takes nothing but its own class of store.
    store = type("Store", (_Recorder, saving.H5IOStore), {})()
    saving._save_state(model, store, None, "", store)
    layers = {id(layer): layer for layer in model._flatten_layers()}
    for identity, (path, types) in store.saved.items():
        layer = layers.get(identity)
        is_layer = layer is not None and not hasattr(layer, "update_state")
        own = _own_weights(layers[identity]) if is_layer else []
        names = [keras_weights.weight_name(TOP_LEVEL, variable.name) for variable in own]
        names = names if len(names) == len(types) else list(types)
        name = layer.name if layer is not None else path
        named = zip(names, types.values())
        weights = tuple(KerasWeight(f"{name}/{at}", kind, layer) for at, kind in named)
        yield WeightGroup(path, weights, name, not is_layer)


class _Recorder:
    """Stands in for the file that Keras saves to, and for its set of the objects that are saved."""

    def __init__(self) -> None:
        self.saved: dict[int, tuple[str, dict[str, TensorType]]] = {}  # by the object's id
        self._path = ""
        self._arrays: dict[str, object] = {}

    def __bool__(self) -> bool:
        return True

    def __contains__(self, identity: int) -> bool:
        return identity in self.saved

    def make(self, path: str, metadata: object = None) -> dict[str, object]:
        self._path = path
        return self._arrays

    def add(self, identity: int) -> None:
        """Keras calls this as soon as an object has stored its own arrays."""
        arrays = {key: array for key, array in self._arrays.items() if hasattr(array, "shape")}
        self.saved[identity] = self._path, {key: _type_of(array) for key, array in arrays.items()}
        self._arrays = {}


def _type_of(array: Any) -> TensorType:
    dtype = getattr(array.dtype, "base_dtype", array.dtype)
    return TensorType(str(getattr(dtype, "name", dtype)), tuple(map(int, array.shape)))
