"""On TensorFlow 1, Keras notes every call in the layers it runs. This module takes that back."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

# After one more call, `model.output` would be ambiguous, and `model.losses` of another graph.
_NOTED_IN = (
    "_inbound_nodes _outbound_nodes _updates _losses _per_input_updates _per_input_losses "
    "_output_tensor_cache _output_mask_cache _output_shape_cache"
).split()


@contextlib.contextmanager
def calls_forgotten(model: Any) -> Iterator[None]:
    """Leave the built layers of a model wired as they were before the block."""
    layers = _layers_in(model) if tf.__version__.startswith("1.") else ()
    notes = [vars(layer).get(name) for layer in layers if layer.built for name in _NOTED_IN]
    copies = [(note, copy.copy(note)) for note in notes if type(note) in (list, dict)]
    try:
        yield
    finally:
        for note, before in copies:
            note.clear()
            (note.update if isinstance(note, dict) else note.extend)(before)


def _layers_in(layer: Any) -> Iterator[Any]:
    yield layer
    for inner in getattr(layer, "_layers", ()):
        if hasattr(inner, "_inbound_nodes"):
            yield from _layers_in(inner)
