"""A function's bytecode as a list of words, in which `cfg.optimizer["rate"]` is one `Read`."""

from __future__ import annotations

import dis
from types import CodeType
from typing import Iterator, NamedTuple, Sequence

from visualizable._source.cache import nested_code

GLOBAL, CLOSURE, IMPORT = "global", "closure", "import"
_SCOPES = dict(LOAD_GLOBAL=GLOBAL, LOAD_NAME=GLOBAL, LOAD_DEREF=CLOSURE, IMPORT_NAME=IMPORT)
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_AFTER_A_KEY = ("CALL", "PRECALL", "LOAD_CONST", "LOAD_SMALL_INT")  # in `get(key, default)`


class Access(NamedTuple):
    """An attribute, or a key that is written as a string."""

    name: str
    is_key: bool = False


class Read(NamedTuple):
    """A variable and the steps from it.

    Without a `scope`, the steps start from a value that only a run would tell, such as an argument.
    Any other string in the code is such a read too, since it may be used as a key.
    """

    scope: str | None
    name: str
    steps: tuple[Access, ...]


def words_of(function: CodeType) -> Iterator[object]:
    """Yield what a function and those inside it do, without the names of locals or a docstring."""
    if any("get" in code.co_names for code in (function, *nested_code(function))):
        yield Read(None, "", (Access("get"),))  # `get("key")` is a key, but may be a method too.
    for code in (function, *nested_code(function)):
        rest = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
        while rest:
            first, scope = rest[0], _SCOPES.get(rest[0].opname)
            if scope == CLOSURE and first.argval not in function.co_freevars:
                scope = None
            if scope:
                del rest[0]
            steps = tuple(_take_steps(rest, first))
            if scope or steps:
                yield Read(scope, first.argval if scope else "", steps)
                continue
            del rest[0]
            if first.opcode in dis.hasconst:
                yield from _constant(code.co_consts[first.arg or 0])
            else:
                yield first.opname, first.argval if first.opcode in dis.hasname else first.arg


def _take_steps(rest: list[dis.Instruction], start: dis.Instruction) -> Iterator[Access]:
    """Take steps off the front of `rest`. In `(a if b else c).d`, the step is not one from `c`."""
    while rest and (rest[0] is start or not rest[0].is_jump_target):
        step, length = _step(rest[:3])
        if step is None:
            return
        del rest[:length]
        yield step


def _step(ahead: Sequence[dis.Instruction]) -> tuple[Access | None, int]:
    """Return the step that some instructions begin with, and how many of them it takes."""
    first, second, third = (*ahead, ahead[-1], ahead[-1])[:3]
    if first.opname in _ATTRIBUTE_LOADS:
        if first.argval == "get" and _is_text(second) and third.opname.startswith(_AFTER_A_KEY):
            return Access(second.argval, is_key=True), 2
        return Access(first.argval), 1
    if _is_text(first) and (second.opname == "BINARY_SUBSCR" or second.argrepr == "[]"):
        return Access(first.argval, is_key=True), 2
    return None, 0


def _is_text(instruction: dis.Instruction) -> bool:
    return instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str)


def _constant(value: object) -> Iterator[object]:
    if isinstance(value, CodeType) or (isinstance(value, str) and "<locals>" in value):
        yield "code"
    elif isinstance(value, str):
        yield from ("text", Read(None, "", (Access(value, is_key=True),)))
    elif isinstance(value, frozenset):  # Its order changes from process to process.
        yield sorted(map(ascii, value))
    else:
        yield ascii(value)
