"""Puts off the linking of a step that repeats the last, which is mostly never needed.

Linking an op costs a third as much as a small op does. So while each op has the type, the call site
and the variable of its like in a step that was linked, it is only kept in a journal. That is linked
as soon as anything differs, or if a listener needs the step when it ends.
"""

from __future__ import annotations

from bisect import bisect
from types import FrameType
from typing import Any, Callable, NamedTuple, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.protos.dtypes import NO_VALUE, RESOURCE

from . import op_frames
from .audience import Audience
from .eager_ops import CALL, CallSite, next_serial
from .linking import Linker
from .op_frames import Given, OpType
from .step_cutter import StepCutter

# A journal holds every tensor of its step. Beside a larger step, the linking hardly counts.
_MOST_BYTES, _MOST_EVENTS = 64 * 2**20, 20_000
_MOST_WAITED = 64  # At most so many steps that repeat nothing pass before the next try.


class _Event(NamedTuple):
    """What must be the same from step to step of an op, or of an action of a tape's."""

    kind: object
    site: CallSite | None
    handle: int | None = None  # the id of its first input, if that is a variable's handle
    variables: list[int] | None = None  # those that it was given, if it converts any argument


class RepeatedSteps:
    """Hands each op to the linker, and each action of a tape to the cutter, at once or later.

    A round runs from just after the op that shows a step to have ended, through the next such op.

    Attributes:
        is_on: Whether the listeners can do without the ops of a step.
    """

    def __init__(self, linker: Linker, cutter: StepCutter, audience: Audience) -> None:
        self._linker, self._cutter, self._audience = linker, cutter, audience
        self.is_on = False
        self._round: list[_Event] = []
        self._tail = 0  # From here on, the round's events belong to the next step.
        self._journal: list[tuple[Any, ...]] | None = None  # the arguments of the events so far
        self._learned: list[_Event] | None = None  # the next `_round`, while it is being linked
        self._serials: list[int] = []  # The learned events began at these.
        self._first, self._bytes = _Event(None, None), 0
        # A new round is learned once so many in a row have not been repeats.
        self._misses = self._patience = 1

    def op(
        self,
        kind: OpType,
        inputs: Sequence[Any],
        attrs: object,
        outputs: Sequence[Any],
        name: str | None,
        frame: FrameType,
    ) -> None:
        """Take an op that has run."""
        where, journal = self._linker.locate(frame), self._journal
        if journal is not None:
            expected, site, handle, variables = self._round[len(journal)]
            if (
                expected is kind
                and site == where[0]
                and (handle is None or handle == inputs[0]._id)
            ):
                given = () if variables is None else op_frames.given_inputs(kind, frame)
                if variables is None or variables == _variables(given):
                    journal.append((kind, inputs, attrs, tuple(outputs), where, given))
                    if len(journal) == len(self._round):
                        self._end_round(journal)
                    return
            self.catch_up()
        if self._learned is not None:
            self._learn(_event_of(kind, inputs, where[0], frame), outputs)
        self._linker.link(kind, inputs, attrs, outputs, where, None, name, frame)
        if self._cutter.endings:
            self._begin_round(_Event(kind, where[0]))

    def tape(self, action: Callable[..., None], site: CallSite | None, *arguments: object) -> None:
        """Take an action of a tape's: a method of the cutter with its arguments."""
        event, journal = _Event(action, site), self._journal
        if journal is not None and event == self._round[len(journal)]:
            return journal.append(arguments)
        self.catch_up()
        if self._learned is not None:
            self._learn(event, ())
        action(*arguments)

    def catch_up(self) -> None:
        """Link what has been put off. The rest of the round is linked as it runs."""
        journal, self._journal = self._journal, None
        if journal is not None:
            self._misses += 1
            self._play(journal, 0)
            self._cutter.endings.clear()

    def stop(self) -> None:
        """Catch up, and learn no more of this round."""
        self.catch_up()
        self._learned = None
        self._cutter.endings.clear()

    def _play(self, journal: Sequence[tuple[Any, ...]], start: int) -> None:
        for (kind, *_), arguments in zip(self._round[start:], journal[start:]):
            (kind if callable(kind) else self._linker.link)(*arguments)

    def _learn(self, event: _Event, outputs: Sequence[Any]) -> None:
        assert self._learned is not None
        self._learned.append(event)
        self._serials.append(next_serial())
        arrays = (one for one in outputs if one._datatype_enum() not in NO_VALUE)
        self._bytes += sum(one._num_elements() * max(one.dtype.size, 1) for one in arrays)
        is_call = isinstance(event.kind, OpType) and event.kind.name == CALL
        if is_call or self._bytes > _MOST_BYTES or len(self._learned) > _MOST_EVENTS:
            self._learned = None

    def _begin_round(self, first: _Event) -> None:
        """Choose how to take the next round, as the op `first` has ended a step or a pass."""
        learned, endings = self._learned, self._cutter.endings
        next_step = endings[0] if len(endings) == 1 else None
        self._learned = None
        endings.clear()
        if not self.is_on or next_step is None:
            return
        if learned and first == self._first:
            self._round, self._tail = learned, max(bisect(self._serials, next_step) - 1, 0)
        elif self._misses >= self._patience:
            self._learned, self._serials, self._first, self._bytes = [], [], first, 0
            self._misses, self._patience = 0, min(2 * self._patience, _MOST_WAITED)
            return
        if self._round and first[:2] == self._round[-1][:2]:
            self._journal = []
        else:
            self._misses += 1

    def _end_round(self, journal: Sequence[tuple[Any, ...]]) -> None:
        """Drop a round that has been repeated whole, unless a listener needs its step."""
        cutter, self._journal, self._misses, self._patience = self._cutter, None, 0, 2
        written: dict[int, Any] = {}
        results: list[Any] = []
        tapes = 0
        for (kind, _, handle, _), arguments in zip(self._round[: self._tail], journal):
            if type(kind) is OpType:
                if handle is not None and kind.is_write:
                    written[handle] = arguments[1][0]
            elif kind == cutter.take_gradient:
                results += (one for one in arguments[0] if type(one) is private.EagerTensor)
            else:
                tapes += (kind == cutter.enter_tape) - (kind == cutter.exit_tape)
        if self._audience.needs_step(list(written.values()), results):
            self._play(journal, 0)
        else:
            cutter.skip_step(tapes)
            self._play(journal, self._tail)
        cutter.endings.clear()
        self._journal = []


def _event_of(kind: OpType, inputs: Sequence[Any], site: CallSite, frame: FrameType) -> _Event:
    if kind.is_left_out:
        return _Event(kind, site)
    handle = inputs[0]._id if inputs and inputs[0]._datatype_enum() == RESOURCE else None
    given = op_frames.given_inputs(kind, frame)
    converts = any(type(value) is not private.EagerTensor for _, value in given)
    return _Event(kind, site, handle, _variables(given) if converts else None)


def _variables(given: Given) -> list[int]:
    return [value._handle._id for _, value in given if op_frames.is_variable(value)]
