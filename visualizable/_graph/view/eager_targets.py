"""The view of eager tensors: the ops that led to them under `record`, as an ordinary graph."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._graph.view.building.building import view_of_graph
from visualizable._graph.view.tracing.tracing import Traced
from visualizable._graph.view.tracing.untraceable import eager_way
from visualizable._naming.record.eager import chosen_ops
from visualizable._naming.record.eager.recorded_graphs import recorded_graph
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import op_hooks, own_work
from visualizable._tensorflow.eager.eager_listeners import MOST_OPS
from visualizable._tensorflow.eager.eager_ops import EagerPort, port_of
from visualizable._tensorflow.live import live_values

from .contents import Contents

_PLAIN = (type(None), int, float, str, np.ndarray, np.generic)  # A gradient, too, may be None.


def are_eager(target: object) -> bool:
    """Say whether a target is an eager tensor, or holds such and else only plain values."""
    tensors = _tensors(target)
    return bool(tensors) and all(type(one) is private.EagerTensor for one in tensors)


def _tensors(target: object) -> list[Any]:
    parts = [one for one in tf.nest.flatten(target) if not isinstance(one, _PLAIN)]
    if any(map(live_values.is_variable, parts)):
        return parts
    return list(tf.nest.flatten(parts, expand_composites=True))


def view_of_eager(target: object) -> Contents:
    """Make the view of the ops that led to some eager tensors."""
    ports = list(map(_recorded, _tensors(target)))
    if len({(op.step, op.namer) for op, _ in ports}) > 1:
        raise ArgumentError(
            "These eager tensors are of different training steps or `record` blocks, so no one "
            "graph holds them. View each by itself."
        )
    with own_work.unheard():
        graph = recorded_graph("eager", chosen_ops.history([op for op, _ in ports]), ports)
        results = graph.structured_outputs
        unfed = (one for one in graph.inputs if one.name not in graph.feeds)
        traced = Traced(graph, results, has_specs=any(one.dtype != tf.resource for one in unfed))
        contents = view_of_graph(graph, results, traced)
    contents.traced = traced
    if any(op.is_cut for op, _ in graph.inputs_for):
        contents.assumptions = (
            f"Some inputs stand for earlier ops, which were dropped past {MOST_OPS:,} eager ops.",
        )
    return contents


def _recorded(tensor: object) -> EagerPort:
    port = port_of(tensor)
    if port is not None and port[0].is_kept:
        return port
    if not op_hooks.can_capture():
        raise ArgumentError(
            f"On TensorFlow {tf.__version__}, an eager tensor has no graph: pass the function "
            "that computes it."
        )
    if port is not None and port[0].was_kept:
        raise VisualizableError(
            "The ops that led to this tensor have been dropped. Only those of the last two "
            f"training steps are kept, and at most {MOST_OPS:,}."
        )
    raise ArgumentError(
        "This eager tensor was not computed under `record`, in the thread that opened the block. "
        f"Pass the function that computes it, or run that again:\n\n{eager_way('...')}"
    )
