"""TensorFlow's callable objects, modules and saveables, as far as the decorators need them."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Callable

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private

from . import authors

_LAYER_PACKAGES = (*authors.KERAS_MODULES, "sonnet.")


def held_function(holder: object) -> Any:
    """Return the Python function in a `tf.function` or template, or None for anything else."""
    if isinstance(holder, private.Function):
        return holder._python_function
    return holder._func if isinstance(holder, private.Template) else None


def holding(holder: Any, function: Callable[..., object]) -> Any:
    """Return a `tf.function` or template that is like `holder`, but holds `function`."""
    if isinstance(holder, private.Template):
        same = copy.copy(holder)
        same._func = function
        return same
    if hasattr(holder, "_clone"):
        return private.make_decorator(function, holder._clone(function), "tf.function")
    return tf.function(
        function,
        input_signature=holder.input_signature,
        autograph=holder._autograph,
        experimental_autograph_options=holder._experimental_autograph_options,
        experimental_relax_shapes=holder.experimental_relax_shapes,
        experimental_compile=holder._experimental_compile,
    )


def opens_own_scope(cls: type) -> bool:
    """Tell whether a class is of Keras or Sonnet, or is a `tf.Module` that uses `name_scope`."""
    if any(f"{base.__module__}.".startswith(_LAYER_PACKAGES) for base in cls.__mro__):
        return True
    own = [base for base in cls.__mro__ if issubclass(base, tf.Module) and base is not tf.Module]
    return any(_uses_name_scope(member) for base in own for member in vars(base).values())


def is_module(thing: object) -> bool:
    """Tell whether `thing` is a `tf.Module` or a Keras 3 layer."""
    kind = type(thing)
    return issubclass(kind, tf.Module) or (opens_own_scope(kind) and hasattr(kind, "add_weight"))


def is_rnn_cell(module: object) -> bool:
    """Tell whether a module computes one step of a recurrent network."""
    return inspect.getattr_static(module, "state_size", None) is not None


def own_scope_name(module: object) -> str | None:
    """Return the name of a module's own scope, or None until its base class is initialised."""
    state = getattr(module, "__dict__", {})
    name = state.get("_name") or state.get("name")
    return name if isinstance(name, str) else None


def _uses_name_scope(member: object) -> bool:
    while member is not None:
        if inspect.isfunction(member) and "name_scope" in member.__code__.co_names:
            return True
        member = getattr(member, "__wrapped__", None) if callable(member) else None
    return False


def variable_scope_name() -> str:
    """Return the prefix of the keys that `get_variable` would make now."""
    return str(tf.get_variable_scope().name)


def saved_objects() -> list[object]:
    """Return what a `Saver` saves when it is given no list."""
    return list(tf.global_variables() + tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS))


def saveable(variable: Any, key: str) -> object:
    """Return what a Saver's dictionary must hold, which on 1.15 is never a mirrored variable."""
    if tf.__version__.startswith("1.") and hasattr(variable, "primary"):
        (make,) = variable._gather_saveables_for_checkpoint().values()
        return make(name=key)
    return variable


def keyed_by_itself(thing: object) -> dict[str, object]:
    """Return a Saver's entries for a table, an iterator's state or the like, and none otherwise.

    Those bring their own keys, which are never renamed.
    """
    is_keyed = isinstance(thing, private.SaveableObject) or hasattr(thing, "resource_handle")
    return dict(private.saveables_by_key([thing])) if is_keyed else {}


def whole_name(variable: object) -> str | None:
    """Return the name of the partitioned variable that `variable` is a part of, or else None."""
    slice_info = getattr(variable, "_save_slice_info", None)
    return slice_info.full_name if slice_info else None
