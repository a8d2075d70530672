"""The ops of the step that is running, and when they and their values are let go."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Iterable, Sequence

from visualizable._tensorflow.types import Tensor

from . import held_values
from .eager_listeners import MOST_OPS
from .eager_ops import INPUT, EagerOp, EagerPort, EagerStep, identity_of, in_order

_FIRST_SWEEP = 4096


class Backlog:
    """Holds the ops since the last step.

    Attributes:
        step: The step so far. Its `ops` are listed only if `holds_ops`; else tensors own them.
        token: This marks the ops of the step. Any other op is outside it.
        keeps_last: Whether a step that has ended can still be viewed until the next ends.
        bytes_left: Once so many more may be held, it is time to `trim`.
    """

    def __init__(self) -> None:
        self.step, self.token = EagerStep(), object()
        self.holds_ops = self.keeps_last = False
        self._loose: list[weakref.ref[EagerOp]] = []  # the ops, if they are not held
        self._last: list[weakref.ref[EagerOp]] = []  # those of the step before
        self._room = _FIRST_SWEEP
        self._excused = 0  # So many ops ran before the step's first tape.
        self.bytes_left = held_values.MOST_BYTES

    def add(self, op: EagerOp) -> bool:
        """Add an op, and say whether it is time to `sweep`."""
        op.step = self.token
        if self.keeps_last:
            op.is_kept = True
        if self.holds_ops:
            self.step.ops.append(op)
        else:
            self._loose.append(weakref.ref(op))
        self._room -= 1
        return self._room <= 0

    def ops(self) -> list[EagerOp]:
        """List the step's ops that anything still needs."""
        return in_order([*_alive(self._loose), *self.step.ops]) if self._loose else self.step.ops

    def begin_training(self, serial: int) -> None:
        """Note the step's first tape, from which on the ops count towards the limit."""
        self.step.began, self._excused = serial, len(self.step.ops)

    def sweep(self) -> list[EagerOp]:
        """List the ops of this step and the last that are still alive."""
        loose = list(_alive(self._loose))
        self._loose = list(map(weakref.ref, loose))
        count = len(loose) + len(self.step.ops) - self._excused
        self._room = min(max(count, _FIRST_SWEEP), MOST_OPS + 1 - count)
        return [*_alive(self._last), *loose, *self.step.ops]

    @property
    def is_full(self) -> bool:
        """Say whether the last `sweep` has found more ops than a step may have."""
        return self._room <= 0

    def hold(self, op: EagerOp, port: int, tensor: Tensor) -> None:
        """Keep an output's value. One that outlasts the step must not keep the tensor alive."""
        kept = _copy(tensor) if self.keeps_last or op.is_kept else tensor
        op.values = {**op.values, port: kept} if op.values else {port: kept}

    def trim(self, tape: int, passes: Sequence[EagerStep]) -> None:
        """Let go of the oldest values beyond the limit, also among the results of some passes."""
        self.bytes_left = held_values.MOST_BYTES // 4
        steps = [*passes, self.step, *self.step.undifferentiated[::-1]]
        held_values.drop_finite([*(step.results for step in steps), self.step.aside])
        held_values.drop_oldest([*_alive(self._last), *self.ops()], tape)

    def restart(self, going_on: Sequence[EagerOp] = ()) -> None:
        """Begin the next step with some ops. What they read of the last becomes an input."""
        ended, old = self.ops(), self.token
        self.step, self.token, self._loose, self._excused = EagerStep(), object(), [], 0
        for op in going_on:
            op.step = self.token
        _cut_off(going_on, lambda source: source.step is old)
        for op in going_on:
            is_kept = op.is_kept
            self.add(op)
            op.is_kept = is_kept
        self._room = max(self._room, 1)
        self.bytes_left = held_values.MOST_BYTES
        for op in _alive(self._last):
            op.forget()
        kept = [op for op in ended if op.is_kept and op.step is old]
        _cut_off(kept, lambda source: source.step is old and not source.is_kept)
        self._last = list(map(weakref.ref, kept)) if self.keeps_last else []
        for op in ended:
            if op.step is old and not op.is_kept:
                op.forget()

    def hand_over(self) -> None:
        """Leave the ops so far to their tensors, as a record ends."""
        self.keeps_last, self._last = False, []

    def let_go(self) -> None:
        """Hold the step's ops no longer. Those that a record has kept are left to their tensors."""
        self._loose += map(weakref.ref, self.step.ops)
        self.step.ops, self.step.results, self._excused = [], {}, 0
        self.step.undifferentiated, self.step.aside, self.step.left = [], {}, {}

    def drop(self) -> None:
        """Forget every op of the step, which goes on without them."""
        step, dropped = self.step, self.ops()
        if self.keeps_last:
            dropped = [*dropped, *_alive(self._last)]
        self.restart()
        for op in dropped:
            if self.keeps_last:
                op.forget()
            op.is_cut = True
        self.step.tapes, self.step.began, self.step.is_whole = step.tapes, step.began, False
        self.step.updates, self._room = step.updates[-1:], _FIRST_SWEEP


def _cut_off(ops: Iterable[EagerOp], is_left: Callable[[EagerOp], bool]) -> None:
    """Give some ops an input in the place of each output that they read of an op that is left."""
    inputs: dict[EagerPort, EagerPort] = {}
    for op in ops:
        for port in op.inputs:
            if port not in inputs and is_left(port[0]):
                inputs[port] = (stand_in(port), 0)
        if inputs:
            op.inputs = [inputs.get(port, port) for port in op.inputs]
        if op.forward is not None and is_left(op.forward):
            op.forward = None


def _copy(tensor: Any) -> Tensor:
    """Return another tensor with the same memory."""
    copy: Tensor = tensor._copy_to_device(tensor.device)
    return copy


def stand_in(port: EagerPort) -> EagerOp:
    """Return an input in the place of an output of an op that is left out."""
    op, number = port
    source = EagerOp(INPUT)
    source.site, source.note, source.namer = op.site, op.note, op.namer
    source.identity = identity_of(port)
    source.outputs = op.outputs[number : number + 1]
    source.values = {0: op.values[number]} if number in op.values else {}
    source.held_bytes, source.is_dropped = op.held_bytes, op.is_dropped
    source.labels = {0: op.labels[number]} if number in op.labels else {}
    return source


def _alive(references: Iterable[weakref.ref[EagerOp]]) -> Iterable[EagerOp]:
    return filter(None, (reference() for reference in references))
