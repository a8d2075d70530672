"""Reads the bad scalars out of a summary that a session has returned."""

from __future__ import annotations

import math

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live import effects
from visualizable._tensorflow.types import Graph

_WITH_SCALARS = ("ScalarSummary", "MergeSummary")


def bad_scalars(graph: Graph, name: str, result: bytes) -> dict[str, np.float32]:
    """Return the NaNs and Infs in a result, by the live tensors that were summarised."""
    if effects.source_op(graph.get_tensor_by_name(name)).type not in _WITH_SCALARS:
        return {}
    bad = {
        scalar.tag.encode(): np.float32(scalar.simple_value)
        for scalar in tf.Summary.FromString(result).value
        if not math.isfinite(scalar.simple_value)
    }
    ops = effects.needed_ops(graph, [name], ()) if bad else ()
    return {
        op.inputs[1].name: bad[tag]
        for op in ops
        if op.type == "ScalarSummary"
        for tag in np.ravel(tf.get_static_value(op.inputs[0]))
        if tag in bad
    }
