"""Rows that the analysis found to repeat each other share one line of the table."""

from __future__ import annotations

from typing import Hashable, Mapping, Sequence

from .._naming.scopes import join
from .rows import Row


class Shown:
    """A row as the table lists it. It may stand for several."""

    def __init__(self, row: Row, scope: str, label: str) -> None:
        self.row, self.path = row, join(scope, label)
        self.last = label  # of the last row that it stands for
        self.times = 1


def fold(rows: Sequence[Row], slots: Mapping[str, Hashable]) -> list[Shown]:
    """List the rows in their order, without later repeats. Rows with the same slots repeat."""
    listed: dict[Hashable, Shown] = {(): Shown(rows[0], "", rows[0].path)}
    around: list[tuple[Row, Shown | None]] = [(rows[0], listed[()])]  # None where folded away
    for row in rows[1:]:
        while around[-1][0].depth >= row.depth:
            around.pop()
        outer, shown = around[-1][1], None
        if outer is not None:
            # A first layer's backward pass may cost less, as its input needs no gradient.
            key = (outer, slots.get(row.path, row.path), row.vjp_flops_at_least, row.unknown)
            label = _label(row, outer.row)
            if key in listed:
                listed[key].last, listed[key].times = label, listed[key].times + 1
            else:
                shown = listed[key] = Shown(row, outer.path if outer.row.depth else "", label)
        around.append((row, shown))
    return list(listed.values())


def _label(row: Row, outer: Row) -> str:
    """Name a row from the one around it, without the ranges that only keep a scope small."""
    *between, name = row.path[len(outer.path) :].lstrip("/").split("/")
    return "/".join([*(scope for scope in between if "-" not in scope), name])
