"""Keras's initializers, losses and optimizers as flat settings, alike when live and when saved.

`Adam(0.1)` under the name `optimizer` is `optimizer: Adam`, `optimizer.learning_rate: 0.1` and so
on. A live object is read by its attributes: `get_config` runs a session on TensorFlow 1, and
spells out a whole matrix of initial values.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from collections.abc import Mapping
from typing import Any, Dict, Iterator, Optional, Tuple

import numpy as np
import tensorflow.compat.v1 as tf

from . import graph_variables, private, values
from .held_state import PACKAGES
from .own_code import TOO_LARGE, OwnCode

Settings = Dict[str, Optional[str]]  # A value that is not known is None.
_Entries = Iterator[Tuple[str, Optional[str]]]

CODE = "<code>"  # Bytecode compares only within one version of Python, which follows this.
_OWN_CODE = "{}python{}_{}".format(CODE, *sys.version_info)
_NO_SETTINGS = ("self", "name", "dtype", "fn", "verbose", "inner_optimizer", "is_legacy_optimizer")
_KEYWORDS = ("mode", "distribution", "reduction")  # Keras has a fixed choice of words for these.
_METHODS = ("__init__", "__call__", "call", "update_step")
_DEEPEST = 5
_MOST_LISTED = 32


class Private(str):
    """A value that may be a secret or data, of which only a digest may be stored."""


def described(name: str, value: Any) -> Settings:
    """Return a value under a name, and its parts under that name with theirs after a dot."""
    return dict(_entries(name, value))


def arguments_of(thing: Any, more: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return what an object keeps of its constructor's arguments, and of `more` such names."""
    state = getattr(thing, "__dict__", {})
    kept = {**state.get("_fn_kwargs", {}), **state.get("_hyper", {})}
    for name in (*_parameters(type(thing)), *more):
        # Keras 3 keeps the seed that it was given apart from the one that it drew.
        for attribute in (f"_init_{name}", f"_{name}", name):
            if attribute in state:
                kept.setdefault(name, state[attribute])
    return kept


def class_and_arguments(thing: Any) -> tuple[str, dict[str, Any]]:
    """Return what makes up an object, which is live or serialized."""
    if _is_serialized(thing):
        return str(thing["class_name"]).rpartition(">")[2], dict(thing["config"])
    kind = type(thing)
    if _is_theirs(kind):
        return kind.__name__, arguments_of(thing)
    state = getattr(thing, "__dict__", {})
    numbers = {name: own for name, own in state.items() if name[0] != "_" and _is_number(own)}
    methods = (
        vars(own).get(name) for own in kind.__mro__ if not _is_theirs(own) for name in _METHODS
    )
    code = OwnCode(list(filter(inspect.isfunction, methods)), thing)
    return kind.__name__, {**code.data, **numbers, **arguments_of(thing), _OWN_CODE: code.digest}


def parts(name: str, arguments: Mapping[str, Any]) -> Settings:
    """Describe each of an object's arguments under the object's name."""
    found: Settings = {}
    for key, value in arguments.items():
        if key not in _NO_SETTINGS and str(key).replace(CODE, "").isidentifier():
            found.update(_entries(f"{name}.{key}", value))
    return found


