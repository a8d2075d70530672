"""This module turns any kind of target into a `View`."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable, TypeVar, cast

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError
from visualizable._graph.view.building.building import view_of_graph, view_of_saved
from visualizable._graph.view.loading.choices import OPTIONS, choose, given_inputs
from visualizable._graph.view.loading.loading import load
from visualizable._graph.view.loading.unbuilt_models import view_of_weights
from visualizable._graph.view.tracing import keywords
from visualizable._graph.view.tracing.callables import results_of, view_of_call
from visualizable._graph.view.tracing.keras_models import (
    NoInputShapes,
    view_of_keras_file,
    view_of_model,
)
from visualizable._tensorflow.formats import graph_files
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.keras.keras_building import NotBuilt
from visualizable._tensorflow.live import live_values

from .contents import Contents
from .view import View, contents_of

_KINDS = (
    "a tf.Graph, a graph tensor or op or a list of them, a View, a function, module or model "
    "with example arguments, or a path"
)
_Public = TypeVar("_Public", bound=Callable[..., Any])


def takes_callables(function: _Public) -> _Public:
    """Keep a public function's `target` and options from taking a callable's own arguments."""
    options = function.__kwdefaults__ or {}

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        if not args:
            return function(**kwargs)
        target, examples, name = args[0], args[1:], function.__name__
        claimed = keywords.claimed_by(target, len(examples), kwargs, {"method"} & {*options}, name)
        if "method" in options and "method" not in claimed:
            target = method_of(target, kwargs.pop("method", "__call__"))
        claimed = keywords.claimed_by(target, len(examples), kwargs, options, name)
        if not claimed and "target" not in kwargs:
            return function(target, *examples, **kwargs)
        ours = {key: kwargs.pop(key) for key in options if key in kwargs and key not in claimed}
        return function(_view(target, examples, kwargs), **ours)

    return cast(_Public, public)


def method_of(target: Any, method: str) -> Any:
    """Return what the option `method` chooses to call."""
    if method == "__call__":
        return target
    if not callable(getattr(target, method, None)):
        raise VisualizableError(f"{type(target).__name__} has no method {method!r}")
    return getattr(target, method)


@takes_callables
def view(target: Any, *args: Any, **kwargs: Any) -> View:
    """Return a copy of a graph in which every op is named after the code that made it.

    Args:
        target: A `tf.Graph`; a tensor or op, or a list of them; a `View`; a function,
            `tf.function`, module or Keras model; or the path of a log directory, graph file,
            SavedModel, checkpoint or Keras model. A live graph must have been built under
            `record` to be renamed.
        args: For a callable, example arguments: tensors, arrays or `TensorSpec`s. A Keras model
            that knows the shapes of its inputs needs none, and gets `training=False` by default.
        kwargs: The same, by keyword. Any other target takes these three instead:
            `inputs` maps a signature's key, or an op's or tensor's name, to a shape or an array;
            `signature` names the signature to view; and `tags` picks a SavedModel's graph.
    """
    return _view(target, args, kwargs)


def view_or_weights(target: Any, *args: Any, **kwargs: Any) -> View:
    """Return a target's view, or for a Keras file that is not built, one with its weights alone."""
    try:
        return view(target, *args, **kwargs)
    except NotBuilt as refusal:
        return View(view_of_weights(refusal))


def _view(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> View:
    if keras_frames.is_layer(target):
        return View(view_of_model(target, args, kwargs))
    is_traced = hasattr(target, "structured_outputs") and not (args or kwargs)
    if callable(target) and not is_traced:
        return View(view_of_call(target, args, kwargs))
    options = {name: kwargs.pop(name, None) for name in OPTIONS}
    if args or kwargs:
        hint = " Pass one of its methods." if live_values.is_layer(target) else ""
        kind = type(target).__name__
        raise TypeError(f"Only a callable takes example arguments, not a {kind}.{hint}")
    if isinstance(target, View) and all(value is None for value in options.values()):
        return target
    try:
        contents = _contents(target)
    except NoInputShapes as refusal:
        if not options["inputs"]:
            raise
        file = refusal.file
        contents = view_of_keras_file(file, given_inputs(file.path, options["inputs"]))
    return View(choose(contents, **options))


def _contents(target: Any) -> Contents:
    if isinstance(target, View):
        return contents_of(target)
    if isinstance(target, (str, os.PathLike)):
        return load(os.fspath(target))
    if isinstance(target, tf.GraphDef):
        copy = tf.GraphDef.FromString(target.SerializeToString())
        return view_of_saved(graph_files.Saved(copy), "the GraphDef")
    graph = target.graph if callable(target) else target  # a concrete function
    if isinstance(graph, tf.Graph):
        return view_of_graph(graph, results_of(getattr(graph, "structured_outputs", ()), graph))
    results = tf.nest.flatten(target)
    ops = [live_values.op_of(result) for result in results]
    if not ops or any(op is None for op in ops):
        eager = " An eager tensor has no graph: pass the function that computes it."
        hint = eager if any(hasattr(result, "numpy") for result in results) else ""
        raise TypeError(f"view takes {_KINDS}; not {target!r:.60}.{hint}")
    if any(op.graph is not ops[0].graph for op in ops):
        raise VisualizableError("the tensors and ops to view are not all in one graph")
    return view_of_graph(ops[0].graph, results)
