"""This module turns nested tensors into lists and dictionaries with `float32[1,32]` leaves."""

from __future__ import annotations

from typing import Any, Dict, Iterator, List, Mapping, Sequence, Union

import numpy as np
import tensorflow.compat.v1 as tf

from . import values

# This is the type of what `describe` returns.
Structure = Union[str, List["Structure"], Dict[str, "Structure"], None]
HOLE = "?"  # This stands for a value that could not be read.
_DEEPEST = 6
_WIDEST = 200


def spell(dtype: str, shape: Sequence[int | None] | None) -> str:
    sizes = ["..."] if shape is None else ["?" if size is None else str(size) for size in shape]
    return f"{dtype}[{','.join(sizes)}]"


def describe(value: Any, depth: int = 0) -> Any:
    """Describe the tensors in `value`, or return None. This runs no user code and makes no op."""
    kind = type(value)
    if value is HOLE:
        return HOLE
    if issubclass(kind, np.ndarray):
        return spell(value.dtype.name, value.shape)
    if issubclass(kind, (tf.Tensor, tf.TensorSpec)) or values.is_variable(value):
        shape = value.shape
        return spell(value.dtype.base_dtype.name, None if shape.ndims is None else shape.as_list())
    if depth == _DEEPEST:
        return None
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        value, kind = dict(zip(kind._fields, value)), dict
    if issubclass(kind, dict) and dict.__len__(value) <= _WIDEST:
        keyed = {
            str(key): describe(inner, depth + 1)
            for key, inner in dict.items(value)
            if type(key) in (str, int)
        }
        return {key: inner for key, inner in keyed.items() if inner is not None} or None
    base: Any = list if issubclass(kind, list) else tuple
    if issubclass(kind, base) and base.__len__(value) <= _WIDEST:
        items = [describe(inner, depth + 1) for inner in base.__iter__(value)]
        return [inner for inner in items if inner is not None] or None
    return None


def describe_arguments(arguments: Mapping[str, Any]) -> Any:
    """Describe the only argument that holds tensors, or several such arguments by name."""
    described = describe(dict(arguments))
    return next(iter(described.values())) if described and len(described) == 1 else described


def leaves(structure: Any) -> Iterator[str]:
    if isinstance(structure, str):
        yield structure
    elif structure is not None:
        for inner in structure.values() if isinstance(structure, dict) else structure:
            yield from leaves(inner)
