"""The kinds of values that the user's code reads: data, named things and wrappers."""

from __future__ import annotations

import functools
import pathlib
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._source.passive import attribute, entries_of, is_a, items_of
from visualizable._tensorflow import private
from visualizable._tensorflow.live import authors, live_values, variable_objects

UNKNOWN = object()  # This stands for what cannot be described.
MOST_ITEMS = 32
_DEEPEST = 4
_SPELLED = (bytes, complex, range, slice, type(...), np.dtype, pathlib.PurePath)
_SPELLED_BY_TENSORFLOW = (tf.DType, tf.TensorShape)


def is_number(value: object) -> bool:
    return is_a(value, int, float, np.number)


def is_tensor(value: object) -> bool:
    """Say whether a value is a tensor or a variable, be it TensorFlow's or Keras's."""
    bases = filter(authors.is_theirs, type(value).__mro__)
    return is_a(value, tf.Tensor) or any(base.__name__.endswith("Variable") for base in bases)


def is_simple(value: Any, depth: int = 0) -> bool:
    """Say whether a value is data throughout: no code, and no object with attributes to choose."""
    items = list(value) if type(value) in (set, frozenset) else items_of(value)
    if items is not None and entries_of(value) is None:
        is_numbers = all(map(is_number, items))
        return is_numbers or (depth < _DEEPEST and all(is_simple(one, depth + 1) for one in items))
    kinds = (str, type(None), np.generic, np.ndarray, *_SPELLED, *_SPELLED_BY_TENSORFLOW)
    return is_number(value) or is_a(value, *kinds) or is_tensor(value)


def simplified(value: Any) -> object:
    """Return simple data as numbers, strings, arrays and lists. A weight is no setting."""
    if type(value) in (set, frozenset):
        return sorted(map(spelled, value))
    if is_a(value, *_SPELLED, *_SPELLED_BY_TENSORFLOW):
        return spelled(value)
    if is_tensor(value) and live_values.is_variable(variable_objects.plain(value)):
        return value if value.shape == () else UNKNOWN
    if is_a(value, np.ndarray) and value.dtype == object:
        return UNKNOWN
    items = items_of(value)
    if items is None or all(map(is_number, items)):
        return value
    items = list(map(simplified, items))
    return UNKNOWN if len(items) > MOST_ITEMS or any(one is UNKNOWN for one in items) else items


def spelled(value: object) -> str:
    """Return a text for a key or a member of a set, which is the same in each process."""
    if is_simple(value):
        return ascii(value)
    return name_of(value) if is_named(value) else str(attribute(value, "_name_"))


def is_named(value: object) -> bool:
    """Say whether a value is a module, a class or a function of any kind."""
    kinds = (ModuleType, type, FunctionType, BuiltinFunctionType, np.ufunc)
    return is_a(value, *kinds) or is_a(value, type(np.sum), type(dict.get), type(dict.__len__))


def name_of(value: Any) -> str:
    return authors.module_of(value) if is_a(value, ModuleType) else str(value.__name__)


def wrapped(value: Any) -> object:
    """Return what a decorator or a proxy stands for, or None."""
    if is_a(value, private.Function):
        return value.python_function
    if is_a(value, functools.partial, MethodType):
        return value.func if is_a(value, functools.partial) else value.__func__
    if type(value).__name__ == "cached_property":
        return attribute(value, "func")
    return attribute(value, "__wrapped__")


def unwrapped(value: object) -> object:
    """Return what is inside all of a library's wrappers."""
    for _ in range(MOST_ITEMS):
        if authors.is_users(value) or wrapped(value) is None:
            break
        value = wrapped(value)
    return value


def unproxied(value: object) -> Any:
    """Return the dict or tuple that a `tf.Module` has put a proxy in the place of."""
    inner = attribute(value, "__wrapped__")
    return inner if is_a(inner, dict, tuple) else value
