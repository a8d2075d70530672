"""What a frame of Keras is doing, alike for Keras 2 and Keras 3."""

from __future__ import annotations

import inspect
import os
import re
from itertools import islice
from types import FrameType
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.live import graph_state, objects, value_structures
from visualizable._tensorflow.live.authors import KERAS_MODULES
from visualizable._tensorflow.types import KerasLayer, Operation

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

_APPLICATIONS = re.compile(r"keras([/\\]src)?[/\\_]applications[/\\]")
# These functions go through a model's nodes, and have the present one in their variable `node`.
_NODE_WALKERS = {"_run_through_graph", "_run_internal_graph", "run_internal_graph"}
# These functions of Keras 3 open a layer's scope to build it, and have the layer in this variable.
_BUILDERS = {"__call__": "self", "_maybe_build": "self", "build_wrapper": "obj"}
_METRIC_METHODS = set("update_state result __call__ decorated update_state_fn result_fn".split())
_METRIC_LISTS = {"CompileMetrics", "MetricsList"}
_NOT_DATA = ("mask", "training")


def is_keras(frame: FrameType) -> bool:
    """Tell whether a frame runs Keras's own code."""
    return str(frame.f_globals.get("__name__")).startswith(KERAS_MODULES)


def is_application(file: str) -> bool:
    """Tell whether a file holds one of `keras.applications`, which wire layers as users do."""
    return _APPLICATIONS.search(file) is not None and os.path.basename(file) != "__init__.py"


def is_built_in(thing: object) -> bool:
    """Tell whether an object's class is one of Keras's own."""
    return type(thing).__module__.startswith(KERAS_MODULES)


def _is_a(thing: object, class_name: str) -> bool:
    """Tell whether an object is an instance of the class of this name in any Keras."""
    return any(
        base.__name__ == class_name and base.__module__.startswith(KERAS_MODULES)
        for base in type(thing).__mro__
    )


def is_layer(thing: object) -> TypeGuard[KerasLayer]:
    """Tell whether an object is a Keras layer. One of `tf.layers` is not taken for one."""
    return _is_a(thing, "Layer") and not hasattr(type(thing), "_set_scope")


def is_sequential(thing: object) -> bool:
    """Tell whether an object is a Sequential model."""
    return _is_a(thing, "Sequential")


def is_model(thing: object) -> bool:
    """Tell whether an object is a Keras model."""
    return _is_a(thing, "Model")


def package_of(layer: object) -> str:
    """Return the name of the package that a layer's Keras is in."""
    modules = (base.__module__ for base in type(layer).__mro__)
    return next(name for name in modules if name.startswith(KERAS_MODULES)).partition(".")[0]


def has_automatic_name(layer: object) -> bool:
    """Tell whether a layer's name is one that Keras would make up, such as `conv2d_3`."""
    name = re.sub(r"_\d+$", "", objects.own_scope_name(layer) or "").replace("_", "").lower()
    classes = {base.__name__.replace("_", "").lower() for base in type(layer).__mro__}
    return name in classes or type(layer).__name__.endswith(("OpLambda", "OpLayer"))


def layer_of(node: object) -> object:
    """Return the layer or operation that a node stands for a call of."""
    state = vars(node)
    return state.get("operation") or state.get("layer") or state.get("outbound_layer")


def open_name_scopes() -> list[str]:
    """List the name scopes that are open, also those that were opened with eager execution on."""
    if private.executing_eagerly_outside_functions():
        path = private.context.context().scope_name
    else:
        path = graph_state.scope_path(tf.get_default_graph())
    return [part for part in (path or "").split("/") if part]


class RunningLayer(NamedTuple):
    """A layer, with the frame of Keras that calls it, in the layer's name scope."""

    layer: KerasLayer
    frame: FrameType

    def inputs(self) -> Any:
        """Describe the tensors that the layer was given, without the masks that Keras adds."""
        local = read_locals(self.frame)
        if self.frame.f_code.co_name != "__call__":
            tensors = [tensor for tensor, _ in local.get("computed_data", ())]
            return value_structures.describe(tensors[0] if len(tensors) == 1 else tensors)
        given = [*([local["inputs"]] if "inputs" in local else ()), *local.get("args", ())]
        code = getattr(inspect.unwrap(self.layer.call), "__code__", None)
        parameters = code.co_varnames[: code.co_argcount] if code else ()
        names = [name for name in parameters if name != "self"]
        names += [f"input_{number}" for number in range(len(names), len(given))]
        named = {**dict(zip(names, given)), **local.get("kwargs", {})}
        data = {name: value for name, value in named.items() if not _is_added(name, local)}
        return value_structures.describe_arguments(data)

    def outputs(self) -> Any:
        """Return what the layer returned. Ask as its name scope closes."""
        local = read_locals(self.frame)
        if self.frame.f_code.co_name != "__call__":
            tensors = local.get("output_tensors", ())
            return tensors[0] if len(tensors) == 1 else tensors
        return local.get("outputs", local.get("output"))


def _is_added(parameter: str, local: Mapping[str, Any]) -> bool:
    """Tell whether an argument is one that Keras passes by itself."""
    is_given = parameter in local.get("original_kwargs", ()) and parameter != "training"
    return parameter in _NOT_DATA or (parameter.endswith("_mask") and not is_given)


