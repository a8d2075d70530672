"""A record's tracker, which notes each statement's place, loop iteration and results."""

from __future__ import annotations

import itertools
from types import CodeType, FrameType
from typing import Mapping

from visualizable._naming.core.spelling import spell
from visualizable._source import returns
from visualizable._source.cache import per_code
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._source.include import Include
from visualizable._source.places import Loop, Place, Receiver, place_of
from visualizable._source.repeating import calls_builtin, takes_next_item
from visualizable._source.run_strings import RunString
from visualizable._source.wrapping import factory_of, is_wrapper
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import autograph, frames, live_values, value_structures
from visualizable._tensorflow.protos import structures

from .callees import Callee, Role, takes_anything
from .calls import Call, Expression, Iteration, Statement
from .decoration import DIRECT_METHODS, SETUP_METHODS
from .instances import instance_of, self_in
from .notable_code import KINDS
from .running_calls import RunningCall
from .tracker import Tracker

_iteration_ids = itertools.count()
# A loop of one call looks like one statement if it has no source, or its variable seems not to
# change. In a record that is never left, that would grow for ever.
_MOST_EXPRESSIONS = 4096


class RecordingTracker(Tracker):
    """Follows every included call of one thread."""

    _follows_all = True

    def __init__(
        self, include: Include, around: set[int], hides_around: bool, outer: Expression | None
    ) -> None:
        super().__init__(outer)
        self._include = include
        self._around = around  # These are the ids of the frames in which recording began.
        self._hides_around = hides_around

    def settle(self) -> None:
        """Read what the last statements assigned, as no later request may come to prompt it."""
        for running in list(self._running):
            self._read_receivers(running)

    def release(self, frame: FrameType | None) -> None:
        """Let go of the frames that are not waiting for `frame`, and so of their locals."""
        waiting = set(map(id, with_callers(frame)))
        self.settle()
        self._leave(sum(id(running.frame) in waiting for running in self._running))
        for running in self._running:
            if running.callee_id not in waiting:
                running.forget_callee()

    def _includes(self, frame: FrameType, code: CodeType) -> bool:
        if id(code) in self._passed_over:
            return False
        if frames.is_library(code):
            if id(code) not in KINDS:
                self._passed_over[id(code)] = code
            return False
        if self._hides_around and id(frame) in self._around:
            return False
        code = autograph.written_code(code)
        conversion = autograph.conversion_of(code)
        file = conversion.file if conversion else code.co_filename
        is_followed = file in self._include or keras_frames.is_application(file)
        if not (is_followed or conversion or id(code) in KINDS) and code is frame.f_code:
            self._passed_over[id(code)] = code  # Most such frames are Keras's.
        return is_followed and not _only_wraps(code)

    def _plain_call(self, frame: FrameType, code: CodeType, caller: Expression | None) -> Call:
        call = super()._plain_call(frame, code, caller)
        if id(frame) in self._around:
            call.name = None
        elif is_wrapper(code):
            call.name, call.is_wrapper = None, True
        elif _factory(code):
            _note_arguments(call, frame, code, read_locals(frame, exactly=True))
            call.function = _factory(code)
            call.name, call.is_block = spell(call.function), False
        elif call.name and code.co_argcount:
            local = read_locals(frame, exactly=True)
            _note_arguments(call, frame, code, local)
            thing = self_in(code, local)
            if thing is not None:
                call.instance, call.is_direct = instance_of(thing), code.co_name in DIRECT_METHODS
                self._name_instance(call, code.co_name, thing)
        return call

    def _name_instance(self, call: Call, method: str, thing: object) -> None:
        """Name an object's scope apart from its live name, which a record must not change."""
        caller, instance = call.caller, instance_of(thing)
        if caller is not None and caller.call.instance is not instance:
            if caller.site.callee == type(thing).__name__ or live_values.is_layer(thing):
                caller.callee = Callee(Role.TRACKED)
            if instance.recorded_as is None:
                is_made_here = method == "__init__" and caller.callee.role is Role.TRACKED
                target = caller.site.target if is_made_here else None
                instance.recorded_as = spell(target) if target else self._variable_holding(thing)
        call.instance_name = instance.variable or instance.recorded_as

    def _entered(self, running: RunningCall, code: CodeType) -> None:
        call, frame = running.call, running.frame
        if call.name is not None and not call.function:
            _note_arguments(call, frame, code, read_locals(frame, exactly=True))

    def _began(self, running: RunningCall, expression: Expression) -> None:
        """Add an expression to the running statement, or start a new statement with it."""
        place = place_of(running.frame, running.dialect)
        went_back = running.frame.f_lasti <= running.offset
        statement = running.expression.statement if running.expression else None
        if statement is None or statement.place is not place or (went_back and place.loops):
            self._read_receivers(running)
            caller = running.call.caller
            outer = caller.statement.iterations if caller is not None else ()
            before = statement.iterations[len(outer) :] if statement else ()
            iterations = _iterations(running, place, before) if place.loops else ()
            if statement is None or statement.place is not place or iterations != before:
                statement = Statement(place, outer + iterations)
        if went_back and len(statement.expressions) >= _MOST_EXPRESSIONS:
            statement = Statement(place, statement.iterations)
        expression.statement = statement
        statement.expressions.append(expression)

    def _ended(self, running: RunningCall) -> None:
        self._read_receivers(running)
        if running.call.function:
            running.call.returned = value_structures.describe(_returned(running.frame))

    def _read_receivers(self, running: RunningCall) -> None:
        """Note which ops the targets of a call's last statement hold now."""
        statement = running.expression.statement if running.expression else None
        if statement is not None and statement.place.receivers and not running.call.is_wrapper:
            local, global_ = read_locals(running.frame, exactly=True), running.frame.f_globals
            for receiver in statement.place.receivers:
                key = live_values.op_key(receiver.read(local, global_))
                if key is not None:
                    statement.received.append((receiver.name, key))