def _entries(name: str, value: Any) -> _Entries:
    if name.count(".") > _DEEPEST or value is TOO_LARGE:
        yield name, None
    elif value is None or isinstance(value, (bool, np.bool_)):
        yield name, str(value)
    elif isinstance(value, str):
        is_keyword = name.rpartition(".")[2] in _KEYWORDS and value.isidentifier()
        yield name, value if is_keyword and value.islower() else Private(value)
    elif _is_number(value) or isinstance(value, np.ndarray) or _is_tensor(value):
        yield name, _in_digits(_array(value))
    elif isinstance(value, Mapping) and "class_name" in value and not _is_serialized(value):
        yield from _plain_data(name, value)
    elif isinstance(value, (list, tuple)) and value and all(map(_is_number, value)):
        yield name, _in_digits(np.array(list(value)))
    elif isinstance(value, (list, tuple)):
        yield name, f"a list of {len(value)}"
        for number, item in enumerate(value):
            yield from _entries(f"{name}.{number}", item)
    elif isinstance(value, Mapping) and not _is_serialized(value):
        yield name, Private(sorted(map(str, value)))
        for number, key in enumerate(sorted(value, key=str)):
            yield from _entries(f"{name}.{number}", value[key])
    elif isinstance(value, private.Function):
        yield from _entries(name, value.python_function)
    elif isinstance(value, functools.partial):
        yield from _entries(name, value.func)
        yield from parts(name, {"args": value.args, **value.keywords}).items()
    elif inspect.isroutine(value) or inspect.isclass(value):
        yield name, value.__name__
        yield from parts(name, _function_parts(inspect.unwrap(value))).items()
    else:
        kind, arguments = class_and_arguments(value)
        yield name, kind
        yield from parts(name, arguments).items()


def _is_serialized(value: Any) -> bool:
    is_entry = isinstance(value, Mapping) and isinstance(value.get("config"), Mapping)
    return is_entry and not str(value.get("class_name", "__")).startswith("__")


def _plain_data(name: str, entry: Mapping[str, Any]) -> _Entries:
    """Keras saves a function by its name, and wraps a tuple or an array as it does an object."""
    content = entry.get("config", entry.get("items"))
    if entry["class_name"] == "function":
        yield name, str(content).rpartition(">")[2]
    else:
        yield from _entries(name, content.get("value") if isinstance(content, Mapping) else content)


def _function_parts(function: Any) -> dict[str, Any]:
    """Return a function's defaults, and of a user's also its code and the data that it reads."""
    instance = getattr(function, "__self__", None)
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return {}
    parameters = inspect.signature(function).parameters.values()
    found = {one.name: one.default for one in parameters if one.default is not one.empty}
    if _is_theirs(function):
        return found
    code = OwnCode([function], instance)
    return {**code.data, **found, _OWN_CODE: code.digest}


def _parameters(kind: type) -> Iterator[str]:
    """Yield the parameters of a constructor, and of those to which it passes its keywords."""
    for base in kind.__mro__:
        constructor = vars(base).get("__init__")
        if inspect.isfunction(constructor):
            parameters = inspect.signature(constructor).parameters.values()
            yield from (one.name for one in parameters if one.kind is not one.VAR_KEYWORD)
            if not any(one.kind is one.VAR_KEYWORD for one in parameters):
                return


def _is_theirs(thing: Any) -> bool:
    return str(thing.__module__).startswith(PACKAGES)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, np.number))


def _is_tensor(value: Any) -> bool:
    return isinstance(value, tf.Tensor) or values.is_variable(graph_variables.plain(value))


def _array(value: Any) -> Any:
    """Return a value as an array without running a session, or None if that takes one."""
    if not _is_tensor(value):
        return np.asarray(value)
    value = graph_variables.plain(value)
    if values.op_of(value) is None:
        with private.context.eager_mode():
            return np.asarray(value.numpy())
    if hasattr(value, "_assign_placeholder"):  # Keras's `set_value` has changed it since.
        return None
    op = values.op_of(getattr(value, "initial_value", value))
    return tf.make_ndarray(op.get_attr("value")) if op and op.type == "Const" else None


def _in_digits(array: Any) -> str | None:
    """Spell numbers as float32 holds them, since Keras keeps some so and others as given."""
    if array is None:
        return None
    if array.size > _MOST_LISTED or array.dtype.kind not in "biuf":
        plain = array.astype("float32" if array.dtype.kind in "biuf" else str)
        return Private(hashlib.sha256(plain.tobytes()).hexdigest())
    texts = [str(int(n)) if float(n).is_integer() else str(np.float32(n)) for n in array.flat]
    return f"[{', '.join(texts)}]" if array.ndim else texts[0]
