"""Ways to pair the things of two sides: by a key that they share, or by their order."""

from __future__ import annotations

from collections import defaultdict
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Callable, Hashable, Iterable, Iterator, Sequence, TypeVar

T = TypeVar("T")


def grouped(
    olds: Iterable[T], news: Iterable[T], key: Callable[[T], Hashable]
) -> list[tuple[list[T], list[T]]]:
    """List each side's things for each key that both sides have. None is no key."""
    groups: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for number, side in enumerate((olds, news)):
        for thing in side:
            groups[key(thing)][number].append(thing)
    groups.pop(None, None)
    return list(filter(all, groups.values()))


def sole_pairs(
    olds: Iterable[T], news: Iterable[T], key: Callable[[T], Hashable]
) -> list[tuple[T, T]]:
    """Pair the things that are alone with their key on both sides."""
    return [(old[0], new[0]) for old, new in grouped(olds, news, key) if len(old) == len(new) == 1]


def aligned(olds: Sequence[str], news: Sequence[str]) -> Iterator[tuple[int | None, int | None]]:
    """Yield the positions of texts that stand in each other's place, with None where one lacks."""
    for _, start, end, first, last in SequenceMatcher(None, olds, news).get_opcodes():
        yield from zip_longest(range(start, end), range(first, last))
