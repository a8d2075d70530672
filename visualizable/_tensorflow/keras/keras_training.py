"""What decides how Keras trains, and lies outside the graph: in layers, `compile` and `fit`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import json
import re
from collections.abc import Mapping
from types import FrameType, MethodType
from typing import Any

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._source.passive import attribute, definitions, state_of
from visualizable._tensorflow.live import authors, variable_objects
from visualizable._tensorflow.types import Graph, KerasLayer, Variable

from . import keras_frames, pipelines
from .keras_files import KerasFile
from .keras_settings import arguments_of, class_and_arguments, described, guarded, parts
from .plain_data import unwrapped
from .setting_names import PIPELINE, Settings, numbered

_OF_A_WEIGHT = ("initializer", "regularizer", "constraint")
_CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")  # Keras 2 keeps these only once set.
_OF_FIT = ("epochs", "initial_epoch", "steps_per_epoch", "shuffle", "validation_split")
_STEERING = ("LearningRateScheduler", "ReduceLROnPlateau", "EarlyStopping")
_STEPS = ("compute_loss", "train_step")
_EXCLUDED = "_exclude_from_weight_decay"
_USUAL_BATCH = 32
_USUAL_REDUCTION = "sum_over_batch_size"
_PACKAGE = re.compile(r".*?keras(\.src)?(?=\.)")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def of_weight(layer: KerasLayer, weight: Variable) -> Settings:
    """Return what a layer's attributes say of one of its variables, such as its initializer."""
    state, key = vars(layer), variable_objects.describe(weight).key
    name = re.sub(r"_\d+$", "", key.rpartition("/")[2])
    if name == "seed_generator_state":
        return described("seed", state["seed"]) if "seed" in state else {"seed": None}
    stems = (name, name.replace("_kernel", ""), name.replace("kernel", "depthwise"))
    stem = next((stem for stem in stems if f"{stem}_initializer" in state), name)
    is_built_in = keras_frames.is_built_in(layer)
    given = {}
    for kind in _OF_A_WEIGHT:
        own = getattr(weight, kind, None) if kind != "initializer" else None
        given[kind] = state.get(f"{stem}_{kind}") if own is None else own
    found = of_added_weight(layer, given)
    if f"{stem}_initializer" not in state:
        found["initializer"] = "the layer's own" if is_built_in else None
    if not is_built_in and found["regularizer"] == "None" and state.get("_callable_losses"):
        found["regularizer"] = None  # Keras 2 keeps it in a function that names no weight.
    if name == "bias" and "unit_forget_bias" in state:
        found.update(described("initializer.unit_forget_bias", state["unit_forget_bias"]))
    return found


def of_added_weight(layer: KerasLayer, arguments: Mapping[str, object]) -> Settings:
    """Return the same of the arguments of a layer's `add_weight`."""
    found = (described(kind, _looked_up(kind, arguments.get(kind), layer)) for kind in _OF_A_WEIGHT)
    return {name: value for settings in found for name, value in settings.items()}


def of_model(model: KerasLayer) -> Settings:
    """Return what a model was compiled with, which is nothing if it was not."""
    state = vars(model)
    optimizer = state.get("optimizer")
    if optimizer is None:
        return {}
    loss = state.get("_compile_loss", state.get("compiled_loss"))
    compiled = {
        "loss": state.get("loss"),
        "loss_weights": getattr(loss, "_user_loss_weights", state.get("loss_weights")),
        "jit_compile": state.get("_jit_compile"),
    }
    spared = "optimizer.exclude_from_weight_decay"
    return {
        **guarded("optimizer", lambda: of_optimizer(optimizer)),
        **guarded(spared, lambda: described(spared, _undecayed(optimizer, model))),
        **guarded("loss", lambda: _of_compile(compiled, model)),
    }


def of_own_steps(model: KerasLayer) -> Settings:
    """Return the methods by which a compiled model's class takes over a part of training."""
    found: Settings = {}
    for name in _STEPS if attribute(model, "optimizer") is not None else ():
        methods = (method for _, method in definitions(model, name)[:1] if callable(method))
        own = (MethodType(one, model) for one in methods if not authors.is_theirs(unwrapped(one)))
        found.update(described(f"model.{name}", next(own, None)))
    return found


def _inner(optimizer: Any) -> Any:
    """Return the optimizer inside a loss scaler, or None."""
    is_scaler = bool(definitions(optimizer, "inner_optimizer"))
    return optimizer.inner_optimizer if is_scaler else None


def _undecayed(optimizer: Any, model: KerasLayer) -> list[int] | None:
    """List the positions of the trainable weights that an optimizer's weight decay spares."""
    optimizer = _inner(optimizer) or optimizer
    state = state_of(optimizer)
    if _EXCLUDED not in state:
        return None
    patterns = [*state.get(f"{_EXCLUDED}_names", ()), state.get(f"{_EXCLUDED}_pattern")]
    return [
        position
        for position, weight in enumerate(model.trainable_weights)
        if optimizer._var_key(weight) in state[_EXCLUDED]
        or any(pattern and re.search(pattern, weight.name) for pattern in patterns)
    ] or None


def of_file(file: KerasFile, model: KerasLayer) -> Settings:
    """Return what a file says that its `model` was compiled with. Nothing of the file is run."""
    compiled = file.config.get("compile_config")
    try:
        if file.hdf5:
            import h5py

            with h5py.File(io.BytesIO(file.hdf5), "r") as opened:
                compiled = json.loads(opened.attrs.get("training_config", "{}"))
        optimizer = compiled and compiled.get("optimizer", compiled.get("optimizer_config"))
        if not (compiled and optimizer):
            return {}
        found = of_optimizer(_looked_up("optimizer", optimizer, model))
        is_half = any(getattr(one, "compute_dtype", None) == "float16" for one in model.layers)
        if is_half and found["loss_scale"] == "off":  # It may be saved without its scaler.
            found["loss_scale"] = None
        return {**found, **_of_compile(compiled, model)}
    except (AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError):
        return {"optimizer": None, "loss": None}  # The model is whole without them.


