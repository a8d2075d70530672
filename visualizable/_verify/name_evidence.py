"""This module finds the statements that looked at the names of the ops which differ."""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping, NamedTuple

from .._analysis.program import Op
from .._view.facts import Frame
from .sides import Side

_READS = ("Identity", "ReadVariableOp")


class Evidence(NamedTuple):
    """This says that a statement looked at a name which the decorators changed."""

    at: Frame
    what: str  # such as "'d_' in name is now true"
    before: str
    after: str
    is_test: bool  # The statement's test is known to have had another answer.


def changed_names(plain: Side, decorated: Side, pairs: Mapping[Op, Op]) -> dict[Op, list[Evidence]]:
    """Map each renamed op, of both sides, to the reads of its name and the tests that changed."""
    found: dict[Op, list[Evidence]] = {}
    for before, after in pairs.items():
        names = before.node.live, after.node.live
        first = plain.notes.name_uses.get(names[0], {})
        second = decorated.notes.name_uses.get(names[1], {})
        if names[0] == names[1] or not (first or second):
            continue
        uses = found[before] = found[after] = []
        for use in {**first, **second}:
            if use.test is None:
                uses.append(Evidence(use.by, "reads the name", *names, False))
            elif use in first and use in second and first[use] != second[use]:
                what = f"{use.test} is {'now' if second[use] else 'no longer'} true"
                uses.append(Evidence(use.by, what, *names, True))
    return found


def evidence_for(differing: Iterable[Op], uses: Mapping[Op, list[Evidence]]) -> Iterator[Evidence]:
    """Yield the uses of the names of some ops, and of what these ops take or wait for.

    Where a test with another answer explains an op, the statements that only read are left out.
    """
    for op in differing:
        found = [use for near in _with_sources(op) for use in uses.get(near, ())]
        yield from [use for use in found if use.is_test] or found


def _with_sources(op: Op) -> Iterator[Op]:
    yield from (op, *op.controls)
    for source, _ in op.inputs:
        yield source
        while source.type in _READS and source.inputs:
            source = source.inputs[0][0]
            yield source
