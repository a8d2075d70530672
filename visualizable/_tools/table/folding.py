"""A shorter table: one line for rows that repeat each other, and no shared prefix."""

from __future__ import annotations

from itertools import groupby
from typing import Mapping, NamedTuple, Sequence

from visualizable._base.pickling import pickled_as
from visualizable._base.text import prefix_to_drop
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.structure.scope_tree import Part
from visualizable._naming.core.scopes import join

from .rows import Row


@pickled_as("_RepeatedRows")
class RepeatedRows(NamedTuple):
    """A run of repeats as plain data. Each repeat lists the paths of all its rows."""

    repeats: list[list[str]]
    is_chain: bool


class Fold(NamedTuple):
    """A run of repeats, of which the table lists the first."""

    members: list[Shown]  # the outermost rows of the first repeat
    times: int
    is_chain: bool


class Shown:
    """A row as the table lists it. It may stand for several."""

    def __init__(self, row: Row, scope: str, label: str) -> None:
        self.row, self.label, self.path = row, label, join(scope, label)
        self.type = row.type
        self.last = label  # of the last row that it stands for
        self.folds: list[Fold] = []  # those that it is a member of, outermost first
        self.sources = [row.source]  # of all the rows that it stands for
        self.phases: Mapping[str, int] = {}  # the whole graph's FLOPs, if not all are forward


def repeated_rows(analysis: Analysis) -> list[RepeatedRows]:
    """List the analysis's runs that have rows, outer ones first."""
    layers = {layer.part for layer in analysis.layers.walk()}

    def paths(repeat: Sequence[Part]) -> list[str]:
        return [inner.path for part in repeat for inner in part.walk() if inner in layers]

    runs = (RepeatedRows(list(map(paths, run.repeats)), run.is_chain) for run in analysis.repeats)
    return [run for run in runs if any(run.repeats)]


def fold(rows: Sequence[Row], runs: Sequence[RepeatedRows]) -> list[Shown]:
    """List the rows in their order, without later repeats."""
    around, listed = [Shown(rows[0], "", rows[0].path)], {}
    for row in rows[1:]:
        while around[-1].row.depth >= row.depth:
            around.pop()
        outer = around[-1]
        listed[row.path] = Shown(row, outer.path if outer.row.depth else "", _label(row, outer.row))
        around.append(listed[row.path])
    for run in runs:
        repeats = [[listed[path] for path in paths if path in listed] for paths in run.repeats]
        for _, alike in groupby(repeats, key=_look):
            kept, *folded = alike
            if kept and folded:
                _fold_into(kept, folded, run.is_chain)
            for repeat in folded:
                for shown in repeat:
                    del listed[shown.row.path]
    return [around[0], *listed.values()]


def _look(repeat: list[Shown]) -> list[object]:
    """A first layer's backward pass may cost less, and a filter may keep other rows of it."""
    rows = (shown.row for shown in repeat)
    return [(row.depth, row.type, row.params, row.vjp_flops_at_least, row.unknown) for row in rows]


def _fold_into(kept: list[Shown], folded: list[list[Shown]], is_chain: bool) -> None:
    """Let the rows of one repeat stand for those of the others."""
    made = Fold([], len(folded) + 1, is_chain)
    for shown, *later in zip(kept, *folded):
        shown.sources += [source for repeat in later for source in repeat.sources]
        if not made.members or not shown.row.path.startswith(made.members[-1].row.path + "/"):
            made.members.append(shown)
            shown.last = shown.last if shown.folds else later[-1].label
            shown.folds.append(made)


def drop_prefix(shown: Sequence[Shown]) -> str:
    """Take the scope that the rows share off their paths, and return it, or "" if there is none.

    The rows for that scope and those around it keep only what they add to the row above.
    """
    innermost = (
        listed.path
        for listed, following in zip(shown, [*shown[1:], None])
        if listed.folds or following is None or following.row.depth <= listed.row.depth
    )
    prefix = prefix_to_drop(list(innermost))
    if not prefix or sum(listed.path.startswith(prefix) for listed in shown) < 2:
        return ""
    above = ""
    for listed in shown:
        if listed.path.startswith(prefix):
            listed.path = listed.path[len(prefix) :]
        else:
            listed.path, above = ("…" if above else "") + listed.path[len(above) :], listed.path
    return prefix


def _label(row: Row, outer: Row) -> str:
    """Name a row from the one around it, without the ranges that only keep a scope small."""
    *between, name = row.path[len(outer.path) :].lstrip("/").split("/")
    return "/".join([*(scope for scope in between if "-" not in scope), name])
