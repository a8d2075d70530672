"""Ranges of a long run of siblings, cut where the fewest tensors cross."""

from __future__ import annotations

from itertools import accumulate
from typing import Iterator

from .siblings import Siblings

_SHORTEST, _LONGEST = 8, 50  # These bound the number of children in a range.


def cut_into_ranges(siblings: Siblings) -> Iterator[list[str]]:
    """Yield runs of children in the order in which they compute, so that none form a cycle."""
    units, steps = siblings.units(), siblings.steps()
    places = {child: place for place, unit in enumerate(units) for child in unit}
    changes = [0] * (len(units) + 1)
    is_fork = [False] * len(units)
    for child, reading in steps.items():
        later = {places[reader] for reader in reading} - {places[child]}
        changes[places[child]] += 1
        changes[max(later, default=places[child])] -= 1
        is_fork[places[child]] |= len(later) > 1
    crossing = list(accumulate(changes))  # So many results are still needed after each unit.
    sizes = [0, *accumulate(map(len, units))]
    starts_layer = [any(child in siblings.norms for child in unit) for unit in units]

    def cost(last: int) -> tuple[int, int, int]:
        """Rank a cut after a unit. A block ends where its result forks, and else late is best."""
        if last == len(units) - 1:
            return 1, 1, 0
        if is_fork[last]:
            return max(crossing[last], 1), 0, last
        return max(crossing[last], 1), 2 if starts_layer[last + 1] else 3, -last

    first = 0
    while first < len(units):
        within = range(first, min(first + _LONGEST, len(units)))
        fitting = [last for last in within if sizes[last + 1] - sizes[first] <= _LONGEST]
        ends = [last for last in fitting if sizes[last + 1] - sizes[first] >= _SHORTEST]
        last = min(ends, key=cost) if ends else max(fitting, default=first)
        yield [child for unit in units[first : last + 1] for child in unit]
        first = last + 1
