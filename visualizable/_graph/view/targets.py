"""`view`, which turns any kind of target into a `View`. Our own logs take no TensorFlow."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable, Container, Mapping, TypeVar, cast

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._graph.view.loading.choices import OPTIONS, choose
from visualizable._graph.view.loading.loading import load
from visualizable._tensorflow import installation

from .view import View, contents_of

_Public = TypeVar("_Public", bound=Callable[..., object])


def takes_callables(function: _Public) -> _Public:
    """Keep a public function's `target` and options from taking a callable's own arguments."""
    options = function.__kwdefaults__ or {}

    @functools.wraps(function)
    def public(*args: object, **kwargs: Any) -> object:
        if not args:
            return function(**kwargs)
        target, examples, name = args[0], args[1:], function.__name__
        claimed = _claimed_by(target, len(examples), kwargs, {"method"} & {*options}, name)
        if "method" in options and "method" not in claimed:
            target = method_of(target, kwargs.pop("method", "__call__"))
        claimed = _claimed_by(target, len(examples), kwargs, options, name)
        if not claimed and "target" not in kwargs:
            return function(target, *examples, **kwargs)
        ours = {key: kwargs.pop(key) for key in options if key in kwargs and key not in claimed}
        return function(_view(target, examples, kwargs), **ours)

    return cast(_Public, public)


def _claimed_by(
    target: object, count: int, kwargs: Mapping[str, object], options: Container[str], caller: str
) -> list[str]:
    if not callable(target):
        return []
    installation.require_supported()
    from visualizable._graph.view.tracing import keywords

    return keywords.claimed_by(target, count, kwargs, options, caller)


def method_of(target: object, method: str) -> object:
    """Return what the option `method` chooses to call."""
    if method == "__call__":
        return target
    if not (isinstance(method, str) and callable(getattr(target, method, None))):
        raise ArgumentError(f"{type(target).__name__} has no method {method!r}")
    return getattr(target, method)


@takes_callables
def view(target: object, *args: object, **kwargs: object) -> View:
    """Return a copy of a graph in which every op is named after the code that made it.

    >>> import tensorflow.compat.v1 as tf
    >>> from visualizable import view
    >>> viewed = view(tf.nn.relu, tf.TensorSpec([4]))
    >>> "Relu" in [node.op for node in viewed.graph_def.node]
    True

    Args:
        target: A `tf.Graph`; a tensor or op, or a list of them; a `View`; a function,
            `tf.function`, module or Keras model; or the path of a log directory, graph file,
            SavedModel, checkpoint or Keras model. A live graph must have been built under
            `record` to be renamed, and an eager tensor computed under it to be viewed at all.
        args: For a callable, example arguments: tensors, arrays or `TensorSpec`s. A Keras model
            that knows the shapes of its inputs needs none, and gets `training=False` by default.
        kwargs: The same, by keyword. Any other target takes these three instead:
            `inputs` maps a signature's key, or an op's or tensor's name, to a shape or an array;
            `signature` names the signature to view; and `tags` picks a SavedModel's graph.

    Returns:
        The view. A log that visualizable wrote is read without importing TensorFlow.

    Raises:
        ArgumentError: The target is of another kind, or is no callable and has example arguments.
        VisualizableError: The callable cannot be traced, or the path holds no single graph.
    """
    return _view(target, args, kwargs)


def view_or_weights(target: object, *args: object, **kwargs: object) -> View:
    """Return a target's view, or for a Keras file that is not built, one with its weights alone."""
    try:
        return view(target, *args, **kwargs)
    except VisualizableError as refusal:
        if not installation.is_imported():  # So no Keras file was read.
            raise
        installation.require_supported()  # The refusal may be that it is too old.
        from visualizable._graph.view.loading.unbuilt_models import view_of_weights

        return View(view_of_weights(refusal))


def _view(target: object, args: tuple[object, ...], kwargs: dict[str, Any]) -> View:
    if not isinstance(target, (View, str, os.PathLike)) or args or kwargs.keys() - {*OPTIONS}:
        installation.require_supported()
        from .live_targets import contents_of_live

        return View(contents_of_live(target, args, kwargs))
    if not isinstance(target, View):
        return View(choose(load(os.fspath(target), kwargs.get("inputs")), **kwargs))
    is_chosen = any(value is not None for value in kwargs.values())
    return View(choose(contents_of(target), **kwargs)) if is_chosen else target
