"""The report on how two lists of keys differ: by statement, with each repeat said once."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Iterable, Iterator, Mapping, NamedTuple, Sequence, TypeVar

from visualizable._base.text import capped, cite, plural
from visualizable._base.walks import grouped
from visualizable._graph.view.facts import Frame, Origin
from visualizable._tools.diff.report import report
from visualizable._tools.diff.report.report import ADDED, CHANGED, REMOVED, Difference, Item, Report

from .checkpoint_entries import KeyEntry, Keys, fits
from .checkpoint_renames import Rename, in_natural_order, likely_renames, shifted_numbers
from .checkpoint_repeats import Repeats

T = TypeVar("T")
K = TypeVar("K")
_MOST_SLOT_NAMES = 4


class _KeyChange(NamedTuple):
    """One key that differs."""

    kind: str
    before: KeyEntry | None
    after: KeyEntry | None
    entry: KeyEntry  # This is the one to name: the graph's if it has one, and else the later one.
    side: int  # It is 0 if `entry` is of the first side, and else 1.

    def difference(self, *details: str, follows: str | None = None) -> Difference:
        if self.before and self.after:
            details = (f"{self.before.spelled_type} → {self.after.spelled_type}",)
        before, after = (entry.key if entry else None for entry in (self.before, self.after))
        return Difference(self.kind, before, after, self.entry.origin, details, follows)


def _lone(entry: KeyEntry, side: int) -> _KeyChange:
    """Return the change for a key that only this side has."""
    if side:
        return _KeyChange(ADDED, None, entry, entry, side)
    return _KeyChange(REMOVED, entry, None, entry, side)


def report_on(before: Keys, after: Keys, pairs: Iterable[tuple[str, str]]) -> Report:
    """Compare two sides. Each of `pairs` has the keys under which they hold the same variable."""
    return _Wording((before, after)).compare(list(pairs))


class _Wording:
    def __init__(self, sides: tuple[Keys, Keys]) -> None:
        self._sides = sides
        self._main = 0 if sides[1].is_checkpoint and not sides[0].is_checkpoint else 1
        self._callers = [_callers(side.entries.values()) for side in sides]
        self._repeats = [Repeats(entry.label for entry in side.entries.values()) for side in sides]

    def compare(self, pairs: Sequence[tuple[str, str]]) -> Report:
        changes = list(self._changes(pairs))
        differing = {(change.side, change.entry.key) for change in changes}
        plain = [change for change in changes if change.entry.slot_of is None]
        slots = [change for change in changes if change.entry.slot_of is not None]
        following = _grouped(slots, lambda change: (change.side, change.entry.slot_of) in differing)
        renames = likely_renames(
            [change.entry for change in plain if change.kind == REMOVED],
            [change.entry for change in plain if change.kind == ADDED],
        )
        renamed = {(0, one.before.key) for one in renames} | {(1, one.after.key) for one in renames}
        rest = [change for change in plain if (change.side, change.entry.key) not in renamed]
        placed = [*self._rename_items(renames), *self._items(rest)]
        placed += self._slot_items(following.get(False, []), None)
        consequences = (item for _, item in self._slot_items(following.get(True, []), "updates"))
        first, second = (len(side.entries) for side in self._sides)
        counts = f"{first:,} in {self._sides[0].noun}, {second:,} in {self._sides[1].noun}"
        total = report.Total("Checkpoint keys", counts, first, second)
        notes = tuple(shifted_numbers(self._sides, [change.entry for change in rest]))
        findings = tuple(self._findings(placed))
        return Report(findings, tuple(consequences), (total,), notes, is_of_keys=True)

    def _changes(self, pairs: Sequence[tuple[str, str]]) -> Iterator[_KeyChange]:
        """Yield the changed keys, and then those that only one side has, the graph's first."""
        for keys in pairs:
            both = [side.entries[key] for side, key in zip(self._sides, keys)]
            if not fits(both[0].type, both[1].type):
                yield _KeyChange(CHANGED, both[0], both[1], both[self._main], self._main)
        for side in (self._main, 1 - self._main):
            paired, entries = {keys[side] for keys in pairs}, self._sides[side].entries
            keys_in_order = list(entries)
            if self._sides[side].is_checkpoint:
                keys_in_order.sort(key=in_natural_order)
            yield from (_lone(entries[key], side) for key in keys_in_order if key not in paired)

    def _state(self, side: int) -> str:
        """Say what it means that only one side has a key."""
        other = self._sides[1 - side]
        return f"missing from {other.noun}" if other.is_checkpoint else f"not used by {other.noun}"

    def _place(self, change: _KeyChange) -> Origin | str:
        """Return the statement that a change is listed under, or else a title."""
        noun = self._sides[change.side].noun
        title = "In both" if change.kind == CHANGED else f"Only in {noun}"
        return change.entry.origin or title

    def _items(self, changes: Sequence[_KeyChange]) -> Iterator[tuple[Origin | str, Item]]:
        def likeness(change: _KeyChange) -> Hashable:
            types = (entry and entry.type for entry in (change.before, change.after))
            return (_statement(self._place(change)), *types)

        for alike in _grouped(changes, likeness).values():
            first, by_label = alike[0], _grouped(alike, lambda change: change.entry.label)
            if first.before and first.after:
                types = zip((first.before, first.after), self._sides)
                state = ", ".join(f"{entry.spelled_type} in {side.noun}" for entry, side in types)
            else:
                state = f"{first.entry.spelled_type}, {self._state(first.side)}"
            for labels, name, extent in self._repeats[first.side].fold(list(by_label)):
                folded = [change for label in labels for change in by_label[label]]
                found = tuple(change.difference() for change in folded)
                named = [change.entry for change in folded]
                text = f"{name}: {state}{extent}{self._called_from(named, first.side)}"
                yield self._place(first), Item(first.kind, text, found)

    def _called_from(self, entries: Sequence[KeyEntry], side: int) -> str:
        """Name the one line that had a helper make some keys, if other lines call that too."""
        for statement, callers in _callers(entries).items():
            if len(callers) == 1 < len(self._callers[side][statement]):
                return f" (called from {_cited(*callers)})"
        return ""

    def _slot_items(
        self, changes: Sequence[_KeyChange], follows: str | None
    ) -> Iterator[tuple[Origin | str, Item]]:
        for kind, alike in _grouped(changes, lambda change: change.kind).items():
            first = alike[0]
            names = sorted({change.entry.label.rpartition("/")[2] for change in alike})
            listed = ", ".join(capped(names, _MOST_SLOT_NAMES, "…"))
            if first.entry.is_inferred:
                listed += "; inferred"
            state = "of another shape or dtype" if kind == CHANGED else self._state(first.side)
            text = f"{plural(len(alike), 'optimizer slot')} ({listed}): {state}"
            found = tuple(change.difference(follows=follows) for change in alike)
            yield self._place(first), Item(kind, text, found)

    def _rename_items(self, renames: Sequence[Rename]) -> Iterator[tuple[Origin | str, Item]]:
        for rule, alike in _grouped(renames, lambda rename: rename.rule).items():
            found: list[Difference] = []
            for before, after, _ in alike:
                found.append(_lone(before, 0).difference(f"likely renamed to {after.key}"))
                found.append(_lone(after, 1).difference(f"likely renamed from {before.key}"))
            sides = [(rename.before, rename.after) for rename in alike]
            ours, theirs = sides[0][self._main], sides[0][1 - self._main]
            origins = [pair[self._main].origin for pair in sides]
            is_one_place = len({origin and _statement(origin) for origin in origins}) == 1
            line = f" ({_cited(ours.origin)})" if ours.origin and not is_one_place else ""
            state = self._state(self._main)
            text = f"{ours.label}: {state}, where it is likely {theirs.label}"
            if len(alike) > 1:
                text = (
                    f"{len(alike):,} keys: {state}, likely {_edit(rule, self._main)} there, "
                    f"as {ours.label}{line} is likely {theirs.label}"
                )
            place = ours.origin if ours.origin and is_one_place else "Likely renames"
            yield place, Item(ADDED if self._main else REMOVED, text, tuple(found))

    def _findings(self, placed: Sequence[tuple[Origin | str, Item]]) -> Iterator[report.Section]:
        for group in _grouped(placed, lambda pair: _statement(pair[0])).values():
            place, items = group[0][0], tuple(item for _, item in group)
            if isinstance(place, str):
                yield report.Section(place, None, None, items)
            else:  # Both sides get the statement, since it is not the code that has changed.
                frame = Frame(place.file, place.line, place.function, place.code)
                yield report.Section(f"{place.function}, {_cited(place)}", frame, frame, items)


def _edit(rule: tuple[str, str] | None, main: int) -> str:
    """Say how the other side spells the keys of the main one."""
    if rule is None:
        return "numbered differently"
    ours, theirs = rule[main], rule[1 - main]
    if ours and theirs:
        return f"with {theirs} for {ours}"
    return f"without {ours}" if ours else f"under {theirs}"


def _callers(entries: Iterable[KeyEntry]) -> Mapping[Hashable, set[Frame]]:
    """Map each statement that made keys to the lines that called its function."""
    callers: dict[Hashable, set[Frame]] = defaultdict(set)
    for origin in filter(None, (entry.origin for entry in entries)):
        callers[_statement(origin)].update(origin.stack[-2:-1])
    return callers


def _statement(place: Origin | str) -> Hashable:
    return place if isinstance(place, str) else (place.file, place.line)


def _grouped(things: Iterable[T], key: Callable[[T], K]) -> Mapping[K, list[T]]:
    return grouped((key(thing), thing) for thing in things)


def _cited(statement: Frame | Origin) -> str:
    return cite(statement.file, statement.line)
