"""This module compares what two trials did with one graph: what they set, and what they ran."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple

from .._analysis import flow
from .._analysis.program import Op
from .._view.facts import Frame
from .notes import Write
from .sides import Side

WITHOUT, WITH = "without the decorators", "with the decorators"


class RunDifference(NamedTuple):
    """This is one op or variable that two trials did not treat alike."""

    at: Frame | None
    what: str  # such as "restored without the decorators, but initialized with them"
    op: Op  # from either side


def run_differences(plain: Side, decorated: Side, pairs: Mapping[Op, Op]) -> list[RunDifference]:
    """List the variables that were set differently, and the ops that only one trial ran."""
    backwards = {after: before for before, after in pairs.items()}
    return [
        *_set_differently(plain, decorated, pairs),
        *_run_alone(plain, decorated, pairs, WITHOUT),
        *_run_alone(decorated, plain, backwards, WITH),
    ]


def _set_differently(
    plain: Side, decorated: Side, pairs: Mapping[Op, Op]
) -> Iterator[RunDifference]:
    unset = Write("not set", None, None)
    for before, after in pairs.items():
        first = plain.notes.writes.get(before.node.live, unset)
        second = decorated.notes.writes.get(after.node.live, unset)
        if first.how != second.how:
            # The statement that loads a variable says more than the one that initializes all.
            at = first.by if first.fingerprint or not second.by else second.by
            yield RunDifference(at, f"{first.how} {WITHOUT}, but {second.how} with them", after)
        elif first.fingerprint != second.fingerprint:
            yield RunDifference(second.by, f"{second.how} with another value {WITH}", after)


def _run_alone(
    side: Side, other: Side, pairs: Mapping[Op, Op], when: str
) -> Iterator[RunDifference]:
    """Find what only `side` ran. An op that just one graph has is a difference of the graphs."""
    needed = _alone(side.ops(side.notes.step), other.ops(other.notes.step), pairs)
    fetched = _alone(side.ops(side.notes.fetched), other.ops(other.notes.fetched), pairs)
    for op in _last_ones(needed, pairs):
        yield RunDifference(side.statement_of(op), f"run by the first step only {when}", op)
    for op in _last_ones(fetched - needed, pairs):
        yield RunDifference(side.statement_of(op), f"fetched by the first step only {when}", op)
    ran = _alone(side.ops(side.notes.ran), other.ops(other.notes.ran), pairs)
    for op in _last_ones(ran, pairs):
        # What sets a variable shows in the variable, and a saver's ops follow its keys.
        if not flow.is_write(op) and op not in side.analysis.roles.upkeep:
            yield RunDifference(side.notes.ran[op.node.live], f"run only {when}", op)


def _alone(ops: set[Op], others: set[Op], pairs: Mapping[Op, Op]) -> set[Op]:
    return {op for op in ops if pairs.get(op) not in others}


def _last_ones(ops: set[Op], pairs: Mapping[Op, Op]) -> list[Op]:
    """Leave out the ops that ran only because a later one of these needs them."""
    earlier = {source for op in ops for source in (*(port[0] for port in op.inputs), *op.controls)}
    return sorted((op for op in ops - earlier if op in pairs), key=lambda op: op.position)
