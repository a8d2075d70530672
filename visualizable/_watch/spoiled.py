"""This module tells which arrays hold a NaN or an Inf that they did not hold before."""

from __future__ import annotations

from typing import Any, Hashable, Iterator, NamedTuple, Sequence

import numpy as np

from .._execution import bad_elements
from .._tensorflow import step_state
from .._tensorflow.step_state import Values


class Spoiled(NamedTuple):
    """Says which array went bad, and where."""

    key: Hashable
    kind: str  # This is "NaN" or "Inf".
    element: tuple[int, ...]


def bad_kind(array: Any) -> str | None:
    """Return "NaN" or "Inf" if an array holds one, and None if it holds neither."""
    is_float = array.dtype.kind in "fc" or "float" in array.dtype.name
    if not is_float or np.isfinite(array).all():
        return None
    return "NaN" if np.isnan(array).any() else "Inf"


def bad_results(names: Sequence[str], results: Sequence[Any]) -> Iterator[Spoiled]:
    """Yield the results of a step that hold a NaN or an Inf."""
    for name, value in zip(names, results):
        kind = None if step_state.is_resource(value) else bad_kind(step_state.as_array(value))
        if kind is not None:
            yield Spoiled(name, kind, ())


def first_spoiled(before: Values, after: Values) -> Spoiled | None:
    """Return the first variable with a new bad element. One that starts at Inf is no fault."""
    for key, array in after.items():
        array = np.asarray(array)
        if key not in before or bad_kind(array) is None:
            continue
        earlier = np.asarray(before[key])
        is_bad = ~np.isfinite(array)
        if earlier.shape == array.shape:
            is_bad &= np.isfinite(earlier) | (np.isnan(array) & ~np.isnan(earlier))
        if is_bad.any():
            element = bad_elements.first(is_bad)
            return Spoiled(key, "NaN" if np.isnan(array[element]) else "Inf", element)
    return None


def differing(before: Values, after: Values) -> Iterator[Hashable]:
    """Yield the keys of the variables of numbers that have changed, by as little as one bit."""
    for key in before.keys() & after.keys():
        old, new = np.asarray(before[key]), np.asarray(after[key])
        if not old.dtype.hasobject and old.tobytes() != new.tobytes():
            yield key
