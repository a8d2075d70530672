"""Previews of arrays in little space: their statistics, and a little of a few planes."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Dict, Mapping, NamedTuple, Sequence

import numpy as np

from visualizable._graph.analysis.dataflow.program import Port
from visualizable._graph.execution.nan import bad_elements
from visualizable._graph.execution.nan.bad_elements import Index
from visualizable._tensorflow.protos import attributes, structures

from .planes import Planes, heat_map, real, spell

Preview = Dict[str, Any]  # It is as the page reads it.
_CHUNK = 2**20  # Statistics take this many elements at a time, and so need little memory.
_WINDOW = (5, 3)  # Of a further plane, and around a spot, these many rows and columns are kept.
_MOST_SPOTS = 3  # A tensor keeps no more than this.


class Budget(NamedTuple):
    """A budget says how much of each array a preview may show."""

    rows: int
    columns: int
    heat: int  # The planes share the cells of one heat map with this many along each side.
    planes: int  # Those that hold a spot come on top of these.


def budget_for(tensors: int) -> Budget:
    """Return a budget that keeps a page with this many tensors small."""
    if tensors <= 500:
        return Budget(8, 8, 64, 4)
    return Budget(4, 6, 32, 1) if tensors <= 2500 else Budget(2, 4, 12, 1)


def preview(
    array: np.ndarray, dtype: str, budget: Budget, spots: Sequence[Spot], has_channels_last: bool
) -> Preview:
    """Return the preview of an array, as the page reads it."""
    planes, origin = Planes(array, has_channels_last), (0,) * array.ndim
    found = {
        "shape": structures.spell(dtype, array.shape),
        "size": array.size,
        "slice": planes.name(origin),
        "numbers": _texts(_corner(array, planes.at(origin), budget)),
        "statistics": {},
    }
    # Text has no further planes, so `source=False` finds all of it under "numbers".
    if array.size and dtype != "string" and array.dtype.names is None:
        found["statistics"] = _statistics(array)
        if array.size > 1:
            _add_planes(found, planes, budget, spots)
            kind = spots and bad_elements.kind_of(array[spots[0].own_index])
            if kind:
                found["bad"] = {"index": spell(spots[0].own_index), "kind": kind}
    return found


def largest(shown: Preview) -> float:
    """Return the largest magnitude in a preview's array, which is infinite if any is not finite."""
    figures = shown["statistics"]
    if "NaN" in figures or "Inf" in figures:
        return np.inf
    return max(abs(float(figures.get(name, 0))) for name in ("min", "max"))


def _corner(array: np.ndarray, plane: np.ndarray, budget: Budget) -> np.ndarray:
    """Return a small array whole, and else the first rows and columns of its first plane."""
    most = budget.rows * budget.columns
    if 0 < array.size <= most:
        return array.reshape(-1, array.shape[-1] if array.ndim else 1)
    if 1 in plane.shape:
        return plane[:most, :most]
    return plane[: budget.rows, : budget.columns]


def _texts(matrix: np.ndarray) -> list[list[str]]:
    return [[attributes.text(value) for value in row] for row in matrix]


def _add_planes(found: Preview, planes: Planes, budget: Budget, spots: Sequence[Spot]) -> None:
    """Give a preview its further planes and its spots, and one heat map for each plane."""
    first = planes.first(budget.planes)
    indices = [*first, *(spot.own_index for spot in spots)]
    further = [_window(planes, index, budget) for index in indices[1:]]
    for window, (own, bad) in zip(further[len(first) - 1 :], spots):
        window["spot"] = {"index": spell(own), "for": spell(bad), "cell": list(planes.cell(own))}
    undrawn = set(map(planes.name, indices))
    side, may_be_bad = int(budget.heat / math.sqrt(len(undrawn))), largest(found) == np.inf
    for shown, index in zip([found, *further], indices):
        if shown["slice"] in undrawn:
            undrawn.remove(shown["slice"])
            shown["heat"] = heat_map(planes.at(index), side, may_be_bad)
    if further:
        found["planes"] = further


