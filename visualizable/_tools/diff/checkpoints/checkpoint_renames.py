"""Rules that suggest which key of one side became which of the other. They only suggest."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from itertools import product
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


_Group = Sequence[KeyEntry]
_Trait = Callable[[str], Hashable]
_Pairing = Callable[[_Group, _Group], Sequence[Rename]]


def without_numbers(text: str) -> str:
    """Return what `dense`, `dense_1` and `dense2` share."""
    return _NUMBER.sub("", text)


def in_natural_order(text: str) -> list[list[object]]:
    """Return a key for sorting, by which `h2` comes before `h10`."""
    parts = (re.split(r"(\d+)", part) for part in text.split("/"))
    return [[int(run) if at % 2 else run for at, run in enumerate(runs)] for runs in parts]


def likely_renames(removed: Sequence[KeyEntry], added: Sequence[KeyEntry]) -> list[Rename]:
    """Pair keys of one dtype and shape whose names are near. What is in doubt stays unpaired."""
    deepest = max((entry.label.count("/") for entry in (*removed, *added)), default=0)
    # Each rule groups the keys that are left by a trait of their names, and pairs within a group.
    rules: list[tuple[_Trait, _Pairing]] = [
        (without_numbers, _renumbered),
        # When a scope is renamed, a key keeps its ending. The longest is tried first.
        *((_ending(length), _alone) for length in range(deepest + 1, 0, -1)),
        (lambda label: label.rpartition("/")[0], _alone_in_scope),
        (lambda label: None, _respelled),
    ]
    found: list[Rename] = []
    for trait, pairing in rules:
        found += (pair for group in _groups(removed, added, trait) for pair in pairing(*group))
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


def _groups(removed: _Group, added: _Group, trait: _Trait) -> list[tuple[_Group, _Group]]:
    """Group both sides by type and by a trait of the name, and keep the groups that both have."""
    groups: dict[Hashable, tuple[list[KeyEntry], list[KeyEntry]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((removed, added)):
        for entry in sorted(entries, key=lambda entry: in_natural_order(entry.label)):
            groups[entry.type, trait(entry.label)][side].append(entry)
    return [(old, new) for old, new in groups.values() if old and new]


def _ending(length: int) -> _Trait:
    return lambda label: tuple(label.split("/")[-length:])


def _renumbered(old: _Group, new: _Group) -> list[Rename]:
    return [Rename(before, after, None) for before, after in zip(old, new) if len(old) == len(new)]


def _alone(old: _Group, new: _Group) -> list[Rename]:
    return [_rename(old[0], new[0])] if len(old) == len(new) == 1 else []


def _alone_in_scope(old: _Group, new: _Group) -> list[Rename]:
    return _alone(old, new) if "/" in old[0].label else []


def _respelled(old: _Group, new: _Group) -> list[Rename]:
    """Pair keys that are each other's only match by their spelling."""
    pairs = product(old, new) if len(old) * len(new) <= _MOST_PAIRS else ()
    near = [(a, b) for a, b in pairs if SequenceMatcher(None, a.label, b.label).ratio() >= _NEAR]
    counts = Counter(entry.key for pair in near for entry in pair)
    return [_rename(a, b) for a, b in near if counts[a.key] == counts[b.key] == 1]


def _rename(before: KeyEntry, after: KeyEntry) -> Rename:
    """Describe a rename by the parts that are left when the common start and end are taken off."""
    old, new, end = before.label.split("/"), after.label.split("/"), ""
    while old and new and old[-1] == new[-1]:
        old, new, end = old[:-1], new[:-1], "/"
    while old and new and old[0] == new[0]:
        old, new = old[1:], new[1:]
    first, second = ("/".join(parts) + end if parts else "" for parts in (old, new))
    return Rename(before, after, (first, second))
