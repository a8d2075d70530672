"""Runs of members that repeat, such as a model's twelve blocks, to be shown as the first."""

from __future__ import annotations

import re
from typing import Iterator, Mapping, NamedTuple, Sequence

from visualizable._graph.analysis.dataflow.program import Op
from visualizable._naming.core.scopes import last_part

from .likeness import OpLooks, PictureLinks
from .scope_tree import Part, ScopeTree

_LONGEST_PERIOD = 30  # members
_MANY = 4  # Fewer repeats count only if each feeds a scope of the next.
_DIGITS = re.compile(r"_?\d+")


class Repetition(NamedTuple):
    """A run of repeats in one scope, which are alike in their ops and their wiring."""

    repeats: list[list[Part]]  # Each lists its members.
    is_chain: bool  # Each feeds the next. Otherwise they lie side by side, and none feeds another.


def find_repeats(
    tree: ScopeTree, labels: Mapping[Op, str], emptied: Sequence[str]
) -> list[Repetition]:
    """List the runs in every scope, outer ones first."""
    op_looks = OpLooks(labels, emptied)
    shown_wiring = PictureLinks(labels, op_looks, with_hidden=False)
    whole_wiring = PictureLinks(labels, op_looks, with_hidden=True)
    looks: dict[Part, int] = {}
    numbers: dict[object, int] = {}
    runs: list[Repetition] = []
    for part in tree.inside_out:
        shown = [member for member in part.members if _is_step(member)]
        hidden = [member for member in part.members if not _is_step(member)]
        inner = tuple(looks[member] for member in (hidden if part.is_hidden else shown))
        looks[part] = numbers.setdefault((_look(part), tree.flops[part], inner), len(numbers))
        for members, wiring in ((shown, shown_wiring), (hidden, whole_wiring)):
            if len(members) > 1:
                runs += _Members(members, looks, wiring).runs()
    return runs[::-1]


def _is_step(part: Part) -> bool:
    """Say whether a part is shown, if only in the table, as a layer that made no op is."""
    return not part.is_hidden or (part.box is not None and part.box.kind == "module")


def _is_scope(part: Part) -> bool:
    """Tell a scope from an op, which holds at most its hidden helpers."""
    return part.box is not None or any(not member.is_hidden for member in part.members)


def _look(part: Part) -> object:
    """Return what parts share that differ only in the numbers in their names."""
    op = part.op
    return (
        _DIGITS.sub("", last_part(part.path)),
        part.box and (part.box.type, repr(part.box.inputs), repr(part.box.outputs)),
        op and (op.type, *op.outputs, *(source.output(port) for source, port in op.inputs)),
        tuple((placed.kind, placed.variable.shape) for placed in part.variables),
        tuple(part.state.items()),
    )


class _Members:
    """The members of one scope, among which runs are looked for."""

    def __init__(self, members: list[Part], looks: dict[Part, int], wiring: PictureLinks) -> None:
        self._members, self._wiring = members, wiring
        self._looks = [looks[member] for member in members]
        self._ops: dict[Part, list[Op]] = {}

    def runs(self) -> Iterator[Repetition]:
        """Yield the runs in their order. Each is the longest that starts at its first member."""
        start = 0
        while start < len(self._members):
            best = self._longest_run(start)
            if best:
                yield best
            start += sum(map(len, best.repeats)) if best else 1

    def _longest_run(self, start: int) -> Repetition | None:
        best, covered = None, 0
        for period in range(1, min(_LONGEST_PERIOD, (len(self._members) - start) // 2) + 1):
            if not self._recurs(start, period, 2):
                continue
            shorter = len(best.repeats[0]) if best else 0
            if shorter and not period % shorter and self._recurs(start, shorter, period // shorter):
                continue  # It would only hide the shorter run, and the skip that ends it.
            run = self._run(start, period)
            if run and len(run.repeats) * period > covered:
                best, covered = run, len(run.repeats) * period
        return best

    def _recurs(self, start: int, period: int, times: int) -> bool:
        """Say whether the looks of the `period` members at `start` come so many times in a row."""
        looks = self._looks
        return looks[start : start + times * period] == looks[start : start + period] * times

    def _run(self, start: int, period: int) -> Repetition | None:
        """Return the repeats of the `period` members at `start`, if they are enough to fold."""
        first, second = (self._members[at : at + period] for at in (start, start + period))
        fewest = 2 if self._feeds_a_scope(first, second) else _MANY
        if not self._recurs(start, period, fewest):
            return None
        if not any(map(self._ops_in, first)):
            return None  # Nothing tells how layers without ops are wired.
        count, is_chain = self._wiring.count_alike(self._candidates(start, period))
        starts = range(start, start + count * period, period)
        repeats = [self._members[at : at + period] for at in starts]
        return Repetition(repeats, is_chain) if count >= fewest else None

    def _feeds_a_scope(self, first: list[Part], second: list[Part]) -> bool:
        later = [op for part in second if _is_scope(part) for op in self._ops_in(part)]
        sources = {source for op in later for source, _ in self._wiring.sources[op]}
        return bool(sources) and any(op in sources for part in first for op in self._ops_in(part))

    def _candidates(self, start: int, period: int) -> Iterator[list[Op]]:
        """Yield the ops of each repeat, for as long as the members look like those of the first."""
        at = start
        while self._looks[at : at + period] == self._looks[start : start + period]:
            yield [op for part in self._members[at : at + period] for op in self._ops_in(part)]
            at += period

    def _ops_in(self, part: Part) -> list[Op]:
        if part not in self._ops:
            drawn = self._wiring.sources
            self._ops[part] = [inner.op for inner in part.walk() if inner.op and inner.op in drawn]
        return self._ops[part]
