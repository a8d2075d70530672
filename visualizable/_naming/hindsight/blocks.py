"""Blocks of the layers in a crowded scope, by their prefixes or else by the dataflow."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate, groupby
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

from visualizable._base.walks import grouped
from visualizable._naming.core.scopes import join
from visualizable._naming.core.spelling import stem
from visualizable._naming.record.openers import PlannedBox
from visualizable._tensorflow.protos import op_kinds

from .child_sorts import sort_children
from .grouping import MOST_CHILDREN, SHORTEST_SERIES, limit_children, range_name, unused_name
from .prefixes import group_by_prefix
from .siblings import Siblings, find_siblings
from .tree import TreeOp

_SHORTEST, _LONGEST = 8, 50  # These bound the number of children in a range.


class Grouping(NamedTuple):
    """Holds the new path of all that moves, and the paths of the blocks that prefixes spell."""

    moved: dict[str, str]
    blocks: list[str]

    def with_blocks(self, boxes: Mapping[str, PlannedBox]) -> dict[str, PlannedBox]:
        """Add a box for each block that holds one. A block of a gradient holds none."""
        around = {path[:at] for path in boxes for at in range(len(path)) if path[at] == "/"}
        inferred = {path: PlannedBox("inferred", "scope") for path in self.blocks if path in around}
        return {**boxes, **inferred}


def group_crowded(names: Sequence[str], ops: Sequence[TreeOp]) -> Grouping:
    """Group the ops with these names, so that no scope is crowded."""
    moved: dict[str, str] = {}
    blocks: list[str] = []
    staying: list[str] = []
    waiting: list[tuple[str, str, Iterable[int]]] = [("", "", range(len(names)))]
    while waiting:
        old, new, indexes = waiting.pop()
        start = len(old) + 1 if old else 0
        inside = (index for index in indexes if len(names[index]) > start)
        children = grouped((names[index][start:].partition("/")[0], index) for index in inside)
        inner = Grouping({}, [])
        if len(children) > MOST_CHILDREN:
            inner, outside = _group_scope(old, children, names, ops)
            staying += [join(new, child) for child in outside]
        blocks += [join(new, block) for block in inner.blocks]
        for child, members in children.items():
            before, after = join(old, child), join(new, inner.moved.get(child, child))
            if before != after:
                moved[before] = after
            if before != after or len(members) > MOST_CHILDREN:
                waiting.append((before, after, members))
    ranged = limit_children([moved.get(name, name) for name in names], set(staying))
    moved = {**ranged, **{before: ranged.get(after, after) for before, after in moved.items()}}
    return Grouping(moved, [ranged.get(block, block) for block in blocks])


def _group_scope(
    path: str, children: dict[str, list[int]], names: Sequence[str], ops: Sequence[TreeOp]
) -> tuple[Grouping, set[str]]:
    """Group the children of a crowded scope, and return also those that no range may take."""
    sorts = sort_children(path, children, names, ops)
    idle = sorts.idle if SHORTEST_SERIES <= len(sorts.idle) and sorts.layers else set()
    box = unused_name("housekeeping", {child.lower() for child in children})
    moved = {child: join(box, child) for child in idle}
    apart = sorts.training | ({box} if idle else set())
    taken_out = idle | apart
    rest = {child: own for child, own in children.items() if child not in taken_out}
    inner = _arrange(find_siblings(rest, ops), _inputs(rest, ops), sorts.layers)
    tops = {child: inner.moved.get(child, child).partition("/")[0] for child in rest}
    left = set(tops.values())
    staying = apart | left if _has_room({tops[layer] for layer in sorts.layers}, left) else apart
    return Grouping({**moved, **inner.moved}, inner.blocks), staying


def _has_room(layers: Collection[str], children: Collection[str]) -> bool:
    """Say whether a scope's layers can all stay out of ranges, though it is then rather full."""
    return 0 < len(layers) <= MOST_CHILDREN and len(children) <= 2 * MOST_CHILDREN


