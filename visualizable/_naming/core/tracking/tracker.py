"""Reads from the Python stack which calls are running, and which expression of each."""

from __future__ import annotations

import functools
import inspect
from types import CodeType, FrameType
from typing import Container, Sequence

from visualizable._naming.core.faults import Warner
from visualizable._naming.core.spelling import spell
from visualizable._source.compiled.bytecode import assigned_locals
from visualizable._source.compiled.frame_locals import RESUMABLE, read_locals
from visualizable._source.sites import site_of
from visualizable._tensorflow.live import autograph

from . import frame_exits
from .callees import describe_callee
from .calls import Call, Expression, Invocation
from .decoration import DIRECT_METHODS, Decoration
from .instances import instance_of
from .notable_code import DISPATCH, INNER, KINDS, adopt_inner_code
from .running_calls import RunningCall

_warner = Warner()


class Tracker:
    """Follows the decorated calls of one thread. A record's subclass follows more."""

    _follows_all = False
    _around: Container[int] = ()  # The frames with these ids outlast the tracker.

    def __init__(self, outer: Expression | None = None) -> None:
        self._outer = outer  # This expression waits, in another thread, for this thread.
        self._running: list[RunningCall] = []
        self._passed_over: dict[int, CodeType] = {}  # Library code is never followed.
        self._depths: dict[FrameType, int] = {}

    def locate(self, frame: FrameType | None) -> tuple[Expression | None, Sequence[FrameType]]:
        """Return the innermost tracked expression that waits for `frame`, and the frames below."""
        frames, depth, notable = [], -1, False
        depths = self._depths
        # A record passes over only the library code that it has met, and never notable code.
        passed_over = self._passed_over if self._follows_all else None
        while frame is not None:
            frames.append(frame)
            # A generator may have been resumed from somewhere else; no other frame can move.
            if frame in depths and not frame.f_code.co_flags & RESUMABLE:
                depth = depths[frame]
                break
            if passed_over is None:
                notable = notable or id(frame.f_code) in KINDS
            else:
                notable = notable or id(frame.f_code) not in passed_over
            frame = frame.f_back
        frames.reverse()
        if depth < 0 or notable:
            return self._descend(frames, depth)
        if len(self._running) > depth + 1:
            self._leave(depth + 1)
        below = frames[1:]
        return self._expression(self._running[depth], below, None, []), below

    def dispatched(self, dispatch: FrameType) -> None:
        """Let go of the call that this frame of `dispatch.run` announced, as it has returned."""
        for depth, running in enumerate(self._running):
            if running.dispatch is dispatch:
                self._leave(depth)
                if depth:
                    self._running[-1].forget_if_called(dispatch.f_back)
                break

    def frame_of(self, call: Call) -> FrameType | None:
        """Return the frame of a call, or None if it is not running in this thread."""
        return next((running.frame for running in self._running if running.call is call), None)

    def close(self) -> None:
        """Let go of every frame."""
        self._leave(0)

    def _descend(
        self, frames: list[FrameType], depth: int
    ) -> tuple[Expression | None, Sequence[FrameType]]:
        """Enter the calls in `frames`, the first of which is known to be running at `depth`."""
        current = self._running[depth] if depth >= 0 else None
        start = 1 if current else 0
        dispatches: list[FrameType] = []  # These announce calls whose frames have yet to appear.
        for index in range(start, len(frames)):
            frame = frames[index]
            code = frame.f_code
            kind = KINDS.get(id(code))
            if kind is DISPATCH:
                dispatches.append(frame)
                continue
            if index and frames[index - 1].f_code is autograph.CONVERTED_CALL:
                code = autograph.original_code(frame)
                kind = KINDS.get(id(code))
            own = dispatches and _announcing(dispatches, code)
            is_inner = kind is INNER and (current or self._outer)
            if not (own or is_inner):
                if not (self._follows_all and self._includes(frame, code)):
                    continue
                code = autograph.written_code(code)
            caller = self._outer
            if current is not None:
                caller = self._expression(current, frames[start:index], frame, dispatches)
            current, depth = self._enter(frame, code, depth + 1, caller, own), depth + 1
            start, dispatches = index + 1, []
        self._leave(depth + 1)
        below = frames[start:]
        found = self._expression(current, below, None, dispatches) if current else self._outer
        return found, below

    def is_starting(self, name: str) -> bool:
        """Say whether a function of this name is running, and its scope has no name yet."""
        calls = (running.call for running in self._running if running.call.name == name)
        return any(all(scope.interior is None for scope in call.scopes.values()) for call in calls)

    def _includes(self, frame: FrameType, code: CodeType) -> bool:
        """Say whether to follow a frame that no decorator asks for."""
        return False

    def _entered(self, running: RunningCall, code: CodeType) -> None:
        """Note that a call is seen for the first time. `code` is what the user wrote."""

    def _began(self, running: RunningCall, expression: Expression) -> None:
        """Note that `expression` is about to replace `running.expression`."""

    def _ended(self, running: RunningCall) -> None:
        """Note that a call has returned, or is suspended."""

    def _enter(
        self,
        frame: FrameType,
        code: CodeType,
        depth: int,
        caller: Expression | None,
        dispatches: list[FrameType],
    ) -> RunningCall:
        """Make `frame` the running call at `depth`, unless it is that already."""
        if depth < len(self._running):
            known = self._running[depth]
            if known.frame is frame and known.call.caller is caller:
                return known
        self._leave(depth)
        if dispatches:
            call = self._decorated_call(code, caller, dispatches)
        else:
            call = self._plain_call(frame, code, caller)
        if dispatches or (code is not frame.f_code and KINDS.get(id(code)) is INNER):
            adopt_inner_code(frame.f_code)
        running = RunningCall(frame, call)
        self._running.append(running)
        self._depths[frame] = depth
        if dispatches and not frame.f_code.co_flags & RESUMABLE:
            running.dispatch = dispatches[-1]
        if frame_exits.reporter is not None and id(frame) not in self._around:
            running.watch = frame_exits.watch(frame, functools.partial(self._exited, depth))
        self._entered(running, code)
        return running

    def _exited(self, depth: int) -> None:
        """Drop a call whose frame is ending. This runs inside the user's `return`."""
        try:
            self._leave(depth)
        except Exception as error:
            _warner.fault(error)

    def _leave(self, depth: int) -> None:
        """Drop the running calls at `depth` and deeper."""
        while len(self._running) > depth:
            running = self._running.pop()
            del self._depths[running.frame]
            running.close()
            self._ended(running)

    def _expression(
        self,
        running: RunningCall,
        between: Sequence[FrameType],
        tracked: FrameType | None,
        dispatches: list[FrameType],
    ) -> Expression:
        """Return a call's expression. It is a new one if the offset or the callee's frame is."""
        callee = between[0] if between else tracked
        expression, offset = running.expression, running.frame.f_lasti
        if expression is None or running.callee_id != id(callee) or running.offset != offset:
            site = site_of(running.frame, running.dialect)
            decorated = dispatches[0].f_locals["decoration"] if dispatches else None
            thorough = self._follows_all or site.target is not None
            described = describe_callee(site, between, tracked is not None, decorated, thorough)
            expression = Expression(running.call, site, described)
            self._began(running, expression)
            running.expression, running.offset = expression, offset
            running.follow_callee(callee, id(callee) in self._around, is_last=tracked is None)
        return expression

    def _plain_call(self, frame: FrameType, code: CodeType, caller: Expression | None) -> Call:
        """Describe the call of a function that has no decorator of its own."""
        is_block = autograph.is_block(code)
        is_class_body = not code.co_flags & inspect.CO_NEWLOCALS
        nameless = is_block or is_class_body or code.co_name.startswith("<")
        call = Call(caller, None if nameless else spell(code.co_name), id(code))
        call.is_block = is_block
        return call

    def _decorated_call(
        self, code: CodeType, caller: Expression | None, dispatches: list[FrameType]
    ) -> Call:
        """Describe a decorated call from the locals of `dispatch.run`, once for each decorator."""
        announced = [dispatch.f_locals for dispatch in dispatches]
        invocation: Invocation | None = announced[-1]["invocation"]
        if invocation and invocation.call:
            invocation.call.caller = caller
            invocation.call.depth = caller.call.depth + 1 if caller else 0
            return invocation.call
        args = invocation.args if invocation else announced[-1]["args"]
        kwargs = invocation.kwargs if invocation else announced[-1]["kwargs"]
        name = announced[0]["decoration"].name
        call = Call(caller, None if name == "<lambda>" else spell(name), id(code))
        call.strings |= {value for value in (*args, *kwargs.values()) if isinstance(value, str)}
        for dispatch in reversed(announced):
            self._apply(dispatch["decoration"], call, args)
        if invocation:
            invocation.call = call
        adopt_inner_code(code)
        return call

    def _apply(self, decoration: Decoration, call: Call, args: tuple[object, ...]) -> None:
        """Give a call the options of one of its decorators."""
        call.renames_variables &= decoration.variables
        call.class_name = decoration.class_name or call.class_name
        call.class_scope = decoration.class_scope or call.class_scope
        if decoration.scope:
            call.name, call.scope_is_chosen = decoration.scope, True
        if decoration.takes_self and args and (decoration.class_name or not decoration.scope):
            call.instance = instance_of(args[0])
            call.is_direct = decoration.name in DIRECT_METHODS and not call.scope_is_chosen
            self._name_instance(call, decoration.name, args[0])

    def _name_instance(self, call: Call, method: str, thing: object) -> None:
        """Name the scope of the object whose method is called."""
        instance = instance_of(thing)
        if instance.variable is None and call.caller is not None:
            instance.variable = self._variable_holding(thing)
        call.instance_name = instance.variable

    def _variable_holding(self, thing: object) -> str | None:
        """Return the variable or attribute in which a tracked caller keeps an object."""
        for running in reversed(self._running):
            code, local = running.frame.f_code, read_locals(running.frame)
            holders = {name: local[name] for name in assigned_locals(code) if name in local}
            if running.call.instance is not None and code.co_argcount:
                holders = {**getattr(local.get(code.co_varnames[0]), "__dict__", {}), **holders}
            for name, value in holders.items():
                if value is thing and name.strip("_"):
                    return spell(name)
        return None


def _announcing(dispatches: list[FrameType], code: CodeType) -> list[FrameType]:
    """Return the frames of `dispatch.run` that announce a call of `code`."""
    return [frame for frame in dispatches if frame.f_locals["decoration"].code is code]
