"""Pairs the layers and nodes of a model that `clone_model` makes with those of its original."""

from __future__ import annotations

from types import FrameType
from typing import Any, Iterable, Iterator, NamedTuple

import tensorflow.compat.v1 as tf

from visualizable._base.walks import walk
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._tensorflow.types import KerasLayer

from . import keras_frames, keras_symbols

_CLONING = ("_clone_functional_model", "_clone_sequential_model")


class Cloning(NamedTuple):
    """Holds a model that is being cloned, and the outputs of its clone if that is Functional."""

    original: KerasLayer
    outputs: Any


class Pair(NamedTuple):
    """Holds a layer or a node of a clone, and the one that it was copied from."""

    clone: Any
    original: Any


def cloning(frame: FrameType) -> Cloning | None:
    """Return what a frame is cloning, or None if it does something else."""
    if frame.f_code.co_name not in _CLONING or not keras_frames.is_keras(frame):
        return None
    local = read_locals(frame)
    return Cloning(local["model"], local.get("output_tensors"))


def paired_layers(layers: Iterable[KerasLayer], original: KerasLayer) -> Iterator[Pair]:
    """Pair some cloned layers with those of a Sequential model."""
    by_name = {layer.name: layer for layer in original.layers}
    pairs = (Pair(layer, by_name.get(layer.name)) for layer in layers)
    return (pair for pair in pairs if _is_copy(*pair))


def paired_nodes(outputs: Any, original: KerasLayer) -> Iterator[Pair]:
    """Pair the nodes behind a clone's outputs with a model's, as far back as both are alike."""

    def earlier(pair: Pair) -> Iterator[Pair]:
        return _makers(*(getattr(node, "keras_inputs", node.input_tensors) for node in pair))

    last = _makers(outputs, getattr(original, "outputs", None))
    return walk(last, earlier, lambda pair: id(pair.clone))


def _makers(cloned: Any, original: Any) -> Iterator[Pair]:
    """Pair the nodes that give two structures of symbolic tensors."""
    ours, theirs = _nodes_of(cloned), _nodes_of(original)
    pairs = map(Pair, ours, theirs) if len(ours) == len(theirs) else ()
    return (pair for pair in pairs if _is_copy(*map(keras_frames.layer_of, pair)))


def _nodes_of(tensors: Any) -> list[object]:
    histories = (getattr(tensor, "_keras_history", None) for tensor in tf.nest.flatten(tensors))
    return [layer._inbound_nodes[index] for layer, index, _ in filter(None, histories)]


def _is_copy(clone: Any, original: Any) -> bool:
    """Tell a plain copy from a layer that a `clone_function` has put in its place."""
    is_nameless = not keras_frames.is_layer(clone) or keras_symbols.is_input_layer(clone)
    is_alike = type(clone) is type(original) or all(map(keras_frames.is_model, (clone, original)))
    return is_alike and (is_nameless or clone.name == original.name)
