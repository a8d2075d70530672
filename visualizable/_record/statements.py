"""A record notes where each statement is, which loop turn it ran in, and what it assigned."""

from __future__ import annotations

import inspect
import itertools
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .._naming.callees import Callee, Role
from .._naming.calls import Call, Expression
from .._naming.decoration import SETUP_METHODS, is_direct
from .._naming.instances import instance_of
from .._naming.spelling import spell
from .._naming.tracker import Running, Tracker
from .._source import returns
from .._source.cache import per_code
from .._source.frame_locals import read_locals
from .._source.places import Loop, Place, place_of
from .._tensorflow import autograph, frames, structures, values
from .include import Include

_turn_ids = itertools.count()


class Turn(NamedTuple):
    """One iteration of a loop."""

    loop: Loop
    number: int
    label: str
    variable: values.OpKey | None  # the TensorFlow variable that it works on
    identities: tuple[int, ...]  # of the loop variables' values
    id: int


class Statement:
    """One run of one whole expression. Its expressions are the tracker's `Expression`s."""

    __slots__ = ("place", "turns", "expressions", "received")

    def __init__(self, place: Place, turns: tuple[Turn, ...]) -> None:
        self.place = place
        self.turns = turns  # of all the loops on the stack, outermost first
        self.expressions: list[Expression] = []
        self.received: list[tuple[str, values.OpKey]] = []  # variable -> the op that it holds


class RecordingTracker(Tracker):
    """Follows every included call of one thread."""

    _follows_all = True

    def __init__(
        self, include: Include, around: set[int], hides_around: bool, outer: Expression | None
    ) -> None:
        super().__init__(outer)
        self._include = include
        self._around = around  # ids of the frames in which recording began
        self._hides_around = hides_around

    def settle(self) -> None:
        """Read what the last expressions assigned, as no later request may come to prompt it."""
        for running in list(self._running):
            self._read_receivers(running)

    def release(self, frame: FrameType | None) -> None:
        """Let go of the frames that are not waiting for `frame`, and so of their locals."""
        waiting = set()
        while frame is not None:
            waiting.add(id(frame))
            frame = frame.f_back
        self.settle()
        self._leave(sum(id(running.frame) in waiting for running in self._running))
        self.below = ()
        for running in self._running:
            running.callee = running.callee if id(running.callee) in waiting else None

    def _includes(self, frame: FrameType, code: CodeType) -> bool:
        if id(code) in self._passed_over:
            return False
        if frames.is_library(code):
            self._passed_over[id(code)] = code
            return False
        if self._hides_around and id(frame) in self._around:
            return False
        conversion = autograph.conversion_of(code)
        file = conversion.file if conversion else code.co_filename
        return file in self._include and not _only_wraps(code)

    def _plain_call(self, frame: FrameType, code: CodeType, caller: Expression | None) -> Call:
        call = super()._plain_call(frame, code, caller)
        if id(frame) in self._around:
            call.name = None
        elif call.name and code.co_argcount and code.co_varnames[0] == "self":
            thing = read_locals(frame).get("self")
            if thing is not None:
                call.instance, call.is_direct = instance_of(thing), is_direct(code.co_name)
                self._name_instance(call, code.co_name, thing)
        return call

    def _name_instance(self, call: Call, method: str, thing: Any) -> None:
        """Kept apart from the live name, which a record must not change."""
        caller, instance = call.caller, instance_of(thing)
        if caller is not None and caller.call.instance is not instance:
            if caller.site.callee == type(thing).__name__ or values.is_layer(thing):
                caller.callee = Callee(Role.TRACKED)
            if instance.recorded_as is None:
                is_made_here = method == "__init__" and caller.callee.role is Role.TRACKED
                target = caller.site.target if is_made_here else None
                instance.recorded_as = spell(target) if target else self._variable_holding(thing)
        call.instance_name = instance.variable or instance.recorded_as

    def _entered(self, running: Running, code: CodeType) -> None:
        """No op has been made in it yet, so its parameters still hold what they were given."""
        call, frame = running.call, running.frame
        if call.name is not None and not call.function:
            call.function, call.is_setup = code.co_name, code.co_name in SETUP_METHODS
            given = returns.arguments(frame.f_code, read_locals(frame))
            call.arguments = structures.describe_arguments(given)

    def _began(self, running: Running, expression: Expression) -> None:
        place = place_of(running.frame, running.dialect)
        last = running.expression
        went_back = running.frame.f_lasti <= running.offset
        statement = last.statement if last is not None else None
        if statement is None or statement.place is not place or (went_back and place.loops):
            self._read_receivers(running)
            caller = running.call.caller
            outer = caller.statement.turns if caller is not None else ()
            before = statement.turns[len(outer) :] if statement else ()
            turns = _turns(place, before, went_back, running.frame) if place.loops else ()
            if statement is None or statement.place is not place or turns != before:
                statement = Statement(place, outer + turns)
        expression.statement = statement
        statement.expressions.append(expression)

    def _ended(self, running: Running) -> None:
        self._read_receivers(running)
        if running.call.function:
            running.call.returned = structures.describe(_returned(running.frame))

    def _read_receivers(self, running: Running) -> None:
        statement = running.expression.statement if running.expression else None
        if statement is not None and statement.place.receivers:
            local, global_ = read_locals(running.frame), running.frame.f_globals
            held = [
                (r.name, values.op_key(r.read(local, global_))) for r in statement.place.receivers
            ]
            statement.received += [(name, key) for name, key in held if key is not None]


