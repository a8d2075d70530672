"""Ways to pair the things of two sides: by a key that they share, or by their order."""

from __future__ import annotations

import os
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Callable, Hashable, Iterable, Iterator, Mapping, TypeVar

from visualizable._base.walks import grouped

T = TypeVar("T")
_Key = Callable[[T], Hashable]


def shared_groups(
    olds: Iterable[T], news: Iterable[T], key: _Key[T]
) -> list[tuple[list[T], list[T]]]:
    """List each side's things for each key that both sides have. None is no key."""
    earlier, later = (grouped([(key(thing), thing) for thing in side]) for side in (olds, news))
    return [(earlier[name], later[name]) for name in earlier if name is not None and name in later]


def sole_pairs(olds: Iterable[T], news: Iterable[T], key: _Key[T]) -> list[tuple[T, T]]:
    """Pair the things that are alone with their key on both sides."""
    groups = shared_groups(olds, news, key)
    return [(old[0], new[0]) for old, new in groups if len(old) == len(new) == 1]


def aligned(olds: list[T], news: list[T], key: _Key[T]) -> Iterator[tuple[T | None, T | None]]:
    """Pair the things that stand in each other's place, with None where one side lacks."""
    matcher = SequenceMatcher(None, list(map(key, olds)), list(map(key, news)))
    for _, start, end, first, last in matcher.get_opcodes():
        yield from zip_longest(olds[start:end], news[first:last])


def paired_files(before: Mapping[str, str], after: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pair the files that have the same path, or else a name that no other unpaired file has."""
    unpaired = sorted(before.keys() - after.keys()), sorted(after.keys() - before.keys())
    moved = sole_pairs(*unpaired, key=os.path.basename)
    return [(file, file) for file in before if file in after] + moved