def running_layer(asker: FrameType) -> RunningLayer | None:
    """Return the layer for whose call `asker` opens a name scope, or None if it opens another."""
    for frame in islice(with_callers(asker), 3):
        function = frame.f_code.co_name
        if function in ("__call__", "run_internal_graph") and is_keras(frame):
            local = read_locals(frame)
            if "call_spec" in local and "call_context" not in local:
                return None  # Keras 3.12 opens the scope once before the call too, for the build.
            layer = local.get("self" if function == "__call__" else "layer")
            return RunningLayer(layer, frame) if is_layer(layer) else None
        if function not in ("__enter__", "enter_context"):
            break
    return None


def building_layer(asker: FrameType) -> KerasLayer | None:
    """Return the layer for whose build `asker` opens a name scope, which is not its call's.

    Ask only if `running_layer` gives none. Keras 2 builds a layer in the scope of its call.
    """
    for frame in islice(with_callers(asker), 3):
        holder = _BUILDERS.get(frame.f_code.co_name)
        if holder and is_keras(frame):
            layer = read_locals(frame).get(holder)
            return layer if is_layer(layer) else None
        if frame.f_code.co_name not in ("__enter__", "enter_context"):
            break
    return None


class Runner(NamedTuple):
    """What makes a layer run: a Sequential model, a node of a Functional one, or neither."""

    sequential: KerasLayer | None = None
    node: object = None


def runner_of(running: RunningLayer, frames: Sequence[FrameType]) -> Runner:
    """Find what runs a layer, in the frames from the user's code down to the layer's own."""
    node = None
    own = frames.index(running.frame) if running.frame in frames else 0
    for frame in reversed(frames[: own + (running.frame.f_code.co_name in _NODE_WALKERS)]):
        function = frame.f_code.co_name
        if not is_keras(frame):
            continue
        if function in _NODE_WALKERS and node is not None:
            break
        if function in (*_NODE_WALKERS, "call", "add", "build", "__call__", "_build_input_shape"):
            local = read_locals(frame)
            if local.get("self") is running.layer:
                continue  # A model's or an RNN's own `__call__` comes before that of its base.
            node = local.get("node") if function in _NODE_WALKERS else node
            if is_sequential(local.get("self")):
                return Runner(local["self"], node)
            if function == "__call__" and is_layer(local.get("self")):
                break
    return Runner(None, node)


def _locals_in(frames: Iterable[FrameType], *functions: str) -> Iterator[Mapping[str, Any]]:
    """Yield the variables of each frame that runs one of these functions of Keras."""
    for frame in frames:
        if frame.f_code.co_name in functions and is_keras(frame):
            yield read_locals(frame)


def running_node(frames: Iterable[FrameType]) -> object:
    """Return the innermost node that a model is running in some frames, innermost first."""
    return running_network(frames).get("node")


def running_network(frames: Iterable[FrameType]) -> Mapping[str, Any]:
    """Return the variables of the innermost frame that goes through a model's nodes."""
    return next(_locals_in(frames, *_NODE_WALKERS), {})


def copied_node(frame: FrameType) -> object:
    """Return the node that `frame` is copying, for a model that starts within another, or None."""
    return next(_locals_in([frame], "clone_graph_nodes"), {}).get("node")


def wrapped_op(frame: FrameType) -> Operation | None:
    """Return the op for which `frame` makes a layer's node, long after the op was made, or None.

    TensorFlow 1.15 does that for each plain op, such as `a + b`, once a layer reads its result.
    """
    callers = islice(with_callers(frame), 2)
    return next(_locals_in(callers, "_create_keras_history_helper"), {}).get("op")


def running_metric(frames: Iterable[FrameType]) -> object:
    """Return the outermost metric at work in some frames, outermost first, or None."""
    for local in _locals_in(frames, *_METRIC_METHODS):
        metric = local.get("metric_obj", local.get("self"))
        if _is_a(metric, "Metric") and type(metric).__name__ not in _METRIC_LISTS:
            return metric
    return None


def updated_weight(frames: Iterable[FrameType]) -> object:
    """Return the weight that an optimizer is updating in some frames, or None."""
    return next(_locals_in(frames, "update_step"), {}).get("variable")


def counts_step(frames: Sequence[FrameType]) -> bool:
    """Say whether Keras 3's optimizer is counting its step in some frames, outermost first."""
    return any(
        (outer.f_code.co_name, inner.f_code.co_name) == ("apply", "assign_add") and is_keras(outer)
        for outer, inner in zip(frames, frames[1:])
    )


def listed_layers(frames: Iterable[FrameType], model: object) -> list[KerasLayer] | None:
    """Return the list with which a Sequential model is being made, or None once it is made."""
    for local in _locals_in(frames, "__init__"):
        if local.get("self") is model and isinstance(local.get("layers"), (list, tuple)):
            return list(local["layers"])
    return None


def has_own(layer: object, method: str) -> bool:
    """Tell whether a layer's method is one that a subclass outside Keras gave it."""
    owner = next((base for base in type(layer).__mro__ if method in vars(base)), None)
    is_theirs = owner is None or owner.__module__.startswith(KERAS_MODULES)
    return method in vars(layer) or not is_theirs


def lacks_call(layer: object) -> bool:
    """Tell whether a model has only the `call` of Keras's base classes, which refuses to run."""
    owner = next(base for base in type(layer).__mro__ if "call" in vars(base))
    is_base = owner.__name__ == "Model" and owner.__module__.startswith(KERAS_MODULES)
    return is_base and not (has_own(layer, "call") or has_own(layer, "__call__"))
