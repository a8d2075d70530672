"""The structure of the tensors in a live value, read without running any code of the user's."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._source.run_strings import RunString
from visualizable._tensorflow.protos.structures import HOLE, UNREAD, Structure, spell
from visualizable._tensorflow.protos.tensor_shapes import live_sizes

from . import live_values

_TENSORS = (tf.Tensor, tf.TensorSpec)  # On 1.15 each `tf.X` is a call in Python.
_DEEPEST = 6
_WIDEST = 200
_MOST_ITEMS = 2000  # One description looks at no more items than this, in all its containers.
_PLAIN = frozenset({int, float, bool, str, bytes, type(None)})


def describe(value: object) -> Any:
    """Describe the tensors in `value`, or return None. This runs no user code and makes no op."""
    described = _Walk().describe(value, 0)
    return None if described is UNREAD else described


class _Walk:
    """Looks through one value, and stops when it has seen enough items."""

    def __init__(self) -> None:
        self._items_left = _MOST_ITEMS

    def describe(self, value: Any, depth: int) -> Structure:
        kind = type(value)
        if value is HOLE:
            return str(value)
        if type(kind) is type and kind in _PLAIN:
            return None
        if issubclass(kind, np.ndarray):
            return spell(value.dtype.name, value.shape)
        if live_values.is_variable(value) or live_values.is_summary(value):
            return None  # A weight or a summary is no input or output of a layer.
        if issubclass(kind, _TENSORS):
            return spell(value.dtype.base_dtype.name, live_sizes(value.shape))
        base: Any = dict if issubclass(kind, dict) else list if issubclass(kind, list) else tuple
        size = base.__len__(value) if issubclass(kind, base) else 0
        if not size:
            return None
        if depth == _DEEPEST or size > min(_WIDEST, self._items_left):
            return UNREAD
        # All the items are paid for at once, so a large one cannot hide a tensor beside it.
        self._items_left -= size
        if base is dict:
            return self._describe_items(dict.items(value), depth + 1, RunString)
        if base is tuple and hasattr(kind, "_fields"):
            return self._describe_items(zip(kind._fields, tuple.__iter__(value)), depth + 1, str)
        described = (self.describe(inner, depth + 1) for inner in base.__iter__(value))
        parts: list[Structure] = [part for part in described if part is not None]
        return UNREAD if parts and all(part is UNREAD for part in parts) else parts or None

    def _describe_items(
        self, items: Iterable[tuple[object, object]], depth: int, mark: type[str]
    ) -> Structure:
        parts: dict[str, Structure] = {}
        for key, inner in items:
            part = self.describe(inner, depth)
            if part is not None and type(key) in (str, int, RunString):
                parts[mark(key)] = part
            elif part is not None:  # Spelling any other key could run the user's code.
                parts[UNREAD] = UNREAD
        return UNREAD if parts and all(part is UNREAD for part in parts.values()) else parts or None


def describe_arguments(arguments: Mapping[str, object]) -> Structure:
    """Describe the only argument that holds tensors, or several such arguments by name."""
    described: Structure = describe(dict(arguments))
    if not isinstance(described, dict):
        return None
    if len(described) == 1:
        return next(iter(described.values()))
    # The keys are given back as they came, since a parameter's name is no `RunString`.
    return {name: described[name] for name in arguments if name in described}
