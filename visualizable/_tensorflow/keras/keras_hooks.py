"""Hooks that report where the layers of any Keras are made, wired and listed in a Sequential."""

from __future__ import annotations

import abc
import functools
import inspect
import sys
from types import FrameType
from typing import Any, Callable, Mapping

from visualizable._base.patches import Patch, Reach, after_import
from visualizable._tensorflow.types import KerasLayer, Variable

# Each Keras defines its nodes and layers before its Sequential, so that module is waited for.
_KERAS_2_ENGINES = (
    "tf_keras.src.engine",
    "keras.src.engine",
    "keras.engine",
    "tensorflow.python.keras.engine",
)
_KERAS_3_LAYERS = "keras.src.layers.layer"
_CLASSES = {
    "keras.src.models.sequential": (
        "keras.src.ops.node",
        "keras.src.ops.operation",
        _KERAS_3_LAYERS,
    ),
    **{
        f"{engine}.sequential": tuple(
            f"{engine}.{module}" for module in ("node", "base_layer", "base_layer_v1", "network")
        )
        for engine in _KERAS_2_ENGINES
    },
}
_KERAS: Patch[None] = Patch(
    Reach.PROCESS,
    "`__init__` of each Keras's `Layer` or `Operation`, `Network` and `Node`, `Sequential.add` and "
    "`add_weight`",
    "They stay from the first record or decorator, and do nothing outside one.",
)
Method = Callable[..., Any]


class ModelListener(abc.ABC):
    """Hears of each step in the making of a model. `frame` is the caller of Keras's method."""

    @abc.abstractmethod
    def made(self, layer: KerasLayer, is_named: bool, frame: FrameType) -> None:
        """Note that a layer is initialised, with a name of its caller's choice or without."""

    @abc.abstractmethod
    def wired(self, node: object, frame: FrameType) -> None:
        """Note that a layer was called on symbolic tensors, which Keras keeps as `node`."""

    @abc.abstractmethod
    def listed(self, model: KerasLayer, layer: KerasLayer, frame: FrameType) -> None:
        """Note that a layer is about to be added to a Sequential model."""

    @abc.abstractmethod
    def added(
        self, layer: KerasLayer, weight: Variable, given: Mapping[str, object], frame: FrameType
    ) -> None:
        """Note the arguments with which `add_weight` has made a weight, which Keras forgets."""


def install(listener: ModelListener) -> None:
    """Hook each Keras, now or once it is imported. The hooks stay, so call this only once."""
    for sequential, others in _CLASSES.items():
        after_import(sequential, functools.partial(_hook, listener, sequential, others))


def _hook(listener: ModelListener, sequential: str, others: tuple[str, ...]) -> None:
    def initialising_layer(layer: KerasLayer, *args: object, **kwargs: object) -> None:
        listener.made(layer, bool(kwargs.get("name")), sys._getframe(2))

    def initialising_operation(layer: KerasLayer, *args: object, **kwargs: object) -> None:
        """Keras 3's `Layer.__init__` warns at its caller's line, so we must not be that caller."""
        caller = sys._getframe(2)
        if caller.f_globals.get("__name__") == _KERAS_3_LAYERS:
            listener.made(layer, bool(kwargs.get("name")), sys._getframe(3))

    def initialising_node(node: object, *args: object, **kwargs: object) -> None:
        listener.wired(node, sys._getframe(2))

    def adding(model: KerasLayer, layer: Any = None, *args: object, **kwargs: object) -> None:
        listener.listed(model, layer, sys._getframe(2))

    hooks: dict[str, tuple[str, Callable[..., None]]] = {
        "Layer": ("__init__", initialising_layer),
        "Network": ("__init__", initialising_layer),  # An old model does not run `Layer.__init__`.
        "Operation": ("__init__", initialising_operation),
        "Node": ("__init__", initialising_node),
        "Sequential": ("add", adding),
    }
    for module in filter(None, map(sys.modules.get, (sequential, *others))):
        for name, (method, notice) in hooks.items():
            owner = vars(module).get(name)
            if owner is not None and owner.__module__ == module.__name__ and method in vars(owner):
                if module.__name__ != _KERAS_3_LAYERS:
                    _KERAS.keep_on(owner, **{method: _after_notice(notice, vars(owner)[method])})
                if name == "Layer":
                    _KERAS.keep_on(owner, add_weight=_reporting_weights(listener, owner.add_weight))


def _reporting_weights(listener: ModelListener, method: Method) -> Method:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def add_weight(layer: KerasLayer, *args: object, **kwargs: object) -> object:
        weight = method(layer, *args, **kwargs)
        given = signature.bind(layer, *args, **kwargs).arguments
        # Keras 3 gathers the positional ones, of which the second is the initializer.
        listed = dict(zip(("shape", "initializer"), given.get("args", ())))
        listener.added(layer, weight, {**listed, **given}, sys._getframe(1))
        return weight

    add_weight.__signature__ = signature  # type: ignore[attr-defined]
    return add_weight


def _after_notice(notice: Callable[..., None], method: Method) -> Method:
    """Return a method that first calls `notice`, and that Keras cannot tell from `method`."""

    @functools.wraps(method)
    def noticed(*args: object, **kwargs: object) -> object:
        notice(*args, **kwargs)
        return method(*args, **kwargs)

    noticed.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return noticed
