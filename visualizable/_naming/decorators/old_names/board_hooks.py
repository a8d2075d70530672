"""Hooks that move the variables in each graph that a program hands to TensorBoard.

Only the copy in the event file changes. The MetaGraphDef that a `FileWriter` stores beside it keeps
the live names, which its collections and its Saver need; TensorBoard does not draw it.
"""

from __future__ import annotations

from typing import Any, Callable

import tensorflow.compat.v1 as tf

from visualizable._base.errors import own_fault
from visualizable._tensorflow.hooks.interception import Arguments
from visualizable._tensorflow.live import graph_names
from visualizable._tensorflow.protos.graph_variables import VARIABLE_OPS


def add_graph_def(real: Callable[..., Any], arguments: Arguments) -> Any:
    """Store a graph for a `FileWriter`, which monitored sessions and Estimators use too."""
    return real(**{**arguments, "graph_def": _as_shown(arguments["graph_def"])})


def serialize_graph(real: Callable[..., Any], arguments: Arguments) -> Any:
    """Store a graph for `tf.summary.graph`, which Keras's callback uses too."""
    (graph,) = arguments.values()
    if isinstance(graph, tf.Graph) and graph_names.of_graph(graph) is not None:
        graph = graph.as_graph_def(add_shapes=True)
    return real(_as_shown(graph))


def _as_shown(graph_def: Any) -> Any:
    sources = reversed(graph_names.of_graph_def(graph_def))
    holds_all = (names for names in sources if all(n.name in names.ops for n in graph_def.node))
    names = next(holds_all, None)
    if names is None:
        return graph_def
    try:
        variables = [node.name for node in graph_def.node if node.op in VARIABLE_OPS]
        return graph_names.with_names(graph_def, names.moves(variables), {})
    except Exception as error:
        names.warn(f"TensorBoard shows the variables under their keys; {own_fault(error)}.")
        return graph_def
