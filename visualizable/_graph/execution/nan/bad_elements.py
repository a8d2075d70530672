"""The elements of an array that are NaN or infinite."""

from __future__ import annotations

import cmath
from typing import Tuple

import numpy as np

Index = Tuple[int, ...]


def as_numbers(array: object) -> np.ndarray:
    """Return an array that NumPy can compute with, which it cannot with a bfloat16 or a float8."""
    array = np.asarray(array)
    is_extension = array.dtype.isbuiltin != 1 and "float" in array.dtype.name
    return array.astype(np.float32) if is_extension else array


def is_bad(array: object) -> np.ndarray:
    """Say of each element whether it is NaN or infinite."""
    array = as_numbers(array)
    return ~np.isfinite(array) if array.dtype.kind in "fc" else np.zeros(array.shape, bool)


def has_bad(array: object) -> bool:
    """Say whether there is an array, with an element that is NaN or infinite."""
    array = as_numbers(array)
    if array.dtype.kind not in "fc":
        return False
    # A loss is tested after each step, and for one number NumPy takes many times as long.
    return not (np.isfinite(array).all() if array.ndim else cmath.isfinite(array.item()))


def without_bad(array: np.ndarray) -> np.ndarray:
    """Return an array with zeros for its bad elements."""
    return np.where(is_bad(array), np.zeros_like(array), array)


def is_mask(array: object) -> bool:
    """Say whether an array is an additive mask: one of zeros and -Inf, with some of each."""
    array = as_numbers(array)
    if array.dtype.kind != "f":
        return False
    is_open, is_closed = array == 0, array == -np.inf
    return bool(is_open.any() and is_closed.any() and (is_open | is_closed).all())


def kind_of(element: object) -> str:
    """Return "NaN", "Inf" or "-Inf" for a bad element, and "" for any other."""
    element = as_numbers(element)
    if not is_bad(element):
        return ""
    return "NaN" if np.isnan(element) else "-Inf" if element.real < 0 else "Inf"


def index_at(position: int | np.integer, shape: Index) -> Index:
    """Turn a position in a flattened array into an index."""
    return tuple(map(int, np.unravel_index(position, shape))) if shape else ()


def first(flags: np.ndarray) -> Index:
    """Return the index of the first element that is true."""
    return index_at(np.argmax(flags), np.shape(flags))


def spread(flags: np.ndarray, most: int) -> list[Index]:
    """List the indices of some elements that are true, evenly spaced from the first."""
    positions = np.flatnonzero(flags)
    chosen = np.linspace(0, len(positions) - 1, min(most, len(positions))).round().astype(int)
    return [index_at(position, np.shape(flags)) for position in positions[chosen]]


def by_kind(array: np.ndarray) -> list[np.ndarray]:
    """Flag the NaNs, the other bad elements but for -Inf, and those, since masks are of -Inf."""
    array = as_numbers(array)
    is_nan, is_low = np.isnan(array), array.real == -np.inf
    return [is_nan, is_bad(array) & ~is_nan & ~is_low, is_low & ~is_nan]


def worst(array: np.ndarray) -> Index:
    """Return the index of the first NaN, or else of the first Inf, or else of the first -Inf."""
    return first(next(flags for flags in by_kind(array) if flags.any()))


def broadcast_from(index: Index, shape: Index, whole: Index) -> Index | None:
    """Return the element of an input that is broadcast to one of the output, if shapes allow."""
    skipped = len(whole) - len(shape)
    if skipped < 0 or any(size not in (1, full) for size, full in zip(shape, whole[skipped:])):
        return None
    return tuple(0 if size == 1 else at for size, at in zip(shape, index[skipped:]))


def matching(array: np.ndarray, index: Index, source: np.ndarray, axes: int) -> Index | None:
    """Find an element in the array that it was taken from, by the last `axes` axes around it."""
    outer = array.ndim - axes
    if axes > source.ndim or array.shape[outer:] != source.shape[source.ndim - axes :]:
        return None
    piece, source = as_numbers(array[index[:outer]]), as_numbers(source)
    same = (source == piece) | (np.isnan(source) & np.isnan(piece))
    rows = same.all(axis=tuple(range(source.ndim - axes, source.ndim)))
    return first(rows) + index[outer:] if rows.any() else None
