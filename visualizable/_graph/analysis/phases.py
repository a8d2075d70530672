"""The phase of each op: the model, its gradients, an update, or housekeeping such as a saver."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from visualizable._base.walks import reach
from visualizable._graph.analysis.costs.formulas import is_product
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port, Program
from visualizable._tensorflow.protos.op_kinds import (
    CHOICES,
    CONTROL_FLOW,
    HANDS_ON_VARIABLE,
    INITIALIZED_TESTS,
    VARIABLES,
)

from .gradient_ops import find_gradients
from .inner_gradients import find_inner
from .intermediates import find_intermediates

_SAVES = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|.*Initialized.*|Assert"
)
_WRITES_FILE = ("Save", "MergeV2Checkpoints")
_HANDS_ON = CHOICES | CONTROL_FLOW | HANDS_ON_VARIABLE


class Phases:
    """A program's gradients, updates and housekeeping. All its other ops are the model."""

    def __init__(self, program: Program, weights: Iterable[Op | None], stated: list[Port]) -> None:
        ops = program.ops
        self.variables = {*filter(None, weights), *(op for op in ops if op.type in VARIABLES)}
        inputs = [op for op in ops if flow.is_input(op) and op not in self.variables]
        #: These depend on an input's values, rather than on constants, shapes and variables alone.
        self.dependent = reach(
            inputs, lambda op: (user for user in op.consumers if user.type not in flow.SHAPE_OPS)
        )
        self.gradients = find_gradients(program, self.dependent)
        #: These keep the tensors of a forward loop or branch for its gradient.
        self.intermediates = find_intermediates(program, self.gradients)
        self.gradients -= self.intermediates
        #: The model goes on from these gradients, as a PDE's residual does, with those ops.
        self.inner_gradients, self.resumed = find_inner(self.gradients, stated)
        self.gradients |= self.inner_gradients
        #: An optimizer's steps are computed from gradients.
        self.updates = flow.fed_by(self.gradients, but_through=self.resumed)
        self.updates |= self._through_slots(inputs)
        #: Whether the graph has a training step.
        self.trains = any(map(flow.is_write, self.updates))
        for op in ops:  # An op that was only named like a gradient has no forward op.
            op.forward = op.forward if op in self.gradients or op in self.updates else None
        #: Housekeeping is initializers, savers, assignments, and all that feeds nothing else.
        self.housekeeping = self._housekeeping(ops) | self.intermediates

    def _through_slots(self, inputs: list[Op]) -> set[Op]:
        """Find the steps that a gradient reaches only by way of a slot, such as a momentum."""
        written = (op.inputs[0][0] for op in self.updates if flow.is_write(op))
        targets = reach(
            written, lambda op: flow.producers(op) if op.type in HANDS_ON_VARIABLE else ()
        )
        slots = targets & self.variables
        if slots:
            slots -= reach(self.gradients, flow.producers)
        if not slots:
            return set()
        reads = flow.with_reads(slots)
        # A weight that no gradient reads looks like a slot, but it meets the data directly.
        data = (op for op in inputs if op.shapes != ((),))  # A fed scalar is such as the rate.
        direct = reach(data, lambda op: set(op.consumers) - self.gradients)
        after = flow.fed_by(slots) - reads - direct
        writes = (op for op in after if flow.is_write(op) and op.inputs[0][0] not in reads)
        return reach(writes, lambda op: after.intersection(flow.producers(op))) - self.gradients

    def is_model(self, op: Op) -> bool:
        """Say whether an op is part of the forward computation."""
        return not (op in self.gradients or op in self.updates or op in self.housekeeping)

    def is_step(self, op: Op) -> bool:
        """Say whether an op groups updates, as the one does that a training loop runs."""
        return any(write in self.updates for write in op.controls if flow.is_write(write))

    def _housekeeping(self, ops: list[Op]) -> set[Op]:
        starts = (op for op in ops if flow.is_write(op) or _SAVES.fullmatch(op.type))
        found = reach(starts, _reading)
        found |= {
            op for op in ops if any(save.type.startswith(_WRITES_FILE) for save in op.controls)
        }
        found |= _after_tests(ops, found)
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


def _after_tests(ops: list[Op], housekeeping: set[Op]) -> set[Op]:
    """Return what only follows from tests of initialization, and goes into no arithmetic.

    Such are a session's report of what is not ready, and the `cond` of `initialized_value()`.
    """

    def following(op: Op) -> Iterator[Op]:
        for user in () if flow.is_write(op) else op.consumers:
            hands_on = user.type in _HANDS_ON
            if hands_on or not any(flow.is_float(output.dtype) for output in user.outputs):
                yield user

    after = reach((op for op in ops if op.type in INITIALIZED_TESTS), following)
    used = (
        op for op in after if any(u not in after and u not in housekeeping for u in op.consumers)
    )
    return after - reach(used, lambda op: after.intersection(flow.producers(op)))


def _reading(op: Op) -> list[Op]:
    """Housekeeping goes on past a restore or a test of initialization, but not an assignment."""
    return op.consumers if op.type.startswith("Restore") or "Initialized" in op.type else []
