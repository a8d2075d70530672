"""The undoing of what Keras, on TensorFlow 1, notes of every call in the layers that it runs."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

from visualizable._base.walks import walk
from visualizable._tensorflow.types import KerasLayer

# After one more call, `model.output` would be ambiguous, and `model.losses` of another graph.
_NOTED_IN = (
    "_inbound_nodes _outbound_nodes _updates _losses _per_input_updates _per_input_losses "
    "_output_tensor_cache _output_mask_cache _output_shape_cache"
).split()


@contextlib.contextmanager
def calls_forgotten(model: KerasLayer) -> Iterator[None]:
    """Leave the built layers of a model wired as they were before the block."""
    layers = walk([model], _inner_layers, id) if tf.__version__.startswith("1.") else ()
    notes: list[Any] = [
        vars(layer).get(name) for layer in layers if layer.built for name in _NOTED_IN
    ]
    copies = [(note, copy.copy(note)) for note in notes if type(note) in (list, dict)]
    try:
        yield
    finally:
        for note, before in copies:
            note.clear()
            (note.update if isinstance(note, dict) else note.extend)(before)


def _inner_layers(layer: KerasLayer) -> list[KerasLayer]:
    return [inner for inner in getattr(layer, "_layers", ()) if hasattr(inner, "_inbound_nodes")]
