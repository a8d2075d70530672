"""`view`: from any kind of target to a `View`."""

from __future__ import annotations

import os
import sys
from typing import Any

import tensorflow.compat.v1 as tf

from .._errors import VisualizableError
from .._naming import sessions
from .._naming.include import Include
from .._tensorflow import tracing, values
from .building import view_of_graph, view_of_graph_def
from .loading import load
from .view import View

_KINDS = (
    "a tf.Graph, a graph tensor or op or a list of them, a View, a function, module or model "
    "with example arguments, or a path"
)


def view(target: Any, *args: Any, **kwargs: Any) -> View:
    """A copy of a graph in which every op is named after the code that made it.

    Args:
        target: A `tf.Graph`; a tensor or op, or a list of them; a `View`; a function,
            `tf.function`, module or Keras model; or the path of a log directory, `.pb`, `.pbtxt`,
            `.meta` or SavedModel. A live graph must have been built under `record` to be renamed.
        args: For a callable, example arguments: tensors, arrays or `TensorSpec`s.
        kwargs: The same, by keyword.
    """
    if callable(target) and not hasattr(target, "structured_outputs"):
        return _view_of_call(target, args, kwargs)
    if args or kwargs:
        raise TypeError(f"Only a callable takes example arguments, not a {type(target).__name__}.")
    if isinstance(target, View):
        return target
    if isinstance(target, (str, os.PathLike)):
        return load(os.fspath(target))
    if isinstance(target, tf.GraphDef):
        return view_of_graph_def(tf.GraphDef.FromString(target.SerializeToString()), "the GraphDef")
    graph = target.graph if callable(target) else target  # a concrete function
    if isinstance(graph, tf.Graph):
        return view_of_graph(graph)
    results = tf.nest.flatten(target)
    ops = [values.op_of(result) for result in results]
    if not ops or any(op is None for op in ops):
        eager = " An eager tensor has no graph: pass the function that computes it."
        hint = eager if any(hasattr(result, "numpy") for result in results) else ""
        raise TypeError(f"view takes {_KINDS}; not {target!r:.60}.{hint}")
    if any(op.graph is not ops[0].graph for op in ops):
        raise VisualizableError("the tensors and ops to view are not all in one graph")
    return view_of_graph(ops[0].graph, results)


def _view_of_call(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> View:
    own_file = [file for file in tracing.own_file(target) if os.path.exists(file)]
    include = Include(own_file, own_code=True, also=sessions.current_include())
    with sessions.Session(include).active(sys._getframe(), hides_callers=True):
        traced = tracing.trace(target, args, kwargs)
    results = [one for one in tf.nest.flatten(traced.returned) if values.op_of(one) is not None]
    return view_of_graph(traced.graph, [one for one in results if one.graph is traced.graph])
