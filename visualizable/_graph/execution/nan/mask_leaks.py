"""Where a NaN that was given on purpose, such as an unknown label, gets past what hides it."""

from __future__ import annotations

import numpy as np

from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._tensorflow.protos import op_kinds

from .blame import Chain
from .provenance import Provenance


def marked(step: CopiedStep, provenance: Provenance, chains: list[Chain]) -> list[Chain]:
    """Return the chains, with the leak of each that begins in a feed which the program masks."""
    starts = {chain.links[0].event.op for chain in chains if chain.is_given}
    masked = {
        op: flow.fed_by(_conditions(step, provenance, op))
        for op in starts - step.analysis.roles.variables
    }

    def with_leak(chain: Chain) -> Chain:
        after = masked.get(chain.links[0].event.op, ())
        return chain._replace(leak=next((at for at in chain.links if at.event.op in after), None))

    return list(map(with_leak, chains))


def _conditions(step: CopiedStep, provenance: Provenance, given: Op) -> set[Op]:
    """Return the forward ops that tell the program which elements of `given` to leave out."""

    def is_bad(tensor: Port) -> bool:
        return provenance.last_bad(tensor, np.inf) is not None

    derived, found = flow.fed_by({given}), set()
    for op in filter(step.analysis.roles.is_model, derived):
        if op.type in op_kinds.FINITE_TESTS and is_bad(op.inputs[0]):
            found.add(op)
        elif op.type.startswith("Select") and op.inputs[0][0] not in derived:
            # A step that fetches no loss may run only the gradient of a `where`.
            is_reached = op not in step.needed or any(map(is_bad, op.inputs[1:]))
            condition, port = op.inputs[0]
            if is_reached and not is_bad((op, 0)) and condition.output(port).shape != ():
                found.add(condition)
    return found
