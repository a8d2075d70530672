"""This module describes a call that the tracker meets for the first time: its name and options."""

from __future__ import annotations

import inspect
from types import CodeType, FrameType
from typing import Any

from visualizable._naming.core.spelling import spell
from visualizable._source.compiled.bytecode import assigned_locals
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._tensorflow.live import autograph

from .calls import Call, Expression, Invocation
from .decoration import DIRECT_METHODS, Decoration
from .instances import instance_of
from .notable_code import adopt_inner_code
from .running_calls import RunningCall


class CallDescriber:
    """The part of a tracker that names new calls. A record overrides it to name more of them."""

    _running: list[RunningCall]  # These are the tracked calls around the new one, outermost first.

    def _plain_call(self, frame: FrameType, code: CodeType, caller: Expression | None) -> Call:
        """Describe the call of a function that has no decorator of its own."""
        is_block = autograph.is_block(code)
        is_class_body = not code.co_flags & inspect.CO_NEWLOCALS
        nameless = is_block or is_class_body or code.co_name.startswith("<")
        call = Call(caller, None if nameless else spell(code.co_name), id(code))
        call.is_block = is_block
        return call

    def _decorated_call(
        self, code: CodeType, caller: Expression | None, announced: list[dict[str, Any]]
    ) -> Call:
        """Describe a decorated call from the locals of `dispatch.run`, once for each decorator."""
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

    def _apply(self, decoration: Decoration, call: Call, args: tuple[Any, ...]) -> None:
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

    def _name_instance(self, call: Call, method: str, thing: Any) -> None:
        """Name the scope of the object whose method is called."""
        instance = instance_of(thing)
        if instance.variable is None and call.caller is not None:
            instance.variable = self._variable_holding(thing)
        call.instance_name = instance.variable

    def _variable_holding(self, thing: Any) -> str | None:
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
