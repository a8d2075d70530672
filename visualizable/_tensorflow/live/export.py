"""A live graph's GraphDef, shapes and tracebacks, read without adding to it."""

from __future__ import annotations

from typing import Iterable, Iterator, Tuple

import tensorflow.compat.v1 as tf
from google.protobuf.message import Error as ProtobufError

from visualizable._tensorflow.protos.tensor_shapes import Sizes, live_sizes
from visualizable._tensorflow.types import Graph, GraphDef, Operation

from . import autograph, frames, function_bodies

Line = Tuple[str, int, str]  # A line of a traceback has a file, a number and a function.
_LARGE = 2**20
_MOST_BYTES = 2**31  # No protocol buffer can be this large.
_FRAMING = 6  # A message inside another has at most this many bytes of tag and length.


def graph_def(graph: Graph) -> tuple[GraphDef, list[str]]:
    """Return a graph's GraphDef, and the constants whose values had to be left out of it."""
    try:
        return graph.as_graph_def(), []
    except (ProtobufError, ValueError, tf.errors.OpError):
        # No version's error says "over 2 GB" reliably, so the graph's own size decides.
        result, emptied, size = _without_large_constants(graph)
        if size < _MOST_BYTES:
            raise
    return result, emptied


def _without_large_constants(graph: Graph) -> tuple[GraphDef, list[str], int]:
    """Return the GraphDef, the names of the emptied constants, and its size had they been kept."""
    result, emptied, size = tf.GraphDef(versions=graph.graph_def_versions), [], 0
    for op in graph.get_operations():
        node = op.node_def
        node_size = node.ByteSize()
        size += node_size + _FRAMING
        if op.type == "Const" and node_size > _LARGE:
            tensor = node.attr["value"].tensor
            tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape))
            emptied.append(op.name)
        result.node.append(node)
    definitions = (function_bodies.definition_in(graph, name) for name in graph._functions)
    for definition in filter(None, definitions):
        size += definition.ByteSize() + _FRAMING
        result.library.function.append(definition)
    return result, emptied, size


def function_ops(graph: Graph | None, name: str) -> dict[str, Operation]:
    """Return the live ops of a function in the library, by their names in its FunctionDef."""
    body = None if graph is None else function_bodies.body_of(graph, name)
    ops = body.get_operations() if body is not None and hasattr(body, "inputs") else []
    # In a FunctionDef, an op that has the name of an argument or result gets a `_0`.
    return {**{op.name + "_0": op for op in ops}, **{op.name: op for op in ops}}


def outputs(op: Operation) -> Iterator[tuple[str, Sizes]]:
    """Yield the dtype and shape of each of an op's outputs."""
    return ((tensor.dtype.base_dtype.name, live_sizes(tensor.shape)) for tensor in op.outputs)


def traceback(op: Operation) -> list[Line]:
    """Return the file, line and function of the user's frames that made an op, outermost first."""
    return _users(_lines(op))


def tracing_lines(ops: Iterable[Operation]) -> list[Line] | None:
    """Return the user's lines that had a function traced, if the tracebacks of its ops show it."""
    # TensorFlow 2 makes the placeholders before it starts to trace.
    outside = (_split(op)[0] for op in ops if op.type != "Placeholder")
    return next((lines for lines in outside if lines is not None), None)


def traceback_below(op: Operation, callers: list[Line] | None) -> list[Line]:
    """Return the user's lines below the `tracing_lines`. An op that was added later has none."""
    outside, inside = _split(op)
    return inside if outside == callers else []


def _split(op: Operation) -> tuple[list[Line] | None, list[Line]]:
    lines = _lines(op)
    for depth in reversed(range(len(lines))):
        if lines[depth][2] == frames.TRACER and frames.is_library_file(lines[depth][0]):
            return _users(lines[:depth]), _users(lines[depth:])
    return None, _users(lines)


def _lines(op: Operation) -> list[Line]:
    """Return an op's traceback, without the lines that only asked for a view or for a trace."""
    lines = [(frame[0], frame[1], frame[2]) for frame in op.traceback or ()]
    askers = (depth for depth, line in enumerate(lines) if frames.asks_for_trace(line[0], line[2]))
    return lines[max(askers, default=0) :]


def _users(lines: list[Line]) -> list[Line]:
    return [autograph.written_line(line) for line in lines if not frames.is_library_file(line[0])]
