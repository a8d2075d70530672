"""Each `tf.Variable(...)` of a graph has an origin: its statement, and the calls that led there.

The origins form a tree of calls, with the variables as its leaves. Only calls that make variables
are in it, so other ops cannot change it. Nothing in it needs source, or depends on line numbers.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Hashable, Iterator, NamedTuple

from .._naming.notable_code import is_dispatch
from .._source.assignments import joined
from .._source.branches import fingerprint
from .._source.bytecode import Instruction
from .._source.frame_locals import with_callers
from .._source.sites import site_of
from .._tensorflow import frames, graphs
from .._tensorflow.dialect import TensorFlowDialect

DEFAULT_NAME = "Variable"
_DIALECT = TensorFlowDialect()


@dataclass(eq=False)
class Made:
    """A call or a variable, with the statement of the caller that made it."""

    caller: MadeCall | None
    offset: int  # of the statement's instruction in the caller's bytecode
    target: str  # the Python variable that receives it, or ""
    line: str  # `file:line`, which is only for messages
    title: str  # the parts of its variables' names that were chosen from outside it


@dataclass(eq=False)
class MadeCall(Made):
    """One call of a decorated function, or all the calls that a statement makes of another."""

    function: str
    owner: str  # the class of a decorated method's instance, or ""
    file: str
    fingerprint: str
    code: CodeType | None = None  # A stored call has none.
    calls: list[MadeCall] = field(default_factory=list)
    variables: list[MadeVariable] = field(default_factory=list)

    def walk(self) -> Iterator[MadeCall]:
        """Yield this call and all within it, each before those that it made."""
        waiting = [self]
        while waiting:
            call = waiting.pop()
            yield call
            waiting += reversed(call.calls)


@dataclass(eq=False)
class MadeVariable(Made):
    """One variable, with its live key and the key that it has without the decorators."""

    caller: MadeCall
    key: str
    plain: str
    name: str  # the plain key, without TensorFlow's numbers and the scopes of outer callers
    #: It keeps its plain key only because the decorators are switched off.
    is_spared: bool = field(default=False, init=False)

    @property
    def is_renamed(self) -> bool:
        """Say whether the decorators change its key when they are on."""
        return self.is_spared or self.key != self.plain


def new_root() -> MadeCall:
    """Return the call that stands for whatever started the program."""
    return MadeCall(None, 0, "", "", "", "", "", "", "")


class _Running(NamedTuple):
    """A frame of the user's on the way to a variable."""

    frame: FrameType
    dispatch: dict[str, Any] | None  # the locals of `dispatch.run`, if the call is decorated


class Origins:
    """The tree of one live graph."""

    def __init__(self, is_switched_off: bool) -> None:
        self.root, self._is_switched_off = new_root(), is_switched_off
        self.variables: dict[str, MadeVariable] = {}  # by live key
        self._calls: dict[Hashable, MadeCall] = {}

    def note(self, graph: Any, key: str, plain: str, frame: FrameType) -> None:
        """Add the variable that `frame` is making."""
        stack, parts = _stack(frame), graphs.without_numbers(graph, plain)
        call, statement = self.root, (0, "", "")
        for depth, running in enumerate(stack):
            identity: tuple[object, ...]
            identity = (call, statement[0], id(running.frame.f_code), _run_of(running))
            if running.dispatch and running.dispatch["invocation"]:
                identity = identity[2:]  # A generator is one call, whoever resumes it.
            if identity not in self._calls:
                title = _chosen_outside(parts, stack[depth:])
                self._calls[identity] = _new_call(call, statement, title, running)
            call, statement = self._calls[identity], _statement(running)
        name = _own_name(parts, stack)
        made = MadeVariable(call, *statement, "/".join(parts), key, plain, name)
        maker = stack[-1].dispatch if stack and self._is_switched_off else None
        made.is_spared = maker is not None and maker["decoration"].variables
        self.variables[key] = made
        call.variables.append(made)


def _stack(innermost: FrameType) -> list[_Running]:
    """List the user's frames, outermost first. A comprehension counts as its statement."""
    stack, dispatches = [], []
    for frame in reversed(list(with_callers(innermost))):
        code = frame.f_code
        if is_dispatch(code):
            dispatches.append(frame.f_locals)
        elif not frames.is_framework(frame) and not code.co_name.endswith(("comp>", "expr>")):
            own = [local for local in dispatches if local["decoration"].code is code]
            stack.append(_Running(frame, own[-1] if own else None))
            dispatches = [] if own else dispatches
    return stack


def _run_of(running: _Running) -> object:
    """Tell the calls of a decorated function apart. A generator is resumed many times in one."""
    local = running.dispatch
    return local and (local["invocation"].identity if local["invocation"] else local["identity"])


def _arguments(running: _Running) -> list[Any]:
    if running.dispatch is None:
        return []
    return [*running.dispatch["args"], *running.dispatch["kwargs"].values()]


def _new_call(
    caller: MadeCall, statement: tuple[int, str, str], title: str, running: _Running
) -> MadeCall:
    code, function = running.frame.f_code, running.frame.f_code.co_name
    file, owner = os.path.basename(code.co_filename), ""
    if running.dispatch is not None:
        decoration = running.dispatch["decoration"]
        function = getattr(decoration.function, "__qualname__", function).rpartition("<locals>.")[2]
        if decoration.takes_self and running.dispatch["invocation"] is None:
            owner = "".join(type(thing).__name__ for thing in _arguments(running)[:1])
    call = MadeCall(caller, *statement, title, function, owner, file, fingerprint(code), code)
    caller.calls.append(call)
    return call


def _statement(running: _Running) -> tuple[int, str, str]:
    """Return the offset, the target and the line of what a frame is running."""
    frame = running.frame
    instruction = Instruction(frame.f_code, frame.f_lasti)
    target = site_of(frame, _DIALECT).target if running.dispatch else None
    line = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
    return instruction.offset, target or joined(instruction.stored_names()) or "", line


def _spelled_in(stack: list[_Running]) -> set[str]:
    constants = (value for running in stack for value in running.frame.f_code.co_consts)
    return {part for value in constants if isinstance(value, str) for part in value.split("/")}


def _chosen_outside(parts: list[str], stack: list[_Running]) -> str:
    """Return `fc2` of `fc2/weights` for `dense(x, "fc2")`, whose own code spells only `weights`."""
    spelled = _spelled_in(stack) | {DEFAULT_NAME}
    return "/".join(part for part in parts if part not in spelled)


def _own_name(parts: list[str], stack: list[_Running]) -> str:
    """Leave out the leading scopes that a caller opened for itself, such as `train` or `eval`."""
    decorated = [depth for depth, running in enumerate(stack) if running.dispatch]
    innermost = decorated[-1] if decorated else len(stack) - 1
    passed = {value for running in stack for value in _arguments(running) if type(value) is str}
    outer = _spelled_in(stack[:innermost]) - _spelled_in(stack[innermost:]) - passed
    while len(parts) > 1 and parts[0] in outer:
        parts = parts[1:]
    return "/".join(parts)