def _returned(frame: FrameType) -> Any:
    if autograph.conversion_of(frame.f_code):
        return read_locals(frame).get(autograph.RETURNED)
    expression = returns.returned_expression(frame)
    return expression and returns.read(expression, read_locals(frame), structures.HOLE)


@per_code
def _only_wraps(code: CodeType) -> bool:
    """A decorator's `wrapper(*args, **kwargs)` would put a scope around each call that it wraps."""
    spread = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    closes_over = set(code.co_freevars) - {"__class__"}
    return code.co_flags & spread == spread and code.co_argcount <= 1 and bool(closes_over)


def _turns(
    place: Place, before: tuple[Turn, ...], went_back: bool, frame: FrameType
) -> tuple[Turn, ...]:
    """The turn of each loop around `place`, given those of the function's last expression.

    Without tracing, a new turn shows in a jump backwards, and whose it is in the loop variables.
    """
    local, global_ = read_locals(frame), frame.f_globals
    held = [[one.read(local, global_) for one in loop.variables] for loop in place.loops]
    shared = 0
    while (
        shared < min(len(before), len(held))
        and before[shared].loop.node is place.loops[shared].node
    ):
        shared += 1
    changed = (i for i in range(shared) if tuple(map(id, held[i])) != before[i].identities)
    blind = (i for i in reversed(range(shared)) if not held[i])
    # Without a jump backwards, a variable that changed was assigned in the body.
    first = next(changed, next(blind, shared)) if went_back else shared
    turns = [
        turn._replace(identities=tuple(map(id, held[i]))) for i, turn in enumerate(before[:first])
    ]
    for index in range(first, len(held)):
        number = before[index].number + 1 if index == first < shared else 0
        turns.append(_turn(place.loops[index], number, held[index]))
    return tuple(turns)


def _turn(loop: Loop, number: int, held: list[Any]) -> Turn:
    """Named by what it iterates over where that has a name, and else by its number."""
    names = [receiver.name for receiver in loop.variables]
    texts = [text for text in map(values.label, held) if text]
    counts = [f"{name}_{value}" for name, value in zip(names, held) if type(value) is int]
    label = [*texts, *counts, f"{names[-1] if names else 'turn'}_{number}"][0]
    variable = next((values.op_key(value) for value in held if values.is_variable(value)), None)
    return Turn(loop, number, spell(label), variable, tuple(map(id, held)), next(_turn_ids))