def _note_arguments(
    call: Call, frame: FrameType, code: CodeType, local: Mapping[str, object]
) -> None:
    """Describe a call's arguments, which its parameters still hold before its first op."""
    call.function, call.is_setup = code.co_name, code.co_name in SETUP_METHODS
    call.arguments = value_structures.describe_arguments(returns.arguments(frame.f_code, local))


def _returned(frame: FrameType) -> object:
    """Return what a finished frame returned, as far as its locals can tell."""
    if autograph.conversion_of(frame.f_code):
        return read_locals(frame, exactly=True).get(autograph.RETURNED)
    node = returns.returned_expression(frame)
    return node and returns.read(node, read_locals(frame, exactly=True), structures.HOLE)


@per_code
def _factory(code: CodeType) -> str:
    """Name the factory that a closure's calls are named after, or return "" if it has none."""
    conversion = autograph.conversion_of(code)
    written = conversion.inner_function(code) if conversion else code
    return (written and factory_of(written)) or ""


@per_code
def _only_wraps(code: CodeType) -> bool:
    """Say whether this is a decorator's wrapper that opens no scope, and so is not followed."""
    is_closure = bool(set(code.co_freevars) - {"__class__"})
    opens_scope = not {"name_scope", "variable_scope"}.isdisjoint(code.co_names)
    return is_closure and takes_anything(code) and not (opens_scope and is_wrapper(code))


def _has_turned(running: RunningCall, place: Place, local: Mapping[str, object]) -> bool:
    """Say whether a call has jumped back for a loop around `place`, and not for that statement."""
    frame = running.frame
    last = running.expression.statement if running.expression else None
    targets = tuple(id(target.read(local, frame.f_globals)) for target in place.receivers)
    before, running.targets = running.targets, targets
    if last is None or frame.f_lasti > running.offset:
        return False
    if last.place is not place:  # The head of an inner loop comes again after its body.
        inner = last.place.loops[len(place.loops) :]
        is_head = bool(inner) and getattr(inner[0].node, "lineno", None) == place.line
        return not (is_head and takes_next_item(frame))
    is_same = frame.f_lasti == running.offset
    return targets != before or not (
        takes_next_item(frame) or (is_same and calls_builtin(frame, local))
    )


def _iterations(
    running: RunningCall, place: Place, before: tuple[Iteration, ...]
) -> tuple[Iteration, ...]:
    """Return the iteration of each loop around `place`, given those of the call's last statement.

    Without tracing, a jump backwards shows a new one, and the loop variables show whose it is.
    """
    frame = running.frame
    local, global_ = read_locals(frame, exactly=True), frame.f_globals
    went_back, turned = frame.f_lasti <= running.offset, _has_turned(running, place, local)
    held = [[target.read(local, global_) for target in loop.variables] for loop in place.loops]
    identities = [tuple(map(id, loop_values)) for loop_values in held]
    # Loops nest, so those that both statements are in come first.
    shared = sum(iteration.loop.node is loop.node for iteration, loop in zip(before, place.loops))
    changed = [level for level in range(shared) if identities[level] != before[level].identities]
    # An inner loop's last statement may have assigned an outer one's variable, as `x = layer(x)`.
    last = running.expression.statement.place.receivers if running.expression else ()
    while changed[1:] and _only_assigned(before[changed[0]], identities[changed[0]], last):
        del changed[0]
    blind = (level for level in reversed(range(shared)) if turned and not held[level])
    # Without a jump backwards, a variable that changed was assigned in the body.
    first = next(iter(changed), next(blind, shared)) if went_back else shared
    iterations = [before[level]._replace(identities=identities[level]) for level in range(first)]
    for level in range(first, len(held)):
        number = before[level].number + 1 if level == first < shared else 0
        iterations.append(_iteration(place.loops[level], number, held[level]))
    return tuple(iterations)


def _only_assigned(at: Iteration, now: tuple[int, ...], targets: tuple[Receiver, ...]) -> bool:
    """Say whether each variable of a loop that has changed is one of some targets."""
    names = {target.name for target in targets}
    variables = zip(at.loop.variables, at.identities, now)
    return all(old == new or variable.name in names for variable, old, new in variables)


def _iteration(loop: Loop, number: int, held: list[object]) -> Iteration:
    """Start an iteration, labelled by its item if that has a name, or else by its number."""
    names = [receiver.name for receiver in loop.variables]
    texts = [RunString(text) for text in map(live_values.label, held) if text]
    counts = [
        f"{name}_{value}" if value == number else RunString(f"{name}_{value}")
        for name, value in zip(names, held)
        if type(value) is int
    ]
    label = [*texts, *counts, f"{names[-1] if names else 'turn'}_{number}"][0]
    variable = live_values.op_key(next(filter(live_values.is_variable, held), None))
    return Iteration(
        loop, number, spell(label), variable, tuple(map(id, held)), next(_iteration_ids)
    )
