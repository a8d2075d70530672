"""Where a traced function's tensors stand among its Python arguments and results."""

from __future__ import annotations

from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.private import nest
from visualizable._tensorflow.protos import nodes
from visualizable._tensorflow.types import Graph, Tensor

# Keras passes its batch to the first of these, and the others take it from an iterator.
_KERAS_STEPS = ("one_step_on_data", "train_function", "test_function", "predict_function")


class ArgumentPart(NamedTuple):
    """One tensor in a nested argument."""

    parameter: str
    path: tuple[Any, ...]  # The indices and keys that lead from the parameter to the tensor.
    is_keras_batch: bool


def result_keys(graph: Graph | None) -> dict[str, str]:
    """Map the live op of each result to its key, if a function's graph returns a dictionary."""
    results = getattr(graph, "structured_outputs", None)
    pairs = results.items() if isinstance(results, dict) else ()
    return {value.op.name: str(key) for key, value in pairs if isinstance(value, tf.Tensor)}


def own_results(graph: Graph) -> list[Tensor]:
    """List what a function returns, without the inner tensors that a tape has asked for too."""
    leaves = nest.flatten(graph.structured_outputs, expand_composites=True)
    return list(graph.outputs[: sum(leaf is not None for leaf in leaves) or None])


def part_at(graph: Graph | None, live: str, port: int) -> ArgumentPart | None:
    """Return which part of an argument an op's output is, or None if it is none."""
    arguments = getattr(graph, "structured_input_signature", None)
    if graph is None or arguments is None:
        return None
    op, is_keras = graph.get_operation_by_name(live), graph.name.startswith(_KERAS_STEPS)
    if is_keras and op.type == "IteratorGetNext":
        paths = _paths(getattr(arguments[0][0], "_element_spec", None))
        return ArgumentPart("data", paths[port], True) if len(paths) == len(op.outputs) else None
    parameter = nodes.attribute(op.node_def, nodes.ASKED_NAME).s.decode()
    places = dict(zip((tensor.op.name for tensor in graph.inputs), _paths(arguments)))
    is_part = parameter and live in places
    return ArgumentPart(parameter, places[live][2:], is_keras) if is_part else None


def _paths(specs: object) -> list[tuple[object, ...]]:
    """List the path of each tensor in some nested specs. A sparse or ragged one has several."""
    return [
        path
        for path, spec in nest.flatten_with_tuple_paths(specs)
        for leaf in nest.flatten(spec, expand_composites=True)
        if isinstance(leaf, (tf.TensorSpec, tf.Variable))
    ]
