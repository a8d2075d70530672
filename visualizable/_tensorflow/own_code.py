"""What a loss, a schedule or an initializer of the user's is made of: code, and the data it reads.

Nothing of the user's runs for this, so a value behind a property or a call is not seen.
"""

from __future__ import annotations

import contextlib
import dis
import hashlib
import inspect
from collections import ChainMap
from types import CodeType
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from .._source.cache import nested_code
from .._source.include import Include
from . import graph_variables, private, values

TOO_LARGE = object()  # This stands for data that is not looked through.
_MOST_ITEMS = 32
_DEEPEST = 4
_OUTER_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_CONFIGURED = {"Loss", "LearningRateSchedule", "Regularizer", "Initializer", "Constraint"}
_PLAIN = (int, float, np.number, np.ndarray, str, type(None), tf.Tensor)
_OWN_FILES = Include(own_code=True)


class OwnCode:
    """Some functions, with the helpers of the user's that they call.

    Args:
        instance: The object whose methods they are, if any.

    Attributes:
        digest: This stays if locals or helpers are renamed, or a docstring is edited.
        data: The globals, closure variables and attributes that they read, by name.
    """

    def __init__(self, functions: Sequence[Any], instance: Any = None) -> None:
        self.data: dict[str, Any] = {}
        self._functions = list(functions)
        self._of_instance = _attributes(instance)
        words = [word for function in self._functions for word in self._words(function)]
        self.digest = hashlib.sha256(ascii(words).encode()).hexdigest()[:12]

    def _words(self, function: Any) -> Iterator[object]:
        """Yield a function's instructions, and add its helpers to the functions to come."""
        around = ChainMap(dict(_closure(function)), function.__globals__)
        for code in (function.__code__, *nested_code(function.__code__)):
            holder: Mapping[str, Any] = {}  # These are the attributes of what was read last.
            for instruction in dis.get_instructions(code):
                kind, name, word = instruction.opname, instruction.argval, instruction.arg
                if instruction.opcode in dis.hasconst:
                    yield _constant(code.co_consts[word or 0])
                elif kind in _OUTER_LOADS and name in around:
                    yield self._read(name, around[name], code)
                    holder = _attributes(around[name])
                elif instruction.opcode in dis.hasname:
                    yield kind, self._read(name, holder[name], code) if name in holder else name
                    holder = _attributes(holder.get(name))
                else:
                    yield kind, word
                    is_self = name == "self" or (type(name) is tuple and name[-1:] == ("self",))
                    holder = self._of_instance if is_self else {}
        if function is not self._functions[0]:
            for name, parameter in inspect.signature(function).parameters.items():
                self._read(name, parameter.default, function.__code__)

    def _read(self, name: str, value: Any, code: CodeType) -> object:
        """Note something that the code reads, and return what stands for it in the digest."""
        function = value.python_function if isinstance(value, private.Function) else value
        if inspect.isfunction(function) and function.__code__.co_filename in _OWN_FILES:
            self._functions += [function] * (function not in self._functions)
            return self._functions.index(function)
        if isinstance(value, dict) and any(key in value for key in _keys(code)):
            for key in filter(value.__contains__, _keys(code)):  # The rest may be a run's name.
                self._read(name, value[key], code)
        elif _is_data(value):
            is_large = isinstance(value, (list, tuple, dict)) and len(value) > _MOST_ITEMS
            is_numbers = is_large and all(isinstance(item, (int, float)) for item in value)
            key = name.lstrip("_")
            kept = TOO_LARGE if is_large and (isinstance(value, dict) or not is_numbers) else value
            while self.data.setdefault(key, kept) is not kept:
                key += "_"
        return name


def _closure(function: Any) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It is not filled yet.
            yield name, cell.cell_contents


def _attributes(holder: Any) -> Mapping[str, Any]:
    """Return what a module, an object or a class holds, as `args` and `config` hold a rate."""
    classes = (holder if isinstance(holder, type) else type(holder)).__mro__
    own: Any = {}
    with contextlib.suppress(AttributeError):
        own = object.__getattribute__(holder, "__dict__")
    fields = zip(getattr(type(holder), "_fields", ()), holder) if isinstance(holder, tuple) else ()
    return ChainMap(dict(fields), own, *(dict(vars(base)) for base in classes))


def _constant(value: Any) -> object:
    if isinstance(value, frozenset):  # Its order changes from process to process.
        return sorted(map(ascii, value))
    return "code" if isinstance(value, CodeType) else ascii(value)


def _keys(code: CodeType) -> list[str]:
    return [value for value in code.co_consts if isinstance(value, str)]


def _is_data(value: Any, depth: int = 0) -> bool:
    """Tell a setting from a weight, a module or any other object."""
    if isinstance(value, (list, tuple, dict)):
        items = list(value.values() if isinstance(value, dict) else value)[:_MOST_ITEMS]
        return depth < _DEEPEST and all(_is_data(item, depth + 1) for item in items)
    if values.is_variable(graph_variables.plain(value)):
        return bool(value.shape == ())
    return isinstance(value, _PLAIN) or any(
        base.__name__ in _CONFIGURED for base in type(value).__mro__
    )
