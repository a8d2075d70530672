"""Each op is part of the model, of its gradients, of an update, or of the graph's upkeep."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterable, Iterator

from visualizable._graph.analysis.costs.formulas import is_product
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._tensorflow.protos.graph_variables import VARIABLE_OPS

from . import outputs
from .gradient_ops import find_gradients
from .variable_kinds import OPTIMIZER

if TYPE_CHECKING:
    from .analysis import Analysis

DETAIL, READ = HIDDEN = ("detail", "read")  # These are left out of a first picture.
_SAVES = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|.*Initialized.*|Assert"
)
_CONSTANT = re.compile(r"Const|Fill|ZerosLike|OnesLike|NoOp|.*Summary.*")


class Roles:
    """A program's ops, sorted by what they are for."""

    def __init__(self, program: Program, weights: Iterable[Op | None]) -> None:
        ops = program.ops
        self.variables = {*filter(None, weights), *(op for op in ops if op.type in VARIABLE_OPS)}
        inputs = [op for op in ops if flow.is_input(op) and op not in self.variables]
        #: These depend on an input's values, rather than on constants, shapes and variables alone.
        self.dependent = flow.reach(
            inputs,
            lambda op: (user for user in op.consumers if user.type not in flow.SHAPE_OPS),
        )
        self.gradients = find_gradients(program, self.dependent)
        #: An optimizer's steps are computed from gradients.
        self.updates = flow.fed_by(self.gradients)
        self.updates |= self._through_slots(inputs)
        #: Whether the graph has a training step.
        self.trains = any(map(flow.is_write, self.updates))
        for op in ops:  # An op that was only named like a gradient has no forward op.
            op.forward = op.forward if op in self.gradients or op in self.updates else None
        #: Upkeep is initializers, savers, assignments, and all that feeds nothing else.
        self.upkeep = self._upkeep(ops)
        ends, stated = outputs.last_ops(program, self), program.results or outputs.returned(program)
        #: The results are what the view was asked for, or else the model's last tensors.
        self.results = stated or outputs.choose(ends, self)
        self.has_stated_results = bool(stated)
        #: This is the whole forward computation, also where the results need only a part of it.
        self.forward = set(filter(self.is_model, outputs.forward_ops(ends, stated, self)))
        #: These are the updates and whatever only they need, such as a decaying rate.
        self.stepping = flow.reach(self.updates, self._before_update)

    def _through_slots(self, inputs: list[Op]) -> set[Op]:
        """Find the steps that a gradient reaches only by way of a slot, such as a momentum."""
        written = (op.inputs[0][0] for op in self.updates if flow.is_write(op))
        targets = flow.reach(
            written, lambda op: flow.producers(op) if op.type in flow.READS else ()
        )
        slots = targets & self.variables
        if slots:
            slots -= flow.reach(self.gradients, flow.producers)
        if not slots:
            return set()
        reads = flow.with_reads(slots)
        # A weight that no gradient reads looks like a slot, but it meets the data directly.
        direct = flow.reach(inputs, lambda op: set(op.consumers) - self.gradients)
        after = flow.fed_by(slots) - reads - direct
        writes = (op for op in after if flow.is_write(op) and op.inputs[0][0] not in reads)
        return (
            flow.reach(writes, lambda op: after.intersection(flow.producers(op))) - self.gradients
        )

    def _before_update(self, op: Op) -> set[Op]:
        return set(flow.producers(op)) - self.forward - self.gradients

    def is_model(self, op: Op) -> bool:
        """Say whether an op is part of the forward computation."""
        return not (op in self.gradients or op in self.updates or op in self.upkeep)

    def is_step(self, op: Op) -> bool:
        """Say whether an op groups updates, as the one does that a training loop runs."""
        return any(write in self.updates for write in op.controls if flow.is_write(write))

    def _upkeep(self, ops: list[Op]) -> set[Op]:
        found = flow.reach(
            (op for op in ops if flow.is_write(op) or _SAVES.fullmatch(op.type)), _reading
        )
        found |= {op for op in ops if any(save.type.startswith("Save") for save in op.controls)}
        found |= self.updates
        users_left = {op: len(op.consumers) for op in ops}
        # A loss may feed nothing but a running total. What it is made of is still the model.
        kept = {*self.gradients, *(op.forward for op in self.gradients)}
        kept.update(op for op in self.dependent if is_product(op.type))
        waiting = list(found)
        while waiting:
            for source in set(flow.producers(waiting.pop())):
                users_left[source] -= 1
                if not users_left[source] and source not in found and source not in kept:
                    found.add(source)
                    waiting.append(source)
        return found - self.updates - self.variables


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
        (op in roles.upkeep and not (op in analysis.needed and flow.is_write(op)))
        or (_CONSTANT.fullmatch(op.type) and not roles.is_step(op))
        or (is_arithmetic and op not in roles.dependent and op.returns is None)
        or op.type in flow.SHAPE_OPS
    )