def of_optimizer(optimizer: object) -> Settings:
    """Return the settings of an optimizer, live or serialized, and of a loss scaler around it."""
    kind, arguments = class_and_arguments(optimizer)
    inner = arguments.get("inner_optimizer", _inner(optimizer))
    if inner is not None:
        return {**of_optimizer(inner), "loss_scale": "on", **parts("loss_scale", arguments)}
    kept = arguments_of(optimizer, (*_CLIPPING, "decay", "epsilon"))
    settings = parts("optimizer", {**dict.fromkeys(_CLIPPING), **kept, **arguments})
    return {"optimizer": kind, **settings, "loss_scale": "off"}


def updating_optimizer(frame: FrameType) -> object:
    """Return the outermost Keras optimizer whose update has led to a frame, or None."""
    found = None
    for caller in with_callers(frame):
        function = caller.f_code.co_name
        if ("apply" in function or "get_updates" in function) and keras_frames.is_keras(caller):
            owner = read_locals(caller).get("self")
            is_optimizer = any("Optimizer" in base.__name__ for base in type(owner).__mro__)
            found = owner if is_optimizer else found
    return found


def of_update(optimizer: object, graph: Graph, frame: FrameType) -> Settings:
    """Return the settings of an optimizer at work in a graph, and of any `fit` around a frame."""
    found: Settings = {}
    for caller in with_callers(frame):
        function = caller.f_code.co_name
        if function in ("fit", "train_on_batch") and keras_frames.is_keras(caller):
            local = read_locals(caller)
            if keras_frames.is_layer(local.get("self")):
                found = of_model(local["self"])
                if function == "fit":
                    found.update(guarded("fit", functools.partial(_of_fit, local)))
    found.update(guarded("optimizer", lambda: of_optimizer(optimizer)))
    return {**found, **described("seed", graph.seed)}


def _of_fit(local: Mapping[str, Any]) -> Settings:
    given = {name: local.get(name) for name in _OF_FIT}
    given["batch_size"] = local.get("batch_size") or _USUAL_BATCH
    weights = given["class_weight"] = local.get("class_weight")
    is_by_class = isinstance(weights, Mapping) and all(type(key) is int for key in weights)
    if weights and is_by_class:
        given["class_weight"] = [weights.get(key, 1) for key in range(max(weights) + 1)]
    callbacks = getattr(local.get("callbacks"), "callbacks", local.get("callbacks")) or ()
    by_class = {base.__name__: one for one in callbacks for base in type(one).__mro__}
    given.update((name, by_class.get(name)) for name in _STEERING)
    pipeline = guarded(PIPELINE, lambda: pipelines.of_input(local.get("x")))
    return {"fit": "fit", **parts("fit", given), **pipeline}


def _of_compile(compiled: Mapping[str, object], model: KerasLayer) -> Settings:
    """Describe the losses and their weights in the order of the outputs, whatever their names."""
    outputs = list(attribute(model, "output_names") or ())

    def by_output(given: object) -> list[object]:
        if isinstance(given, Mapping) and "class_name" not in given:
            keys = outputs if set(given) <= set(outputs) else sorted(given)
            return [given.get(key) for key in keys]
        return list(given) if isinstance(given, (list, tuple)) else [given] * max(len(outputs), 1)

    losses, found = by_output(compiled.get("loss")), {}
    for number, loss in enumerate(losses, 1):
        found.update(_of_loss(numbered("loss", number), loss, model))
    weights = [1 if one is None else one for one in by_output(compiled.get("loss_weights"))]
    are_plain = set(map(str, weights)) <= {"1", "1.0"}
    found.update(described("loss_weights", None if are_plain else weights))
    is_stated = "jit_compile" in compiled  # Keras 2 leaves it out of an `.h5` file.
    return {**found, "jit_compile": str(bool(compiled["jit_compile"])) if is_stated else None}


def _of_loss(name: str, loss: object, model: KerasLayer) -> Settings:
    """Spell `"mse"`, its function and its class alike."""
    if isinstance(loss, Mapping) and loss.get("class_name") == "function":
        loss = str(loss["config"]).rpartition(">")[2]
    loss = _looked_up("loss", loss, model)
    is_name = isinstance(loss, str) and loss.isidentifier()  # A file names the user's function.
    found: Settings = {name: str(loss)} if is_name else described(name, loss)
    if type(found[name]) is str and loss is not None:
        found[name] = _WORD_START.sub("_", str(found[name])).lower()
    if found.get(f"{name}.reduction", "auto") == "auto":
        found[f"{name}.reduction"] = _USUAL_REDUCTION
    return found


def _looked_up(kind: str, given: object, layer: KerasLayer) -> object:
    """Return what a name such as `"adam"` stands for in a layer's Keras, or else `given` itself."""
    if isinstance(given, str) and given.isidentifier():
        base = next(base for base in type(layer).__mro__ if base.__name__ == "Layer")
        package = _PACKAGE.match(base.__module__)
        module = "losses" if kind == "loss" else f"{kind}s"
        with contextlib.suppress(ImportError, TypeError, ValueError):
            return importlib.import_module(f"{package and package.group()}.{module}").get(given)
    return given
