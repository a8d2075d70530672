"""Rules that suggest which key of one side became which of the other. They only suggest."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from typing import Callable, Hashable, Iterator, NamedTuple, Sequence

from visualizable._naming.core.spelling import stem

from .checkpoint_entries import KeyEntry, Keys

_NUMBER = re.compile(r"[_-]?\d+")
_NEAR = 0.75  # Names are near if this share of their text is alike.
_MOST_NAMES = 50  # No more numbered names than this are counted.
_MOST_PAIRS = 2500  # No more pairs than this are tried among the keys of one shape.


class Rename(NamedTuple):
    """A likely rename. Those that one edit explains have the same `rule`."""

    before: KeyEntry
    after: KeyEntry
    rule: tuple[str, str] | None  # It holds the old and the new text, or is None for renumbering.


def without_numbers(text: str) -> str:
    """Return what `dense`, `dense_1` and `dense2` share."""
    return _NUMBER.sub("", text)


def in_natural_order(text: str) -> list[list[object]]:
    """Return a key for sorting, by which `h2` comes before `h10`."""
    parts = (re.split(r"(\d+)", part) for part in text.split("/"))
    return [[int(run) if at % 2 else run for at, run in enumerate(runs)] for runs in parts]


def likely_renames(removed: Sequence[KeyEntry], added: Sequence[KeyEntry]) -> list[Rename]:
    """Pair keys of one dtype and shape whose names are near. What is in doubt stays unpaired."""
    found: list[Rename] = []
    for rule in (_renumbered, _moved, _respelled):
        found += rule(removed, added)
        old, new = {pair.before.key for pair in found}, {pair.after.key for pair in found}
        removed = [entry for entry in removed if entry.key not in old]
        added = [entry for entry in added if entry.key not in new]
    return found


def shifted_numbers(sides: Sequence[Keys], differing: Sequence[KeyEntry]) -> Iterator[str]:
    """Warn where TensorFlow has numbered more of one name on one side, as `dense_3`."""
    names = dict.fromkeys(name for entry in differing for name in _numbered(entry.label))
    for name in list(names)[:_MOST_NAMES]:
        counts = [len(_numbered_as(name, side)) for side in sides]
        if min(counts) and counts[0] != counts[1]:
            yield (
                f"{name}, {name}_1 and so on look numbered as they were made: {counts[0]:,} in "
                f"{sides[0].noun}, {counts[1]:,} in {sides[1].noun}. One more or fewer shifts all "
                "after it, so the edit may be earlier, and a key that fits may be another's."
            )
            return


def _numbered(label: str) -> list[str]:
    """Return the path up to the first part that has such a number, without that number."""
    parts = label.split("/")
    paths = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
    return [stem(path) for path in paths if stem(path) != path][:1]


def _numbered_as(name: str, side: Keys) -> set[str]:
    """Return the paths of a name and its numbers. Without the plain one, the user numbered them."""
    labels = (entry.label for entry in side.entries.values() if entry.label.startswith(name))
    paths = (name + label[len(name) :].partition("/")[0] for label in labels)
    found = {path for path in paths if stem(path) == name}
    return found if name in found else set()


def _groups(
    removed: Sequence[KeyEntry], added: Sequence[KeyEntry], trait: Callable[[str], Hashable]
) -> list[tuple[list[KeyEntry], list[KeyEntry]]]:
    """Group both sides by type and by a trait of the name, and keep the groups that both have."""
    groups: dict[Hashable, tuple[list[KeyEntry], list[KeyEntry]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((removed, added)):
        for entry in sorted(entries, key=lambda entry: in_natural_order(entry.label)):
            groups[entry.type, trait(entry.label)][side].append(entry)
    return [(old, new) for old, new in groups.values() if old and new]


def _renumbered(removed: Sequence[KeyEntry], added: Sequence[KeyEntry]) -> Iterator[Rename]:
    for old, new in _groups(removed, added, without_numbers):
        if len(old) == len(new):
            yield from (Rename(before, after, None) for before, after in zip(old, new))


def _moved(removed: Sequence[KeyEntry], added: Sequence[KeyEntry]) -> Iterator[Rename]:
    """Pair keys by the longest ending that only they share, as when a scope is renamed."""
    deepest = max((entry.label.count("/") for entry in (*removed, *added)), default=0)
    taken: set[tuple[int, str]] = set()
    for length in range(deepest + 1, 0, -1):
        old = [entry for entry in removed if (0, entry.key) not in taken]
        new = [entry for entry in added if (1, entry.key) not in taken]
        for befores, afters in _groups(old, new, _ending(length)):
            if len(befores) == len(afters) == 1:
                taken |= {(0, befores[0].key), (1, afters[0].key)}
                yield _rename(befores[0], afters[0])


def _ending(length: int) -> Callable[[str], Hashable]:
    return lambda label: tuple(label.split("/")[-length:])


def _respelled(removed: Sequence[KeyEntry], added: Sequence[KeyEntry]) -> Iterator[Rename]:
    """Pair keys that are each other's only match: in one scope, or else by their spelling."""
    taken: set[str] = set()
    for old, new in _groups(removed, added, lambda label: label.rpartition("/")[0]):
        if len(old) == len(new) == 1 and "/" in old[0].label:
            taken |= {old[0].key, new[0].key}
            yield _rename(old[0], new[0])
    rest = ([entry for entry in side if entry.key not in taken] for side in (removed, added))
    for old, new in _groups(next(rest), next(rest), lambda label: None):
        pairs = ((a, b) for a in old for b in new if len(old) * len(new) <= _MOST_PAIRS)
        near = [(a, b) for a, b in pairs if _is_near(a.label, b.label)]
        counts = Counter(entry.key for pair in near for entry in pair)
        yield from (_rename(a, b) for a, b in near if counts[a.key] == counts[b.key] == 1)


def _is_near(first: str, second: str) -> bool:
    return SequenceMatcher(None, first, second).ratio() >= _NEAR


def _rename(before: KeyEntry, after: KeyEntry) -> Rename:
    """Describe a rename by the parts that are left when the common start and end are taken off."""
    old, new, end = before.label.split("/"), after.label.split("/"), ""
    while old and new and old[-1] == new[-1]:
        old, new, end = old[:-1], new[:-1], "/"
    while old and new and old[0] == new[0]:
        old, new = old[1:], new[1:]
    first, second = ("/".join(parts) + end if parts else "" for parts in (old, new))
    return Rename(before, after, (first, second))
