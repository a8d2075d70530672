"""This module reads the private state of a graph that naming needs."""

from __future__ import annotations

import re
from typing import Any, Container, Iterable, Iterator

from visualizable._tensorflow.private import Function

# The names of these ops are checkpoint keys.
STATE_OPS = {
    *("Variable", "VariableV2", "VarHandleOp"),
    *("Iterator", "IteratorV2", "OneShotIterator"),
    *("MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"),
}


def scope_path(graph: Any) -> str:
    """Return the open name scope, without its closing slash."""
    return graph._name_stack or ""


def names_in_use(graph: Any, ops: Iterable[str]) -> dict[str, int]:
    """Map the lower-case names of `ops` and their scopes to how often each was asked for."""
    counts: dict[str, int] = {}
    for name in ops:
        key = name.lower()
        while key and key not in counts:
            counts[key] = graph._names_in_use.get(key, 1)
            key = key.rpartition("/")[0]
    return counts


def was_asked_twice(graph: Any, path: str) -> bool:
    return bool(graph._names_in_use.get(path.lower(), 0) > 1)


def without_numbers(graph: Any, path: str) -> str:
    """Drop each `_1` that TensorFlow added to a part of a path, and keep those of the user."""

    def dropped(number: Any) -> str:
        requests = graph._names_in_use.get(path[: number.start()].lower(), 0)
        return "" if int(number.group(1)) < requests else str(number.group())

    return re.sub(r"_([1-9]\d*)(?=/|$)", dropped, path)


def upstream(op: Any, ends: Container[str] = ()) -> Iterator[Any]:
    """Yield an op and each that it needs, but none that lies only behind the types in `ends`."""
    waiting, seen = [op], {op}
    while waiting:
        op = waiting.pop()
        yield op
        if op.type not in ends:
            earlier = {*(tensor.op for tensor in op.inputs), *op.control_inputs} - seen
            seen |= earlier
            waiting += earlier


def enclosing_graph(graph: Any) -> Any:
    """Return the graph that holds a branch or loop body, or None for any other graph."""
    return graph.outer_graph if getattr(graph, "is_control_flow_graph", False) else None


def graph_of(thing: Any) -> Any:
    """Return the graph of an op, tensor or variable, or None for an eager one."""
    try:
        return thing.graph
    except (AttributeError, ValueError):
        return None


def is_compiled(graph: Any, function: Any = None) -> bool:
    """Tell whether a graph was traced under `jit_compile`, or stands for a `function` with that."""
    if isinstance(function, Function) and getattr(function, "_jit_compile", False):
        return True
    contexts = {op._get_control_flow_context() for op in graph.get_operations()} - {None}
    return any(context.IsXLAContext() for context in contexts)
