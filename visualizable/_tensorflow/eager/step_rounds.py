"""What must be the same of each op, and of each action of a tape's, for a step to be a repeat."""

from __future__ import annotations

import weakref
from bisect import bisect
from itertools import takewhile
from types import FrameType
from typing import Any, Iterable, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.protos.dtypes import NO_VALUE, RESOURCE

from . import op_frames
from .eager_ops import CALL, CallSite, next_serial
from .linking import Where
from .op_frames import Given

# A journal holds every tensor of its step. Beside a larger step, the linking hardly counts.
_MOST_BYTES, _MOST_EVENTS = 64 * 2**20, 20_000
_LARGE = 2**15  # Holding a tensor with so many bytes costs more than a `Temporary` does.


class Temporary:
    """Stands in a journal for a large tensor inside a gradient, whose value no listener needs.

    Were it held, the next op could not use its memory again, which slows a step by a tenth.
    """

    def __init__(self, tensor: Any) -> None:
        self._real = weakref.ref(tensor)
        self._dtype, self._shape = tensor._datatype_enum(), tensor._shape_tuple()

    def _datatype_enum(self) -> object:
        return self._dtype

    def _shape_tuple(self) -> object:
        return self._shape

    @staticmethod
    def resolved(tensors: Iterable[Any]) -> list[Any]:
        """Put back each real tensor that is still alive, as a later op may be given it."""
        reals = ((one, one._real() if type(one) is Temporary else None) for one in tensors)
        return [one if real is None else real for one, real in reals]


class RoundEvent:
    """One op or action of a round.

    Attributes:
        kind: An op's `OpType`, or the cutter's method for an action.
        reported: An op's type as the callback has it.
        callers: The user's innermost frame around it, and the others that have moved since the op
            before. Each has its depth from a function of the callback's.
        handle: The id of its first input, if that is a variable's handle.
        variables: The ids of those that it was given, or None if it converts no argument.
        differentiator: The depth of the frame that has its forward op's attributes. It is 0 unless
            that op is another than for the op before.
        is_plain: Whether it has none of these three.
        has_temporaries: Whether it is a gradient's op without state, and has a large tensor.
    """

    reported: str | bytes = ""
    callers: Sequence[op_frames.Caller] = ()
    scope, is_gradient, has_forward = "", False, False
    handle: int | None = None
    variables: list[int] | None = None
    differentiator, is_plain, has_temporaries = 0, True, False

    def __init__(self, kind: Any, site: CallSite | None) -> None:
        self.kind, self.site = kind, site

    def is_like(self, kind: object, site: CallSite | None) -> bool:
        return bool(self.kind == kind and self.site == site)


class Round:
    """The events from just after the op that shows a step to have ended, through the next such op.

    Attributes:
        first: That earlier op.
        tail: The numbers of the events that belong to the next step, once the round is closed.
        is_fit: Whether a journal can stand in for the linking of all its events.
    """

    def __init__(self, first: RoundEvent) -> None:
        self.first, self.is_fit = first, True
        self.events: list[RoundEvent] = []
        self.tail: list[int] = []
        self._serials: list[int] = []  # The events began at these.
        self._bytes = 0
        self._forward: object = None
        self._callers: Sequence[op_frames.Caller] = ()  # those of the last op

    def add(self, event: RoundEvent) -> None:
        self.events.append(event)
        self._serials.append(next_serial())
        self.is_fit &= len(self.events) <= _MOST_EVENTS

    def add_op(
        self,
        reported: str | bytes,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        where: Where,
        callback: FrameType,
    ) -> None:
        """Add the op that the frame of a callback is being told of."""
        kind, (site, scope, is_gradient, forward) = op_frames.op_type(reported), where
        event = RoundEvent(kind, site)
        event.reported, event.scope, event.is_gradient = reported, scope, is_gradient
        callers, differentiator = op_frames.callers_of(callback, 1)
        event.callers, self._callers = _moved(callers, self._callers), callers
        event.has_forward = forward is not None
        if forward is not None and forward is not self._forward:
            event.differentiator, self._forward = differentiator, forward
        if not kind.is_left_out:
            if inputs and inputs[0]._datatype_enum() == RESOURCE:
                event.handle = inputs[0]._id
            given = op_frames.given_inputs(kind, op_frames.op_function(callback.f_back or callback))
            if any(type(value) is not private.EagerTensor for _, value in given):
                event.variables = variables_in(given)
        event.is_plain = (event.handle, event.variables, event.differentiator) == (None, None, 0)
        if is_gradient and not kind.has_state:
            event.has_temporaries = _size([*inputs, *outputs]) >= _LARGE
        self._bytes += _size(outputs)
        self.is_fit &= kind.name != CALL and self._bytes <= _MOST_BYTES
        self.add(event)

    def outputs_at(self, ports: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """Return the numbers of the events and the outputs for some serials and outputs."""
        found = ((bisect(self._serials, serial) - 1, output) for serial, output in ports)
        return [at for at in found if at[0] >= 0]

    def close(self, next_step: Iterable[int]) -> None:
        """Find the tail: the events with some serials, and the tapes' actions from then on."""
        events, self._forward = self.events, None
        found = {bisect(self._serials, serial) - 1 for serial in next_step} - {-1}
        first = min(found, default=len(events))
        if first and not events[first - 1].reported:  # A tape is announced, and then entered.
            first -= 1
        actions = (number for number in range(first, len(events)) if not events[number].reported)
        self.tail = sorted({*found, *actions, len(events) - 1})


def _size(tensors: Iterable[Any]) -> int:
    arrays = (one for one in tensors if one._datatype_enum() not in NO_VALUE)
    return sum(one._num_elements() * max(one.dtype.size, 1) for one in arrays)


def _moved(
    callers: Sequence[op_frames.Caller], before: Sequence[op_frames.Caller]
) -> Sequence[op_frames.Caller]:
    """Leave out the outer frames that still wait where they did. A look at one is slow."""
    pairs = zip(callers[:0:-1], before[::-1])
    waiting = sum(1 for _ in takewhile(lambda pair: pair[0][1:] == pair[1][1:], pairs))
    return callers[: len(callers) - waiting]


def variables_in(given: Given) -> list[int]:
    return [value._handle._id for _, value in given if op_frames.is_variable(value)]
