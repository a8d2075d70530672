"""Views of what is in memory: graphs, tensors, functions, modules and models."""

from __future__ import annotations

from typing import Any

import tensorflow.compat.v1 as tf

from visualizable._base.errors import ArgumentError
from visualizable._graph.view.building.building import view_of_graph, view_of_saved
from visualizable._graph.view.loading.choices import OPTIONS, choose
from visualizable._graph.view.tracing.callables import returned_tensors, view_of_call
from visualizable._graph.view.tracing.keras_models import view_of_model
from visualizable._tensorflow.formats import graph_files
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.protos import proto_classes

from .contents import Contents
from .eager_targets import are_eager, view_of_eager

_KINDS = (
    "a tf.Graph, a tensor or op or a list of them, a View, a function, module or model "
    "with example arguments, or a path"
)


def contents_of_live(target: Any, args: tuple[object, ...], kwargs: dict[str, Any]) -> Contents:
    """Trace a callable on its example arguments, or copy the graph of any other target."""
    if keras_frames.is_layer(target):
        return view_of_model(target, args, kwargs)
    is_traced = hasattr(target, "structured_outputs") and not (args or kwargs)
    if callable(target) and not is_traced:
        return view_of_call(target, args, kwargs)
    if args or kwargs.keys() - {*OPTIONS}:
        hint = " Pass one of its methods." if live_values.is_layer(target) else ""
        kind = type(target).__name__
        raise ArgumentError(f"Only a callable takes example arguments, not a {kind}.{hint}")
    return choose(_copied(target), **kwargs)


def _copied(target: Any) -> Contents:
    if isinstance(target, tf.GraphDef):
        return view_of_saved(graph_files.Saved(proto_classes.copied(target)), "the GraphDef")
    graph = target.graph if callable(target) else target  # a concrete function
    if isinstance(graph, tf.Graph):
        returned = getattr(graph, "structured_outputs", ())
        return view_of_graph(graph, returned_tensors(returned, graph))
    results = tf.nest.flatten(target)
    if are_eager(target):
        return view_of_eager(target)
    ops = [live_values.op_of(result) for result in results]
    if not ops or any(op is None for op in ops):
        eager = " An eager variable has no graph: pass a tensor that is computed from it."
        hint = eager if any(hasattr(result, "numpy") for result in results) else ""
        raise ArgumentError(f"view takes {_KINDS}; not {target!r:.60}.{hint}")
    if any(op.graph is not ops[0].graph for op in ops):
        raise ArgumentError("the tensors and ops to view are not all in one graph")
    return view_of_graph(ops[0].graph, results)
