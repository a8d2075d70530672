"""The weights in a Keras file, listed without reading a value or importing Keras.

There are two layouts. The older lists the layers by name, and Keras loads them in order. In the
newer, which is that of `.keras` and `.weights.h5`, a weight's key is a path of attributes and
classes, such as `layers/dense_1/vars/0`.
"""

from __future__ import annotations

import io
import itertools
import re
from typing import TYPE_CHECKING, Iterator, NamedTuple

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.formats.checkpoint_index import TensorType
from visualizable._tensorflow.protos.tensor_names import op_of

from .keras_files import BAD_HDF5, KerasFile, refuse_other_files

if TYPE_CHECKING:
    import h5py

TOP_LEVEL = "top_level_model_weights"  # The older layout's name for the model itself.
_METRIC = re.compile(r"(^|/)_?(compiled?_)?metrics(/|$)")
_TRACKER = re.compile(r"(?!.*layers/).*(tracker|metric|loss|acc|accuracy)(_\d+)?")


class KerasWeight(NamedTuple):
    """One array of a layer. In a file, `name` is its key."""

    name: str
    type: TensorType
    owner: object = None  # the live layer that made it


class WeightGroup(NamedTuple):
    """Weights that Keras loads together, under their layer's name or, if newer, its path."""

    key: str
    weights: tuple[KerasWeight, ...]
    name: str | None = None  # what the newer layout says that the layer is called
    is_training_state: bool = False  # It is an optimizer or a metric, and no layer.


class KerasWeights(NamedTuple):
    """The layers of a file that have weights."""

    path: str
    layers: tuple[WeightGroup, ...]
    is_by_path: bool  # It has the newer layout.


def read(file: KerasFile) -> KerasWeights:
    """List a file's weights, unless they are damaged or could lie in another file."""
    import h5py

    try:
        refuse_other_files(file)
        with h5py.File(io.BytesIO(file.weights), "r") as root:
            group = root if _names(root, "layer_names") else root.get("model_weights", root)
            names = _names(group, "layer_names")
            layers = tuple(_in_order(group, names) if names else _by_path(root))
    except (AttributeError, *BAD_HDF5):
        raise VisualizableError(f"{file.path}: is a Keras file whose weights are damaged") from None
    return KerasWeights(file.path, tuple(layer for layer in layers if layer.weights), not names)


def _in_order(group: h5py.Group, names: list[str]) -> Iterator[WeightGroup]:
    for name in (*names, *({TOP_LEVEL} & set(group))):
        keys = _names(group[name], "weight_names")
        weights = (KerasWeight(weight_name(name, key), _type_of(group[name][key])) for key in keys)
        yield WeightGroup(name, tuple(weights))


def weight_name(layer: str, variable: str) -> str:
    """Name a variable from its layer on: `net/dense/kernel:0` of `dense` is `dense/kernel`."""
    *scopes, last = op_of(variable).split("/")
    if layer == TOP_LEVEL:
        return last
    if not scopes and last.startswith(f"{layer}_"):  # Keras 1 has `dense_1_W`.
        return f"{layer}/{last[len(layer) + 1 :]}"
    # TensorFlow 1 numbers a layer's scope if the graph has had one of that name.
    own = (at for at, scope in enumerate(scopes) if layer in (scope, re.sub(r"_\d+$", "", scope)))
    return "/".join([layer, *scopes[next(own, -1) + 1 :], last])


def _by_path(root: h5py.Group) -> Iterator[WeightGroup]:
    import h5py

    paths: list[str] = []
    root.visit(paths.append)
    for path in paths:
        owner, _, last = path.rpartition("/")
        if last == "vars" and isinstance(root[path], h5py.Group):
            group = root[path]
            keys = sorted(group, key=lambda key: (len(key), key))
            arrays = (key for key in keys if isinstance(group[key], h5py.Dataset))
            weights = tuple(KerasWeight(f"{path}/{key}", _type_of(group[key])) for key in arrays)
            name = _text(group.attrs["name"]) if "name" in group.attrs else None
            yield WeightGroup(owner, weights, name, _is_training_state(owner, weights))


def _is_training_state(path: str, weights: tuple[KerasWeight, ...]) -> bool:
    """An optimizer begins with its count of steps, and a mean has a total and a count."""
    types = [weight.type for weight in weights]
    counts_steps = any("int" in first.dtype and first.shape == () for first in types[:1])
    is_mean = [each.shape for each in types] == [(), ()] and _TRACKER.fullmatch(path)
    is_optimizer = counts_steps and path and not re.search(r"layers/[^/]+$", path)
    return bool(is_optimizer or is_mean or _METRIC.search(path) or path.startswith("optimizer/"))


def _names(group: h5py.Group, attribute: str) -> list[str]:
    """Read a list of names, which Keras stores in numbered parts if it is long."""
    numbered = (f"{attribute}{number}" for number in itertools.count())
    parts = itertools.takewhile(group.attrs.__contains__, numbered)
    found = [attribute] if attribute in group.attrs else parts
    return [_text(name) for part in found for name in group.attrs[part]]


def _text(stored: object) -> str:
    return stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored)


def _type_of(array: h5py.Dataset) -> TensorType:
    # HDF5 has no bfloat16, so Keras stores raw bytes. Keras 3 names the dtype beside them.
    plain = "string" if array.dtype.kind in "OS" else array.dtype.name.replace("void", "bfloat")
    return TensorType(_text(array.attrs.get("dtype", plain)), tuple(map(int, array.shape)))
