"""Access to `tf.Graph`'s private name table and contexts."""

from __future__ import annotations

import re
from typing import Any, Container, Iterable, Iterator

from visualizable._base.walks import walk
from visualizable._tensorflow.private import Function
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.types import Graph, Operation

# The names of these ops are checkpoint keys.
STATE_OPS = {
    *op_kinds.VARIABLES,
    *("Iterator", "IteratorV2", "OneShotIterator"),
    *("MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"),
}


def scope_path(graph: Graph) -> str:
    """Return the open name scope, without its closing slash."""
    return graph._name_stack or ""


def names_in_use(graph: Graph, ops: Iterable[str]) -> dict[str, int]:
    """Map the lower-case names of `ops` and their scopes to how often each was asked for."""
    counts: dict[str, int] = {}
    for name in ops:
        key = name.lower()
        while key and key not in counts:
            counts[key] = graph._names_in_use.get(key, 1)
            key = key.rpartition("/")[0]
    return counts


def was_asked_twice(graph: Graph, path: str) -> bool:
    return bool(graph._names_in_use.get(path.lower(), 0) > 1)


def without_numbers(graph: Graph, path: str) -> str:
    """Drop each `_1` that TensorFlow added to a part of a path, and keep those of the user."""

    def dropped(number: re.Match[str]) -> str:
        requests = graph._names_in_use.get(path[: number.start()].lower(), 0)
        return "" if int(number.group(1)) < requests else number.group()

    return re.sub(r"_([1-9]\d*)(?=/|$)", dropped, path)


def upstream(op: Operation, ends: Container[str] = ()) -> Iterator[Operation]:
    """Yield an op and each that it needs, but none that lies only behind the types in `ends`."""

    def earlier(op: Operation) -> Iterable[Operation]:
        return () if op.type in ends else (*(tensor.op for tensor in op.inputs), *op.control_inputs)

    return walk([op], earlier)


def enclosing_graph(graph: Graph) -> Any:
    """Return the graph that holds a branch or loop body, or None for any other graph."""
    return graph.outer_graph if getattr(graph, "is_control_flow_graph", False) else None


def graph_of(thing: Any) -> Any:
    """Return the graph of an op, tensor or variable, or None for an eager one."""
    try:
        return thing.graph
    except (AttributeError, ValueError):
        return None


def is_compiled(graph: Graph, function: object = None) -> bool:
    """Tell whether a graph was traced under `jit_compile`, or stands for a `function` with that."""
    if isinstance(function, Function) and getattr(function, "_jit_compile", False):
        return True
    contexts = {op._get_control_flow_context() for op in graph.get_operations()} - {None}
    return any(context.IsXLAContext() for context in contexts)
