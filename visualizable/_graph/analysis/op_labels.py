"""Each op's role in one word, by which a page draws or hides it."""

from __future__ import annotations

import re

from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.structure.placement import PlacedVariable
from visualizable._tensorflow.protos.op_kinds import READS

from .roles import DETAIL, READ, Roles
from .variable_kinds import OPTIMIZER

_CONSTANT = re.compile(r"Const|Fill|ZerosLike|OnesLike|NoOp|.*Summary.*")


def label_ops(program: Program, roles: Roles, variables: list[PlacedVariable]) -> dict[Op, str]:
    """Call each op "input", "variable", "read", "op", "gradient", "update" or "detail"."""
    asked = {op for op, _ in program.results}
    kinds = {placed.op: placed.kind for placed in variables if placed.op is not None}

    def label(op: Op) -> str:
        if op in kinds:
            return DETAIL if kinds[op] == OPTIMIZER and op not in asked else "variable"
        if op in roles.dependent and flow.is_input(op):
            # One that only sets a variable, as Keras's `set_value` makes, is none of the model's.
            return DETAIL if op in roles.housekeeping and op not in roles.needed else "input"
        is_read = op.type in READS and kinds.keys() & flow.producers(op)
        if op not in asked and (is_read or _is_detail(op, roles)):
            return READ if is_read else DETAIL
        is_update = op in roles.updates or (op.type == "NoOp" and roles.is_step(op))
        return "gradient" if op in roles.gradients else "update" if is_update else "op"

    return {op: label(op) for op in program.ops}


def _is_detail(op: Op, roles: Roles) -> bool:
    """Say whether an op is housekeeping, a constant, or arithmetic on shapes."""
    is_arithmetic = op.outputs and all("int" in output.dtype for output in op.outputs)
    is_wanted_write = op in roles.tallies or (op in roles.needed and flow.is_write(op))
    return bool(
        (op in roles.housekeeping and not is_wanted_write)
        or (_CONSTANT.fullmatch(op.type) and not roles.is_step(op))
        or (is_arithmetic and op not in roles.dependent and op.returns is None)
        or op.type in flow.SHAPE_OPS
    )
