"""The weight that each op of an optimizer works on, so that its cost can go with that layer."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.structure.placement import PlacedVariable
from visualizable._tensorflow.protos.op_kinds import ASSIGNMENTS

from .roles import Roles
from .variable_kinds import PARAM


class Updated(NamedTuple):
    """A weight, and the op of its layer that first applies it."""

    weight: Op
    user: Op


def find_updated(roles: Roles, variables: list[PlacedVariable]) -> dict[Op, Updated]:
    """Map each op that serves the update of just one weight, or of its slots, to that weight.

    What several weights share, such as a decaying rate or a global norm, is left out.
    """
    on_data = roles.dependent & roles.forward
    around_model = reach(roles.forward | roles.gradients, _caller)
    waiting: list[tuple[Op, Updated | None]] = []
    for placed in variables if roles.trains else ():
        if placed.kind == PARAM and placed.op and placed.first_user:
            # A weight's penalty may be made before its layer reads it, and meets no data.
            users = on_data.intersection(flow.readers(placed.op))
            user = min(users, key=lambda op: op.position, default=placed.first_user)
            waiting += [(write, Updated(placed.op, user)) for write in _steps(placed.op, roles)]
    served: dict[Op, Updated | None] = {}  # None stands for several weights.
    while waiting:
        op, updated = waiting.pop()
        if op in around_model or (op in served and served[op] in (updated, None)):
            continue
        served[op] = updated = None if op in served else updated
        slot_writes = _steps(op, roles) if op in roles.variables else ()
        # XLA runs a function that updates one weight as a single node, which is its call.
        calls = _caller(op) if op.returns is not None or flow.is_write(op) else ()
        earlier = flow.producers(op) if op.returns is None or op.consumers else ()
        waiting += [(other, updated) for other in (*earlier, *slot_writes, *calls)]
    return {op: updated for op, updated in served.items() if updated is not None}


def _steps(variable: Op, roles: Roles) -> Iterator[Op]:
    """Yield the writes with which training changes a variable, unlike an initializer's."""
    reads = flow.with_reads([variable])
    for write in filter(flow.is_write, flow.readers(variable)):
        is_setting = write.type in ASSIGNMENTS and write not in roles.updates
        if write.inputs[0][0] in reads and (not is_setting or _reads_any(write, reads)):
            yield write


def _reads_any(write: Op, reads: set[Op]) -> bool:
    """Say whether an assignment's value is made of the variable's own, as a decayed slot is."""
    return not reads.isdisjoint(flow.within([write.inputs[-1][0]], flow.producers, 2))


def _caller(op: Op) -> list[Op]:
    return [op.body.caller] if op.body else []
