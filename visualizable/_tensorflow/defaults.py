"""Notices which graphs a thread builds in, for as long as it is asked to.

TensorFlow's stack of default graphs is thread-local, so shadowing two of its methods on the
instance affects one thread, costs two dictionary writes, and leaves nothing behind.
"""

from __future__ import annotations

from typing import Any, Callable

from tensorflow.python.framework import ops

STACK: Any = ops._default_graph_stack
_STACK_TYPE = type(STACK)


def shadows(used: Callable[[Any], object], entering: Callable[[Any], None]) -> dict[str, Any]:
    """Attributes for `STACK` that report each graph in use, and each function about to be traced."""

    def get_default() -> Any:
        graph = _STACK_TYPE.get_default(STACK)
        used(graph)
        return graph

    def get_controller(default: Any) -> Any:
        used(default)
        if default.building_function and default not in STACK.stack:
            entering(default)
        return _STACK_TYPE.get_controller(STACK, default)

    return {"get_default": get_default, "get_controller": get_controller}


def tracing_function() -> bool:
    """True inside a `tf.function`, also where `init_scope` has lifted the code out of it."""
    return any(graph.building_function for graph in STACK.stack)
