"""Puts off the linking of a step that repeats the last, which is mostly never needed.

Linking an op costs a third as much as a small op does. So while each op has the type, the user's
lines and the variables of its like in a step that was linked, it is only kept in a journal. That is
linked as soon as anything differs, or if a listener needs the step when it ends.
"""

from __future__ import annotations

import sys
from typing import Any, Callable, Iterable, Sequence

from visualizable._tensorflow import private

from . import op_frames
from .audience import Audience
from .eager_ops import CallSite
from .linking import Linker
from .op_frames import Given
from .step_cutter import StepCutter
from .step_rounds import Round, RoundEvent, Temporary, variables_in

_frame_at = sys._getframe  # The callback is at depth 1, and its caller at 2.
_MOST_WAITED = 64  # At most so many rounds that repeat nothing pass before another is learned.


class RepeatedSteps:
    """Hands each op to the linker, and each action of a tape to the cutter, at once or later.

    Attributes:
        is_on: Whether the listeners can do without the ops of a step.
        journal: The arguments of the round's events so far, or None unless those are put off.
    """

    def __init__(self, linker: Linker, cutter: StepCutter, audience: Audience) -> None:
        self._linker, self._cutter, self._audience = linker, cutter, audience
        self.is_on = False
        self.journal: list[tuple[Any, ...]] | None = None
        self._events: list[RoundEvent] = []  # those of the round that the journal follows
        self._tail: list[int] = []
        self._left: list[tuple[int, int]] = []  # The next step may take these outputs of events.
        self._learning: Round | None = None
        self._forward: object = None  # the attributes of the op that was last differentiated
        self._temporaries: dict[int, Temporary] = {}  # those of the latest gradient, by their ids
        # A new round is learned once so many in a row have not been repeats.
        self._misses = self._patience = 1

    def defers(
        self, reported: str | bytes, inputs: Sequence[Any], attrs: object, outputs: Sequence[Any]
    ) -> bool:
        """Keep an op if it is the expected one, and say whether that is all there is to do.

        This is the cost of each op. It goes straight to the user's frames, as a walk costs as much
        as all the rest. So the callback must call it itself, as it must `op`.
        """
        journal: Any = self.journal
        event = self._events[len(journal)]
        if reported != event.reported:
            return False
        given: Given = ()
        try:
            for depth, code, offsets in event.callers:
                frame = _frame_at(depth)
                if frame.f_code is not code or frame.f_lasti not in offsets:
                    return False
            if not event.is_plain:
                if event.handle is not None and event.handle != inputs[0]._id:
                    return False
                if event.differentiator:
                    self._forward = _frame_at(event.differentiator).f_locals["attr_tuple"]
                if event.variables is not None:
                    given = op_frames.given_inputs(event.kind, op_frames.op_function(_frame_at(2)))
                    if event.variables != variables_in(given):
                        return False
        except (ValueError, KeyError):  # The stack is shallower, or has another frame there.
            return False
        if event.has_temporaries:
            known = self._temporaries
            inputs = [known.get(one._id, one) for one in inputs]
            outputs = [known.setdefault(one._id, Temporary(one)) for one in outputs]
        # The program may change a list of outputs, and most ops have one.
        journal.append((inputs, attrs, given, self._forward, *outputs))
        return event is not self._events[-1]

    def op(
        self,
        reported: str | bytes,
        inputs: Sequence[Any],
        attrs: object,
        outputs: Sequence[Any],
        name: str | None,
    ) -> None:
        """Take an op that has run, unless `defers` is done with it."""
        if self.journal is not None:
            if len(self.journal) == len(self._events):
                return self._end_round(self.journal)
            self.catch_up()
        kind, frame = op_frames.op_type(reported), op_frames.op_function(_frame_at(2))
        where = self._linker.locate(frame)
        if self._learning is not None and self._learning.is_fit:
            self._learning.add_op(reported, inputs, outputs, where, _frame_at(1))
        self._linker.link(kind, inputs, attrs, outputs, where, None, name, frame)
        if self._cutter.endings:
            self._begin_round(RoundEvent(kind, where[0]))

    def tape(self, action: Callable[..., None], site: CallSite | None, *arguments: object) -> None:
        """Take an action of a tape's: a method of the cutter with its arguments."""
        journal, self._temporaries = self.journal, {}
        if journal is not None and self._events[len(journal)].is_like(action, site):
            return journal.append(arguments)
        self.catch_up()
        if self._learning is not None and self._learning.is_fit:
            self._learning.add(RoundEvent(action, site))
        action(*arguments)

    def catch_up(self) -> None:
        """Link what has been put off. The rest of the round is linked as it runs."""
        journal, self.journal = self.journal, None
        if journal is not None:
            self._misses += 1
            self._play(journal, range(len(journal)))

    def stop(self) -> None:
        """Catch up, and learn no more of this round."""
        self.catch_up()
        self._learning = None

    def _play(self, journal: Sequence[tuple[Any, ...]], numbers: Iterable[int]) -> None:
        for number in numbers:
            event, entry = self._events[number], journal[number]
            if event.reported:
                inputs, attrs, given, forward, *outputs = entry
                if event.has_temporaries:
                    inputs, outputs = Temporary.resolved(inputs), Temporary.resolved(outputs)
                forward = forward if event.has_forward else None
                where: Any = (event.site, event.scope, event.is_gradient, forward)
                self._linker.link(event.kind, inputs, attrs, outputs, where, given)
            else:
                event.kind(*entry)
        self._cutter.endings.clear()

    def _begin_round(self, first: RoundEvent) -> None:
        """Choose how to take the next round, as the op `first` has ended a step or a pass."""
        learned, self._learning, endings = self._learning, None, self._cutter.endings
        next_step = endings[0] if len(endings) == 1 else None
        endings.clear()
        if not self.is_on or next_step is None:
            return
        if learned and learned.is_fit and learned.first.is_like(first.kind, first.site):
            learned.close(next_step)
            self._events, self._tail = learned.events, learned.tail
            self._left = learned.outputs_at(self._cutter.left)
        elif self._misses >= self._patience:
            self._learning = Round(first)
            self._misses, self._patience = 0, min(2 * self._patience, _MOST_WAITED)
            return
        if self._events and self._events[-1].is_like(first.kind, first.site):
            self.journal = []
        else:
            self._misses += 1

    def _end_round(self, journal: Sequence[tuple[Any, ...]]) -> None:
        """Drop a round that has been repeated whole, unless a listener needs its step."""
        cutter, self.journal, self._misses, self._patience = self._cutter, None, 0, 2
        written: dict[int, Any] = {}
        results = [one for at, output in self._left for one in journal[at][4 + output :][:1]]
        tapes = 0
        for number, event in enumerate(self._events):
            if event.reported:
                if event.handle is not None and event.kind.is_write:
                    written[event.handle] = journal[number][0][0]
            elif event.kind == cutter.take_gradient:
                results += (one for one in journal[number][0] if type(one) is private.EagerTensor)
            elif number not in self._tail:
                tapes += (event.kind == cutter.enter_tape) - (event.kind == cutter.exit_tape)
        if self._audience.needs_step(list(written.values()), results):
            self._play(journal, range(len(journal)))
        else:
            cutter.skip_step(tapes)
            self._play(journal, self._tail)
        self.journal = []
