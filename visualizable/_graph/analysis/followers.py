"""Updates that are computed from weights and from no gradient, such as a moving average."""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.dataflow.state import variables_behind
from visualizable._tensorflow.protos.op_kinds import ASSIGNMENTS

from .phases import Phases


class FollowingWrite(NamedTuple):
    """A write, the variables that it may change, and the ops from the weights to it."""

    write: Op
    targets: set[Op]
    ops: set[Op]
    is_average: bool  # It mixes its variable's own value with another's.


def find_followers(phases: Phases, forward: set[Op], needed: set[Op]) -> Iterator[FollowingWrite]:
    """Yield the averages, copies, decays and clippings of the weights of a model that trains.

    A plain copy looks like an initializer, so it counts only if the step is known to run it.
    """
    if not phases.trains:
        return
    reads = flow.with_reads(phases.variables)
    weights = {op for op in phases.variables & forward if not _counts(op, reads)}
    steps = filter(flow.is_write, phases.updates)
    trained = weights.intersection(op for step in steps for op in variables_behind(step.inputs[0]))

    def earlier(op: Op) -> Iterable[Op]:
        is_passed = op in reads or (op in phases.housekeeping and not flow.is_write(op))
        return flow.producers(op) if is_passed else ()

    def is_data(op: Op) -> bool:
        is_model = op in forward or op in phases.dependent
        return is_model and op not in reads and bool(op.inputs or flow.is_input(op))

    for write in filter(flow.is_write, phases.housekeeping):
        before = reach((op for op, _ in write.inputs[1:]), earlier)
        targets = set(variables_behind(write.inputs[0]))
        others = before & weights - targets
        keeps_own = write.type not in ASSIGNMENTS or not targets.isdisjoint(before)
        if not (others or before & trained) or not (keeps_own or write in needed):
            continue
        if not any(is_data(op) and op.shapes != ((),) for op in before):  # A rate may be fed.
            ops = _after(before & (weights | targets), before) - reads
            yield FollowingWrite(write, targets, ops | {write}, keeps_own and bool(others))


def _counts(variable: Op, reads: set[Op]) -> bool:
    """Say whether a variable is read as whole numbers, as the step is."""
    values = (op.output(0).dtype for op in variable.consumers if op in reads)
    return any("int" in dtype for dtype in values)


def _after(starts: set[Op], among: set[Op]) -> set[Op]:
    return reach(starts, lambda op: among.intersection(op.consumers))