def _window(planes: Planes, index: bad_elements.Index, budget: Budget) -> Preview:
    """Return the numbers around an element, with the row and column at which they start."""
    plane, sizes = planes.at(index), (min(_WINDOW[0], budget.rows + 1), _WINDOW[1])
    top, left = (
        max(0, min(at - size // 2, length - size))
        for at, size, length in zip(planes.cell(index), sizes, plane.shape)
    )
    numbers = _texts(plane[top : top + sizes[0], left : left + sizes[1]])
    return {"slice": planes.name(index), "start": [top, left], "numbers": numbers}


def _statistics(array: np.ndarray) -> dict[str, str]:
    flat, counts = array.reshape(-1), {"zeros": 0, "NaN": 0, "Inf": 0}
    parts = []
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, _CHUNK):
            chunk = real(flat[start : start + _CHUNK])
            is_finite = np.isfinite(chunk)
            finite = chunk if is_finite.all() else chunk[is_finite]
            nans = int(np.isnan(chunk).sum()) if finite.size < chunk.size else 0
            counts["zeros"] += chunk.size - int(np.count_nonzero(chunk))
            counts["NaN"] += nans
            counts["Inf"] += chunk.size - finite.size - nans
            if finite.size:
                moments = finite.mean(dtype=np.float64), finite.var(dtype=np.float64)
                parts.append((finite.size, finite.min(), finite.max(), *moments))
        figures = _combined(np.array(parts, np.float64)) if parts else {}
    found = {name: f"{value:.6g}" for name, value in figures.items()}
    found.update({name: f"{count:,}" for name, count in counts.items() if count})
    return found


def _combined(chunks: np.ndarray) -> dict[str, float]:
    """Return the statistics of a whole array from those of its chunks."""
    sizes, least, greatest, means, variances = chunks.T
    shares = sizes / sizes.sum()
    mean = (shares * means).sum()
    deviation = np.sqrt((shares * (variances + (means - mean) ** 2)).sum())
    return {"min": least.min(), "max": greatest.max(), "mean": mean, "std": deviation}


class Spot(NamedTuple):
    """An element that is kept because one at the same place, maybe itself, is bad."""

    own_index: Index
    bad_index: Index  # It differs from `own_index` only where this tensor is broadcast.


def spots_of(arrays: Mapping[Port, np.ndarray]) -> dict[Port, list[Spot]]:
    """List the spots of each tensor, with its own worst element first.

    The others let a tensor be shown beside a bad one that is computed from it. They are the worst
    element of each op that reads it, and that of the first bad tensor of its shape.
    """
    worst = {port: _worst(arrays[port]) for port in sorted(arrays, key=lambda at: at[0].position)}
    bad = {port: index for port, index in worst.items() if index is not None}
    spots: dict[Port, list[Spot]] = defaultdict(list)
    first_of_shape: dict[Index, Spot] = {}
    for port, index in bad.items():
        spots[port].append(Spot(index, index))
        first_of_shape.setdefault(arrays[port].shape, Spot(index, index))
    for (op, output), index in bad.items():
        for source in filter(arrays.__contains__, op.sources(output)):
            own = bad_elements.broadcast_from(index, arrays[source].shape, arrays[op, output].shape)
            if own is not None:
                spots[source].append(Spot(own, index))
    for port, array in arrays.items():
        if array.shape in first_of_shape:
            spots[port].append(first_of_shape[array.shape])
    return {port: list(dict.fromkeys(spots[port]))[:_MOST_SPOTS] for port in arrays}


def _worst(array: np.ndarray) -> Index | None:
    numbers = bad_elements.as_numbers(array)
    with np.errstate(all="ignore"):
        # A sum takes no memory, and is finite for nearly every array that is.
        if numbers.dtype.kind not in "fc" or np.isfinite(numbers.sum()):
            return None
    return bad_elements.worst(numbers) if bad_elements.has_bad(numbers) else None
