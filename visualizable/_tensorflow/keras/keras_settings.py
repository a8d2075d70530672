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
from types import FunctionType, MethodType
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._source.passive import entries_of, is_a, items_of, state_of
from visualizable._tensorflow import private
from visualizable._tensorflow.live import authors, live_values, variable_objects

from . import plain_data
from .own_code import OwnCode
from .plain_data import UNKNOWN, is_number, is_tensor
from .setting_names import CODE, Settings

# Digests compare only within one edition of them and one version of Python.
_OWN_CODE = "{}2_python{}_{}".format(CODE, *sys.version_info)
_NO_SETTINGS = ("self", "name", "dtype", "verbose", "inner_optimizer", "is_legacy_optimizer")
_KEYWORDS = ("mode", "distribution", "reduction")  # Keras has a fixed choice of words for these.
_DEEPEST = 8
_MOST_LISTED = 32


class Private(str):
    """A value that may be a secret or data, of which only a digest may be stored."""


def described(name: str, value: object) -> Settings:
    """Return a value under a name, and its parts under that name with theirs after a dot."""
    return guarded(name, lambda: _of_value(name, value))


def guarded(name: str, describe: Callable[[], Settings]) -> Settings:
    """Describe one setting. If that fails, it alone is unknown, and `diff` says so."""
    try:
        return describe()
    except Exception:
        return {name: None}


def arguments_of(thing: object, more: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return what an object keeps of the arguments of Keras's constructors, and of `more` names."""
    state = state_of(thing)
    kept = {**state.get("_fn_kwargs", {}), **state.get("_hyper", {})}
    for name in (*_parameters(type(thing)), *more):
        # Keras 3 keeps the seed that it was given apart from the random one that it chose.
        for attribute in (f"_init_{name}", f"_{name}", name):
            if attribute in state:
                kept.setdefault(name, state[attribute])
    if authors.is_theirs(plain_data.unwrapped(kept.get("fn"))):  # The class says which it is.
        del kept["fn"]
    return kept


def class_and_arguments(thing: Any) -> tuple[str, dict[str, Any]]:
    """Return what makes up an object, which is live or serialized."""
    if _is_serialized(thing):
        return str(thing["class_name"]).rpartition(">")[2], dict(thing["config"])
    own = {} if authors.is_theirs(thing) else {_OWN_CODE: thing}
    return type(thing).__name__, {**own, **arguments_of(thing)}


def parts(name: str, arguments: Mapping[str, object]) -> Settings:
    """Describe each of an object's arguments under the object's name."""
    found: Settings = {}
    for key, value in arguments.items():
        if key is _OWN_CODE:
            found.update(guarded(f"{name}.{key}", functools.partial(_of_own_code, name, value)))
        elif key not in _NO_SETTINGS and str(key).isidentifier():
            found.update(described(f"{name}.{key}", value))
    return found


def _of_own_code(name: str, thing: object) -> Settings:
    code = OwnCode(thing)
    found: Settings = {}
    for key, value in code.data.items():
        if authors.derives_from_theirs(value) and not is_tensor(value):
            base = next(filter(authors.is_theirs, type(value).__mro__))  # `code` has the rest.
            found[f"{name}.{key}"] = base.__name__
            inner = {"layers": base.layers.fget(value)} if hasattr(base, "layers") else {}
            found.update(parts(f"{name}.{key}", {**arguments_of(value), **inner}))
        else:
            found.update(described(f"{name}.{key}", value))
    return {**found, **described(f"{name}.{_OWN_CODE}", code.digest)}


def _of_value(name: str, value: Any) -> Settings:
    value = plain_data.unproxied(value)
    items, entries = items_of(value), entries_of(value)
    if name.count(".") > _DEEPEST or value is UNKNOWN:
        return {name: None}
    if value is None or is_a(value, bool, np.bool_):
        return {name: str(value)}
    if is_a(value, str):
        is_keyword = name.rpartition(".")[2] in _KEYWORDS and value.isidentifier()
        return {name: value if is_keyword and value.islower() else Private(value)}
    if is_number(value) or is_a(value, np.ndarray) or is_tensor(value):
        return {name: _in_digits(_array(value))}
    if entries and "class_name" in entries and not _is_serialized(value):
        return _of_wrapped(name, entries)
    if items and all(map(is_number, items)):
        return {name: _in_digits(np.array(items))}
    if items is not None:
        return _of_items(name, f"a list of {len(items)}", items)
    if entries is not None and not callable(value) and not _is_serialized(value):
        keys = sorted(entries, key=str)
        return _of_items(name, Private([*map(str, keys)]), [entries[key] for key in keys])
    if plain_data.is_named(plain_data.unwrapped(value)) or is_a(value, functools.partial):
        return _of_function(name, value)
    kind, arguments = class_and_arguments(value)
    return {name: kind, **parts(name, arguments)}


def _of_items(name: str, summary: str, items: Sequence[object]) -> Settings:
    found: Settings = {name: summary}
    for number, item in enumerate(items):
        found.update(described(f"{name}.{number}", item))
    return found


def _is_serialized(value: object) -> bool:
    entries = (entries_of(value) if is_a(value, dict) else None) or {}
    is_entry = is_a(entries.get("config"), dict)
    return is_entry and not str(entries.get("class_name", "__")).startswith("__")


def _of_wrapped(name: str, entry: Mapping[str, Any]) -> Settings:
    """Keras saves a function by its name, and wraps a tuple or an array as it does an object."""
    content = entry.get("config", entry.get("items"))
    if entry["class_name"] == "function":
        return {name: str(content).rpartition(">")[2]}
    return _of_value(name, content.get("value") if is_a(content, dict) else content)


def _of_function(name: str, value: Any) -> Settings:
    """Describe a library's function by its arguments, or the user's by its code and data."""
    inner = plain_data.unwrapped(value)
    named = inner if plain_data.is_named(inner) else type(inner)
    found: Settings = {name: plain_data.name_of(named)}
    if not authors.is_known_by_name(inner) or is_a(value, MethodType):
        return {**found, **parts(name, {_OWN_CODE: value})}
    if type(inner) is FunctionType:
        parameters = inspect.signature(inner).parameters.values()
        given = {one.name: one.default for one in parameters if one.default is not one.empty}
        found.update(parts(name, given))
    if is_a(value, functools.partial):
        found.update(parts(name, {"args": value.args, **value.keywords}))
    return found


def _parameters(kind: type) -> Iterator[str]:
    """Yield the parameters of Keras's constructor, and of those to which it passes its keywords."""
    for base in filter(authors.is_theirs, kind.__mro__):
        constructor = vars(base).get("__init__")
        if inspect.isfunction(constructor):
            parameters = inspect.signature(constructor).parameters.values()
            yield from (one.name for one in parameters if one.kind is not one.VAR_KEYWORD)
            if not any(one.kind is one.VAR_KEYWORD for one in parameters):
                return


def _array(value: Any) -> Any:
    """Return a value as an array without running a session, or None if that takes one."""
    if not is_tensor(value):
        return np.asarray(value)
    value = variable_objects.plain(value)
    if live_values.op_of(value) is None:
        with private.context.eager_mode():
            return np.asarray(value.numpy())
    if hasattr(value, "_assign_placeholder"):  # Keras's `set_value` has changed it since.
        return None
    op = live_values.op_of(getattr(value, "initial_value", value))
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
