"""The private state of a graph that naming reads."""

from __future__ import annotations

from typing import Any, Iterable

# Their names are checkpoint keys.
STATE_OPS = frozenset(
    {
        "Variable",
        "VariableV2",
        "VarHandleOp",
        "Iterator",
        "IteratorV2",
        "OneShotIterator",
        "MutableHashTableV2",
        "MutableHashTableOfTensorsV2",
        "MutableDenseHashTableV2",
    }
)


def scope_path(graph: Any) -> str:
    """The open name scope, without its closing slash."""
    return graph._name_stack or ""


def names_in_use(graph: Any, ops: Iterable[str]) -> dict[str, int]:
    """Lower-case name -> how often it was asked for. Scopes that hold no op are left out."""
    counts: dict[str, int] = {}
    for name in ops:
        key = name.lower()
        while key and key not in counts:
            counts[key] = graph._names_in_use.get(key, 1)
            key = key.rpartition("/")[0]
    return counts


def was_asked_twice(graph: Any, path: str) -> bool:
    return bool(graph._names_in_use.get(path.lower(), 0) > 1)


def enclosing_graph(graph: Any) -> Any:
    """For a branch or loop body, which inherits its name scope, the graph that holds it."""
    return graph.outer_graph if getattr(graph, "is_control_flow_graph", False) else None


def graph_of(thing: Any) -> Any:
    """The graph of an op, tensor or variable; None for an eager one."""
    try:
        return thing.graph
    except (AttributeError, ValueError):
        return None
