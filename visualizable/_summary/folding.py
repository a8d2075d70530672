"""Folds runs of identical rows, such as a model's twelve blocks, into one."""

from __future__ import annotations

import json
import re
from typing import Iterator, NamedTuple, Sequence

from .rows import Row

_LONGEST_PERIOD = 8  # as in dense, norm, dropout, dense, norm, dropout
_DIGITS = re.compile(r"_?\d+")


class Shown(NamedTuple):
    row: Row
    last: Row  # of the run that `row` stands for
    times: int
    path: str  # from the first row


class _Branch(NamedTuple):
    row: Row
    children: list[_Branch]


def fold(rows: Sequence[Row], is_wanted: bool) -> list[Shown]:
    """`rows` are in the table's order, in which a row's own follow it."""
    top: list[_Branch] = []
    around: list[_Branch] = []
    for row in rows:
        while around and around[-1].row.depth >= row.depth:
            around.pop()
        branch = _Branch(row, [])
        (around[-1].children if around else top).append(branch)
        around.append(branch)
    looks: dict[int, int] = {}
    _number_looks(top, looks, {})
    return list(_shown(top, looks if is_wanted else {id(row): id(row) for row in rows}, None))


def _number_looks(branches: list[_Branch], looks: dict[int, int], known: dict[object, int]) -> None:
    """Rows get the same number if they differ only in the numbers in their names."""
    for row, children in branches:
        _number_looks(children, looks, known)
        look = (
            _DIGITS.sub("", row.path.rpartition("/")[2]),
            row.type,
            json.dumps([row.inputs, row.outputs]),
            tuple((_DIGITS.sub("", one.name), *one[1:]) for one in row.variables),
            tuple(row.state.items()),
            (row.flops_at_least, row.vjp_flops_at_least, row.unknown),
            tuple(looks[id(child.row)] for child in children),
        )
        looks[id(row)] = known.setdefault(look, len(known))


def _path(row: Row, around: Shown | None) -> str:
    """Without the ranges, such as `block_0-49`, that only keep a view's scopes small."""
    if around is None:
        return row.path
    *between, name = row.path[len(around.row.path) :].lstrip("/").split("/")
    start = [around.path] if around.row.depth else []
    return "/".join([*start, *(part for part in between if "-" not in part), name])


def _shown(branches: list[_Branch], looks: dict[int, int], around: Shown | None) -> Iterator[Shown]:
    start, numbers = 0, [looks[id(branch.row)] for branch in branches]
    while start < len(branches):
        period, times = _repeat_at(numbers, start)
        for position in range(start, start + period):
            row, children = branches[position]
            last = branches[position + period * (times - 1)].row
            shown = Shown(row, last, times, _path(row, around))
            yield shown
            yield from _shown(children, looks, shown)
        start += period * times


def _repeat_at(looks: Sequence[object], start: int) -> tuple[int, int]:
    """The length of the pattern at `start` that repeats furthest, and how often it stands."""
    best = (1, 1)
    for period in range(1, _LONGEST_PERIOD + 1):
        end = start + period
        while end < len(looks) and looks[end] == looks[end - period]:
            end += 1
        times = (end - start) // period
        if times > 1 and period * times > best[0] * best[1]:
            best = (period, times)
    return best
