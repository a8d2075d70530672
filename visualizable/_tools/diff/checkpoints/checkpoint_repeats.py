"""Keys that differ only in the number of one part, as a model's blocks do, said once."""

from __future__ import annotations

from collections import Counter
from typing import Iterable, Iterator, NamedTuple, Tuple

from visualizable._base.text import capped
from visualizable._base.walks import grouped
from visualizable._tools.diff.report.repeated_names import in_blocks

from .checkpoint_renames import in_natural_order, without_numbers

_Pattern = Tuple[int, Tuple[str, ...]]  # This is a key's parts, of which one has lost its numbers.
_MOST_SPELLED = 4


class Repeat(NamedTuple):
    """One or more keys, said once."""

    labels: list[str]
    name: str  # such as `model/{h0…h11}/w`
    extent: str  # such as ", in all 12 blocks"


class Repeats:
    """Folds some of the keys of one side, given all of that side's."""

    def __init__(self, labels: Iterable[str]) -> None:
        in_order = sorted(labels, key=in_natural_order)
        self._siblings = grouped((one, label) for label in in_order for one in _patterns(label))

    def fold(self, labels: list[str]) -> Iterator[Repeat]:
        """Put each key in the largest group that it can be in."""
        sizes = Counter(pattern for label in labels for pattern in _patterns(label))
        groups = grouped((max(_patterns(label), key=sizes.__getitem__), label) for label in labels)
        for pattern, group in groups.items():
            yield self._repeat(pattern, sorted(group, key=in_natural_order))

    def _repeat(self, pattern: _Pattern, group: list[str]) -> Repeat:
        if len(group) == 1:
            return Repeat(group, group[0], "")
        (position, parts), siblings = pattern, self._siblings[pattern]
        varying = [label.split("/")[position] for label in group]
        start = siblings.index(group[0])
        if len(group) > 2 and siblings[start : start + len(group)] == group:
            listed = f"{varying[0]}…{varying[-1]}"
        else:
            listed = ",".join(capped(varying, _MOST_SPELLED, "…"))
        name = "/".join([*parts[:position], f"{{{listed}}}", *parts[position + 1 :]])
        if position == len(parts) - 1:
            return Repeat(group, name, f" ({len(group):,} keys)" if len(group) > 2 else "")
        return Repeat(group, name, in_blocks(len(group), len(siblings)))


def _patterns(label: str) -> Iterator[_Pattern]:
    parts = label.split("/")
    for position, part in enumerate(parts):
        yield position, (*parts[:position], without_numbers(part), *parts[position + 1 :])
