"""Reads a live graph out, and adds nothing to it."""

from __future__ import annotations

from typing import Any, Iterator

import tensorflow.compat.v1 as tf
from google.protobuf.message import Error as ProtobufError

from . import frames

_LARGE = 2**20


def graph_def(graph: Any) -> tuple[Any, list[str]]:
    """The GraphDef, and the constants whose values had to be left out of it."""
    try:
        return graph.as_graph_def(), []
    except (ProtobufError, ValueError, tf.errors.OpError):
        pass  # each is how some version says "over 2 GB"
    result, emptied = tf.GraphDef(versions=graph.graph_def_versions), []
    for op in graph.get_operations():
        node = op.node_def
        tensor = node.attr["value"].tensor if op.type == "Const" else None
        if tensor is not None and tensor.ByteSize() > _LARGE:
            empty = type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape)
            tensor.CopyFrom(empty)
            emptied.append(op.name)
        result.node.append(node)
    for function in graph._functions.values():
        definition = getattr(function, "cached_definition", None) or function.definition
        result.library.function.append(definition)
    return result, emptied


def outputs(op: Any) -> Iterator[tuple[str, tuple[int | None, ...] | None]]:
    for tensor in op.outputs:
        shape = tensor.shape
        yield tensor.dtype.base_dtype.name, None if shape.ndims is None else tuple(shape.as_list())


def traceback(op: Any) -> list[tuple[str, int, str]]:
    """File, line and function, outermost first, without TensorFlow's frames and ours."""
    lines = ((frame[0], frame[1], frame[2]) for frame in op.traceback or ())
    return [line for line in lines if not frames.is_library_file(line[0])]
