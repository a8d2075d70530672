"""The elements that previews keep so that a NaN or an Inf can be looked at."""

from __future__ import annotations

from collections import defaultdict
from typing import Mapping, NamedTuple

import numpy as np

from visualizable._graph.analysis.dataflow.program import Port
from visualizable._graph.execution.nan import bad_elements
from visualizable._graph.execution.nan.bad_elements import Index

_MOST_SPOTS = 3  # A tensor keeps no more than this.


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
