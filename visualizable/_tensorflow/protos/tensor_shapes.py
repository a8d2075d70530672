"""Shapes as plain tuples, with None for a size or a rank that is unknown."""

from __future__ import annotations

import functools
import operator
from typing import Iterable, Optional, Tuple

from visualizable._tensorflow.types import TensorShape, TensorShapeProto

Sizes = Optional[Tuple[Optional[int], ...]]


def sizes(shape: TensorShapeProto) -> Sizes:
    """Return the sizes in a proto."""
    stated = (dimension.size if dimension.size >= 0 else None for dimension in shape.dim)
    return None if shape.unknown_rank else tuple(stated)


def state(shape: TensorShapeProto, known: Iterable[int | None] | None) -> None:
    """Make an empty proto hold these sizes."""
    shape.SetInParent()
    shape.unknown_rank = known is None
    for size in known or ():
        shape.dim.add(size=-1 if size is None else size)


def live_sizes(shape: TensorShape) -> Sizes:
    """Return the sizes in a tensor's or variable's shape."""
    return None if shape.rank is None else tuple(shape.as_list())


def are_compatible(first: Sizes, second: Sizes) -> bool:
    """Say whether one tensor could have both shapes."""
    if first is None or second is None:
        return True
    pairs = zip(first, second)
    return len(first) == len(second) and all(None in pair or pair[0] == pair[1] for pair in pairs)


def merged(first: Sizes, second: Sizes) -> Sizes:
    """Return all that two compatible shapes say of one tensor."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(other if size is None else size for size, other in zip(first, second))


def common(first: Sizes, second: Sizes) -> Sizes:
    """Return what is known of a tensor that has either of two shapes."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(size if size == other else None for size, other in zip(first, second))


def element_count(sizes: Iterable[int | None]) -> int:
    """Multiply the sizes of a shape, taking an unknown one as 1."""
    return functools.reduce(operator.mul, (size for size in sizes if size is not None), 1)
