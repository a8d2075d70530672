"""The name by which the user knows a feed or a part of a batch: `labels`, and not `data_1`."""

from __future__ import annotations

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._source.assignments import assigned_names
from visualizable._source.unpacking import unpacked_names
from visualizable._tensorflow.hooks import call_parts

_KERAS_PARTS = ("inputs", "labels", "sample_weight")
_NEAR = 4  # A statement that uses a feed lies within so many ops of it.


def name_of(analysis: Analysis, op: Op, port: int) -> str:
    """Return the Python variable that holds a given tensor, or else its role, or else its op."""
    graph = analysis.contents.live_graph
    part = None if op.body else call_parts.part_at(graph, op.node.live, port)
    if part is None:
        return _assigned(analysis, op, port)
    name, path = part.parameter, part.path
    is_tuple = bool(path) and isinstance(path[0], int)
    names = _unpacked(analysis, op, name) if is_tuple else []
    if part.is_keras_batch and not names:
        names, path = list(_KERAS_PARTS), path if is_tuple else (0, *path)
    if names and path[0] < len(names) and names[path[0]]:
        name, path = names[path[0]], path[1:]
    elif not is_tuple:
        return op.name
    return name + "".join(f"[{key!r}]" for key in path)


def _assigned(analysis: Analysis, op: Op, port: int) -> str:
    """Return `labels` for the second output of `images, labels = iterator.get_next()`."""
    if len(op.outputs) < 2:
        return op.name
    stack = analysis.stack_of(op)
    names = assigned_names(stack[-1].code or "") if stack else []
    return names[port] if len(names) == len(op.outputs) else f"{op.name}:{port}"


def _unpacked(analysis: Analysis, op: Op, parameter: str) -> list[str]:
    """Return the names into which a function that uses a feed has unpacked its parameter."""
    users = sorted(flow.within([op], lambda op: op.consumers, _NEAR), key=lambda op: op.position)
    frames = dict.fromkeys(frame for user in users for frame in analysis.stack_of(user))
    sources = analysis.facts.sources
    found = (unpacked_names(sources.get(at.file, ""), at.line, parameter) for at in frames)
    return next(filter(None, found), [])