def _ranges_between(siblings: Siblings, layers: set[str], inputs: set[str]) -> dict[str, str]:
    """Return the range of each loose op that lies in a long run between two layers."""
    taken, groups = {child.lower() for child in siblings.readers}, {}
    for has_layer, units in groupby(siblings.units(), lambda unit: not layers.isdisjoint(unit)):
        run = [] if has_layer else [each for unit in units for each in unit if each not in inputs]
        for cut in _cut_into_ranges(siblings.among(run)) if len(run) > _LONGEST else [run]:
            if len(cut) >= _SHORTEST:
                groups.update(dict.fromkeys(cut, range_name(cut, taken)))
    return groups


def _inputs(children: Mapping[str, Sequence[int]], ops: Sequence[TreeOp]) -> set[str]:
    """Return the children that are placeholders, if they are few enough to stay out of ranges."""
    inputs = {name for name, own in children.items() if ops[own[-1]].type in op_kinds.PLACEHOLDERS}
    return inputs if len(inputs) < SHORTEST_SERIES else set()


def _arrange(siblings: Siblings, inputs: set[str], layers: set[str]) -> Grouping:
    """Group the children of one scope. The paths that are returned start inside that scope."""
    if len(siblings.readers) <= MOST_CHILDREN:
        return Grouping({}, [])
    by_prefix = kept_apart = group_by_prefix(siblings)
    if not by_prefix and _has_room(layers, layers):
        between = _ranges_between(siblings, layers, inputs)
        if _has_room(layers, {between.get(child, child) for child in siblings.readers}):
            return Grouping({child: join(name, child) for child, name in between.items()}, [])
        if len(layers) * _SHORTEST <= 2 * MOST_CHILDREN:  # Ranges of these ranges will make room.
            kept_apart = between
    groups = kept_apart or ({} if _series_will_do(siblings) else _ranges(siblings, inputs))
    if not groups:
        return Grouping({}, [])
    members = grouped((group, child) for child, group in groups.items())
    steps = {groups.get(layer, layer) for layer in layers} if kept_apart else set()
    outer = _arrange(siblings.merged(groups), inputs, steps)
    moved, blocks = dict(outer.moved), list(outer.blocks)
    for group, children in members.items():
        path, inner = outer.moved.get(group, group), Grouping({}, [])
        if len(children) > MOST_CHILDREN:
            inner = _arrange(siblings.among(children), inputs, layers.intersection(children))
        moved.update((child, join(path, inner.moved.get(child, child))) for child in children)
        if by_prefix:
            blocks.append(path)
        blocks += [join(path, block) for block in inner.blocks]
    return Grouping(moved, blocks)


def _series_will_do(siblings: Siblings) -> bool:
    """Say whether ranges of numbered children, such as `block_0-49`, would mislead nobody."""
    if not any(siblings.readers.values()):
        return True
    counts = Counter(map(stem, siblings.readers))
    in_series = (child for child in siblings.readers if counts[stem(child)] >= SHORTEST_SERIES)
    series = {child: stem(child) + "/" for child in in_series}
    units = siblings.merged(series).units()
    is_tangled = any(len(unit) > 1 and any(name.endswith("/") for name in unit) for unit in units)
    return not is_tangled and sum(map(len, units)) <= MOST_CHILDREN


def _ranges(siblings: Siblings, inputs: set[str]) -> dict[str, str]:
    """Return the range of each child that gets one, named after its first and last child."""
    taken, groups = {child.lower() for child in siblings.readers}, {}
    for cut in _cut_into_ranges(siblings):
        run = [child for child in cut if child not in inputs]
        if 1 < len(run) < len(siblings.readers):
            groups.update(dict.fromkeys(run, range_name(run, taken)))
    return groups


def _cut_into_ranges(siblings: Siblings) -> Iterator[list[str]]:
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
