"""The ops of the step that is running, and when they and their values are let go."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Iterable

from visualizable._tensorflow.types import Tensor

from .eager_listeners import MOST_OPS
from .eager_ops import INPUT, EagerOp, EagerPort, EagerStep, in_order

_MOST_BYTES = 256 * 2**20  # Beyond this, the oldest values from outside any training are dropped.
_FIRST_SWEEP = 4096


class Backlog:
    """Holds the ops since the last step.

    Attributes:
        step: The step so far. Its `ops` are listed only if `holds_ops`; else tensors own them.
        token: This marks the ops of the step. Any other op is outside it.
        keeps_last: Whether a step that has ended can still be viewed until the next ends.
    """

    def __init__(self) -> None:
        self.step, self.token = EagerStep(), object()
        self.holds_ops = self.keeps_last = False
        self._loose: list[weakref.ref[EagerOp]] = []  # the ops, if they are not held
        self._last: list[weakref.ref[EagerOp]] = []  # those of the step before
        self._room = self._next_sweep = _FIRST_SWEEP
        self._excused = 0  # So many ops ran before the step's first tape.
        self._values: deque[tuple[weakref.ref[EagerOp], int, int]] = deque()
        self._bytes = 0

    def add(self, op: EagerOp) -> bool:
        """Add an op, and say whether it is time to `sweep`."""
        op.step, op.is_kept = self.token, self.keeps_last
        if self.holds_ops:
            self.step.ops.append(op)
        else:
            self._loose.append(weakref.ref(op))
        self._room -= 1
        return self._room <= 0

    def ops(self) -> list[EagerOp]:
        """List the step's ops that anything still needs."""
        return in_order([*_alive(self._loose), *self.step.ops])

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

    def hold(self, op: EagerOp, port: int, tensor: Tensor, may_drop: bool = False) -> None:
        """Keep an output's value. One that outlasts the step must not keep the tensor alive."""
        kept = tensor._copy_to_device(tensor.device) if self.keeps_last else tensor
        op.values = {**op.values, port: kept}
        if may_drop and tensor._rank():
            size = tensor._num_elements() * max(tensor.dtype.size, 1)
            self._values.append((weakref.ref(op), port, size))
            self._bytes += size
            if self._bytes > _MOST_BYTES or len(self._values) > 2 * MOST_OPS:
                self._drop_oldest_values()

    def _drop_oldest_values(self) -> None:
        held = ((op(), port, size) for op, port, size in self._values)
        alive = deque((op, port, size) for op, port, size in held if op and port in op.values)
        self._bytes = sum(size for _, _, size in alive)
        while len(alive) > 1 and (self._bytes > _MOST_BYTES / 2 or len(alive) > MOST_OPS):
            op, port, size = alive.popleft()
            op.values = {at: value for at, value in op.values.items() if at != port}
            self._bytes -= size
        self._values = deque((weakref.ref(op), port, size) for op, port, size in alive)

    def split(self, last: int, tape: int | None, newest: EagerOp | None) -> list[EagerOp]:
        """Take out and return the ops that prepare the next step. `step.ops` lists the others.

        Args:
            last: The serial of the step's last op that is sure, such as its last update.
            tape: The serial at which the next step's tape was entered, if it has been.
            newest: The op that shows that the next step has begun, or None at the end.
        """
        old: dict[EagerOp, None] = {}
        new: dict[EagerOp, None] = {}
        for op in self.ops():
            sources = [source for source, _ in op.inputs]
            if op is newest or (tape is not None and op.serial > max(tape, last)):
                is_old = False
            elif op.written:  # A metric counts in a constant, which no step has computed.
                is_old = op.serial <= last or not any(one in new and one.descent for one in sources)
            else:
                is_old = op.serial <= last or any(one in old and one.descent for one in sources)
            (old if is_old else new)[op] = None
        self.step.ops = list(old)
        return list(new)

    def restart(self, going_on: Iterable[EagerOp] = ()) -> None:
        """Begin the next step with some ops. What they read of the last becomes an input."""
        ended, going_on = dict.fromkeys(self.ops()), list(going_on)
        self.step, self.token, self._loose, self._excused = EagerStep(), object(), [], 0
        for op in going_on:
            ended.pop(op, None)
        inputs: dict[EagerPort, EagerPort] = {}
        for op in going_on:
            for port in op.inputs:
                if port[0] in ended and port not in inputs:
                    inputs[port] = (stand_in(port), 0)
            op.inputs = [inputs.get(port, port) for port in op.inputs]
            op.forward = None if op.forward in ended else op.forward
            self.add(op)
        self._room = max(self._room, 1)
        for op in _alive(self._last):
            op.forget()
        self._last = list(map(weakref.ref, ended)) if self.keeps_last else []
        for op in ended:
            if not op.is_kept:
                op.forget()

    def hand_over(self) -> None:
        """Leave the ops so far to their tensors, as a record ends."""
        self.keeps_last, self._last = False, []

    def drop(self) -> None:
        """Forget every op of the step, which goes on without them."""
        step = self.step
        self.restart()
        for op in _alive(self._last):
            op.forget()
        self.step.tapes, self.step.began, self.step.is_whole = step.tapes, step.began, False
        self.step.updates, self._room = step.updates, _FIRST_SWEEP


def stand_in(port: EagerPort) -> EagerOp:
    """Return an input in the place of an output of an op that is left out."""
    op, number = port
    source = EagerOp(INPUT)
    source.site, source.note, source.namer = op.site, op.note, op.namer
    source.outputs = op.outputs[number : number + 1]
    source.values = {0: op.values[number]} if number in op.values else {}
    source.labels = {0: op.labels[number]} if number in op.labels else {}
    return source


def _alive(references: Iterable[weakref.ref[EagerOp]]) -> Iterable[EagerOp]:
    return filter(None, (reference() for reference in references))
