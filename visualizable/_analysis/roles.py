"""Each op is part of the model, of its gradients, of an update, or of the graph's upkeep."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterator

from .._naming.gradient_paths import is_in_gradient_scope
from .._tensorflow.graph_variables import VARIABLE_OPS
from . import flow
from .program import Op, Port, Program
from .variable_kinds import OPTIMIZER

if TYPE_CHECKING:
    from .analysis import Analysis

DETAIL, READ = HIDDEN = ("detail", "read")  # These are left out of a first picture.
_SAVES = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|.*Initialized.*|Assert"
)
_REPORTS = re.compile(r".*Summary.*|Print.*")
_CONSTANT = re.compile(r"Const|Fill|ZerosLike|OnesLike|NoOp|.*Summary.*")


class Roles:
    """A program's ops, sorted by what they are for."""

    def __init__(self, program: Program) -> None:
        ops, positions = program.ops, (variable.node for variable in program.facts.variables)
        self.variables = {program.top[position] for position in positions if position is not None}
        self.variables |= {op for op in ops if op.type in VARIABLE_OPS}
        self.gradients = {op for op in ops if op.forward or is_in_gradient_scope(op.name)}
        #: An optimizer's steps are computed from gradients.
        self.updates = flow.reach(self.gradients, lambda op: op.consumers) - self.gradients
        #: Upkeep is initializers, savers, assignments, and all that feeds nothing else.
        self.upkeep = self._upkeep(ops)
        #: These depend on an input's values, rather than on constants, shapes and variables alone.
        self.dependent = flow.reach(
            (op for op in ops if flow.is_input(op) and op not in self.variables),
            lambda op: (user for user in op.consumers if user.type not in flow.SHAPE_OPS),
        )
        #: The results are what the view was asked for, or else the model's last tensors.
        self.results = program.results or self._ends(ops)

    def is_model(self, op: Op) -> bool:
        """Say whether an op is part of the forward computation."""
        return not (op in self.gradients or op in self.updates or op in self.upkeep)

    def is_step(self, op: Op) -> bool:
        """Say whether an op groups updates, as the one does that a training loop runs."""
        return any(write in self.updates for write in op.controls if _writes(write))

    def _upkeep(self, ops: list[Op]) -> set[Op]:
        found = flow.reach((op for op in ops if _writes(op) or _SAVES.fullmatch(op.type)), _reading)
        found |= {op for op in ops if any(save.type.startswith("Save") for save in op.controls)}
        found |= self.updates
        users_left = {op: len(op.consumers) for op in ops}
        waiting = list(found)
        while waiting:
            for source in set(flow.producers(waiting.pop())):
                users_left[source] -= 1
                if not users_left[source] and source not in found and source not in self.gradients:
                    found.add(source)
                    waiting.append(source)
        return found - self.updates - self.variables

    def _ends(self, ops: list[Op]) -> list[Port]:
        """List the tensors of the model that no other op of the model takes."""
        reads = flow.with_reads(self.variables)

        def computes(op: Op) -> bool:
            is_aside = op.type in flow.SHAPE_OPS or _REPORTS.fullmatch(op.type)
            return self.is_model(op) and not is_aside

        ends = [
            op
            for op in ops
            if op.body is None and op.inputs and op.outputs and op not in reads and computes(op)
            if op.outputs[0].dtype not in ("string", "resource", "variant")
            if not any(map(computes, op.consumers))
        ]
        fed = [op for op in ends if op in self.dependent] or ends
        return [(op, port) for op in fed for port in range(len(op.outputs) if op.returns else 1)]


def _writes(op: Op) -> bool:
    return flow.WRITES.fullmatch(op.type) is not None


def _reading(op: Op) -> Iterator[Op]:
    """What follows a restore or a check of initialisation is upkeep too; an assignment's is not."""
    return iter(op.consumers if op.type.startswith("Restore") or "Initialized" in op.type else ())


def label_ops(analysis: Analysis) -> dict[Op, str]:
    """Call each op "input", "variable", "read", "op", "gradient", "update" or "detail"."""
    roles, asked = analysis.roles, {op for op, _ in analysis.program.results}
    kinds = {placed.op: placed.kind for placed in analysis.variables if placed.op is not None}

    def label(op: Op) -> str:
        if op in kinds:
            return DETAIL if kinds[op] == OPTIMIZER and op not in asked else "variable"
        if op in roles.dependent and flow.is_input(op):
            return "input"
        is_read = op.type in ("Identity", "ReadVariableOp") and kinds.keys() & flow.producers(op)
        if op not in asked and (is_read or _is_detail(op, analysis)):
            return READ if is_read else DETAIL
        is_update = op in roles.updates or (op.type == "NoOp" and roles.is_step(op))
        return "gradient" if op in roles.gradients else "update" if is_update else "op"

    return {op: label(op) for op in analysis.program.ops}


def _is_detail(op: Op, analysis: Analysis) -> bool:
    """Say whether an op is upkeep, a constant, or arithmetic on shapes."""
    roles = analysis.roles
    is_arithmetic = op.outputs and all("int" in output.dtype for output in op.outputs)
    return bool(
        (op in roles.upkeep and not (op in analysis.needed and _writes(op)))
        or (_CONSTANT.fullmatch(op.type) and not roles.is_step(op))
        or (is_arithmetic and op not in roles.dependent and op.returns is None)
        or op.type in flow.SHAPE_OPS
    )
