"""Each op's role in one word, by which a page draws or hides it."""

from __future__ import annotations

import re

from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.structure.placement import PlacedVariable, shadows_of
from visualizable._naming.core.spelling import stem
from visualizable._tensorflow.protos.op_kinds import READS

from .roles import DETAIL, READ, Roles
from .variable_kinds import OPTIMIZER

_CONSTANT = re.compile(r"Const|Fill|ZerosLike|OnesLike|NoOp|.*Summary.*")
_SIZES = (*flow.SHAPE_OPS, "VariableShape", "TensorListElementShape", "TensorListLength")


def label_ops(program: Program, roles: Roles, variables: list[PlacedVariable]) -> dict[Op, str]:
    """Call each op "input", "variable", "read", "op", "gradient", "update" or "detail"."""
    asked = {op for op, _ in program.results}
    # Tracing ends a function in one `NoOp` that waits for all its writes, and is no training op.
    awaited = (other for op, _ in roles.results for other in op.controls)
    closing = {op for op in awaited if op.type == "NoOp" == stem(op.node.original)}
    kinds = {placed.op: placed.kind for placed in variables if placed.op is not None}
    counters = flow.with_reads(op for op, kind in kinds.items() if kind == OPTIMIZER)

    shadows = shadows_of(roles, variables)

    def label(op: Op) -> str:
        if op in kinds:
            is_hidden = kinds[op] == OPTIMIZER and op not in asked and op not in shadows
            return DETAIL if is_hidden else "variable"
        is_group = op.type == "NoOp" and not roles.following.isdisjoint(op.controls)
        if op in roles.following or (is_group and op not in closing):
            return "update"
        if flow.is_learning_phase(op) and op not in asked:
            return DETAIL
        if op in roles.dependent and flow.is_input(op):
            # One that only sets a variable, as Keras's `set_value` makes, is none of the model's.
            return DETAIL if op in roles.housekeeping and op not in roles.needed else "input"
        if op in closing and op not in asked:
            return DETAIL
        is_read = op.type in READS and kinds.keys() & flow.producers(op)
        if op not in asked and (is_read or _is_detail(op, roles, counters)):
            return READ if is_read else DETAIL
        is_update = op in roles.updates or (op.type == "NoOp" and roles.is_step(op))
        return "gradient" if op in roles.gradients else "update" if is_update else "op"

    return {op: label(op) for op in program.ops}


def _is_detail(op: Op, roles: Roles, counters: set[Op]) -> bool:
    """Say whether an op is housekeeping, a constant, or arithmetic on shapes.

    So is a write that only counts, into one of the `counters`: nothing that is drawn leads to it.
    """
    is_arithmetic = op.outputs and all("int" in output.dtype for output in op.outputs)
    is_needed_write = op in roles.needed and flow.is_write(op)
    is_wanted_write = op in roles.tallies or (is_needed_write and op.inputs[0][0] not in counters)
    return bool(
        (op in roles.housekeeping and not is_wanted_write)
        or (_CONSTANT.fullmatch(op.type) and not roles.is_step(op))
        or (is_arithmetic and op not in roles.dependent and op.returns is None)
        or op.type in _SIZES
    )
