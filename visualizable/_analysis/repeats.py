"""A run of members that repeat, such as a model's twelve blocks, is shown as its first repeat."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterator, List, Mapping, Sequence

from .._naming.scopes import last_part
from . import flow
from .flops import Cost

if TYPE_CHECKING:
    from .scope_tree import Part

Repeats = List[List["Part"]]
_LONGEST_PERIOD = 30  # members
_MANY = 4  # Fewer repeats count only if they are scopes, and each feeds the next.
_DIGITS = re.compile(r"_?\d+")


def find_repeats(inside_out: Sequence[Part], flops: Mapping[Part, Cost]) -> list[Repeats]:
    """List the runs in every scope, and set each part's `slot`. Members come before their scope."""
    looks: dict[Part, int] = {}
    numbers: dict[object, int] = {}
    runs = []
    for part in inside_out:
        shown = [member for member in part.members if not member.is_hidden]
        hidden = [member for member in part.members if member.is_hidden]
        inner = tuple(looks[member] for member in (hidden if part.is_hidden else shown))
        looks[part] = numbers.setdefault((_look(part), flops[part], inner), len(numbers))
        for slot, member in enumerate(shown + hidden):
            member.slot = slot
        for run in (*_runs(shown, looks), *_runs(hidden, looks)):
            runs.append(run)
            for twins in zip(*run):
                for twin in twins:
                    twin.slot = twins[0].slot
    return runs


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


def _runs(members: list[Part], looks: Mapping[Part, int]) -> Iterator[Repeats]:
    start, numbers = 0, [looks[member] for member in members]
    while start < len(members):
        best = [members[start : start + 1]]
        for period in range(1, min(_LONGEST_PERIOD, (len(members) - start) // 2) + 1):
            end = start + period
            while end < len(members) and numbers[end] == numbers[end - period]:
                end += 1
            run = [members[at : at + period] for at in range(start, end - period + 1, period)]
            if len(run) > 1 and len(run) * period > len(best) * len(best[0]):
                best = run if len(run) >= _MANY or _is_chain(run[0], run[1]) else best
        if len(best) > 1:
            yield best
        start += len(best) * len(best[0])


def _is_chain(first: list[Part], second: list[Part]) -> bool:
    """Say whether the first repeat feeds a scope of the second."""
    earlier = {inner.op for part in first for inner in part.walk()}
    scopes = (part for part in second if part.box or any(not sub.is_hidden for sub in part.members))
    later = (inner.op for part in scopes for inner in part.walk())
    return not earlier.isdisjoint(source for op in later if op for source in flow.producers(op))
