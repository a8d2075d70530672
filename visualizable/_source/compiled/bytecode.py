"""What the instructions around a running one say.

Bytecode cannot go stale and needs no file, so it answers wherever source is missing or long.
"""

from __future__ import annotations

import bisect
import dis
import re
from itertools import islice
from types import CodeType, FrameType
from typing import Callable, Iterator, Sequence

from visualizable._source.cache import per_code

from .frame_locals import with_callers

_FILLER = {"EXTENDED_ARG", "NOP", "NOT_TAKEN", "CACHE"}
_JUMPS = {"JUMP_FORWARD", "JUMP_ABSOLUTE"}
_COPIES = {"DUP_TOP", "COPY"}
_SWAPS = {"ROT_TWO", "SWAP"}
_CONTEXT_ENTRIES = {"SETUP_WITH", "BEFORE_WITH"}
_STORES = ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL")
_LOADS = ("LOAD_FAST", "LOAD_NAME", "LOAD_DEREF", "LOAD_GLOBAL")
_OPERATORS = ("BINARY_", "INPLACE_", "UNARY_")
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_CALLS = {"CALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_FUNCTION_EX"}
_ITERATING = {"FOR_ITER", "UNPACK_SEQUENCE", "UNPACK_EX", "LIST_EXTEND"}
# These run between `return value` and the return itself, on the way out of `try` and `with`.
_UNWINDING = {"POP_BLOCK"}
_MANGLED = re.compile(r"_[A-Za-z]\w*?(__\w+)")


class Instruction:
    """An instruction knows its neighbours, and answers questions about its result and inputs."""

    def __init__(self, code: CodeType, offset: int) -> None:
        self._offsets, self._all = _listing(code)
        self._index = max(bisect.bisect_right(self._offsets, offset) - 1, 0)
        if self._all[self._index].opname == "PRECALL":  # Python 3.11 runs some builtins from here.
            self._index += 1
        self.offset = self._all[self._index].offset

    @property
    def enters_context(self) -> bool:
        """Tell whether a `with` statement is calling `__enter__`."""
        if self._all[self._index].opname in _CONTEXT_ENTRIES:
            return True
        before = self._all[self._index - 1]
        return before.opname == "LOAD_SPECIAL" and before.argrepr == "__enter__"

    @property
    def is_in_place(self) -> bool:
        """Tell whether this instruction is the operator of `a += b`."""
        this = self._all[self._index]
        return this.opname.startswith("INPLACE_") or (
            this.opname == "BINARY_OP" and this.argrepr.endswith("=")
        )

    @property
    def spreads_arguments(self) -> bool:
        """Tell whether this instruction is a call with `*args` or `**kwargs`."""
        return self._all[self._index].opname == "CALL_FUNCTION_EX"

    @property
    def iterates(self) -> bool:
        """Tell whether this instruction takes items from an iterable."""
        return self._all[self._index].opname in _ITERATING

    @property
    def is_returned(self) -> bool:
        """Tell whether the function returns this instruction's result as it is."""
        after = (later for later in self._following() if later.opname not in _UNWINDING)
        return next(after).opname == "RETURN_VALUE"

    def stored_names(self) -> list[str]:
        """Return the simple targets that receive the result: `y`, `obj.y`, `d["y"]` or `p, q`."""
        after = list(islice(self._following(), 12))
        if after[0].opname in _COPIES:
            del after[0]
        if after[0].opname == "UNPACK_SEQUENCE":
            names = [name for later in after[1:] for name in _stored_or_blank(later)]
            names = names[: after[0].argval]
            return [_unmangle(name) for name in names] if all(names) else []
        return [_unmangle(name) for name in [_stored_name(after, self.is_in_place)] if name]

    def arguments(self) -> set[str]:
        """Return the variables that this call's arguments mention."""
        return self._mentioned(_LOADS)

    def literals(self) -> set[str]:
        """Return the strings that this call's arguments spell out."""
        return self._mentioned(("LOAD_CONST",))

    def _mentioned(self, loads: tuple[str, ...]) -> set[str]:
        """Return what `loads` push for this call or context manager, but not for inner calls."""
        index = self._index
        if self.enters_context:
            index -= 1
            while index > 0 and self._all[index].opname in {"LOAD_SPECIAL", "SWAP", "COPY"}:
                index -= 1
        if self._all[index].opname not in _CALLS:
            return set()
        names: set[str] = set()
        first = self._start_of_call(index)
        index -= 1
        while index >= first:
            instruction = self._all[index]
            if instruction.opname in _CALLS:
                index = self._start_of_call(index)
            elif instruction.opname.startswith(loads):
                names.update(_names(instruction))
            index -= 1
        return names

    def _start_of_call(self, index: int) -> int:
        """Walk back until the instructions passed have pushed just the call's one result."""
        height = 0
        while index > 0:
            height += _stack_effect(self._all[index])
            if height >= 1:
                break
            index -= 1
        return index

    def _following(self) -> Iterator[dis.Instruction]:
        index = self._index + 1
        while index < len(self._all):
            instruction = self._all[index]
            if instruction.opname in _JUMPS and instruction.argval > instruction.offset:
                index = bisect.bisect_left(self._offsets, instruction.argval)
            else:
                yield instruction
                index += 1
        yield self._all[self._index]  # This keeps callers from running off the end.


def passes_literal(frame: FrameType | None, text: str) -> bool:
    """Tell whether `frame`, or one that waits for it, is in a call that spells out `text`."""
    for caller in with_callers(frame):
        code = caller.f_code
        if text in code.co_consts and text in Instruction(code, caller.f_lasti).literals():
            return True
    return False


@per_code
def _listing(code: CodeType) -> tuple[list[int], list[dis.Instruction]]:
    offsets, kept = [], []
    prefix = None  # Before Python 3.10, a frame can rest on its instruction's EXTENDED_ARG.
    for instruction in dis.get_instructions(code):
        if instruction.opname == "EXTENDED_ARG" and prefix is None:
            prefix = instruction.offset
        if instruction.opname not in _FILLER:
            offsets.append(instruction.offset if prefix is None else prefix)
            kept.append(instruction)
            prefix = None
    return offsets, kept


@per_code
def parameters(code: CodeType) -> frozenset[str]:
    """Return the parameters of a function, but for `*args` and `**kwargs`."""
    return frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


@per_code
def loaded_names(code: CodeType) -> frozenset[str]:
    """Return the variables that `code` reads, or hands to an inner function."""
    loads = (load for load in _listing(code)[1] if "LOAD_FAST" in load.opname)
    return frozenset(name for load in loads for name in _names(load)) | frozenset(code.co_cellvars)


@per_code
def assigned_locals(code: CodeType) -> tuple[str, ...]:
    """Return the variables to which `code` assigns the result of a call."""
    listing = _listing(code)[1]
    return tuple(
        _names(store)[0]
        for before, store in zip(listing, listing[1:])
        if before.opname in _CALLS and store.opname.startswith(_STORES)
    )


def spelling_by_line(code: CodeType) -> dict[int, list[str]]:
    """Return the names and strings on each line, with which the code's source must agree."""
    return _by_line(code, _names)


def wording_by_line(code: CodeType) -> dict[int, list[str]]:
    """Return the names and strings on each line, and also its numbers and operators."""
    return _by_line(code, lambda instruction: _names(instruction) or _figures(instruction))


def _figures(instruction: dis.Instruction) -> list[str]:
    kind = instruction.opname
    if kind in _CONSTANTS and isinstance(instruction.argval, (int, float, tuple)):
        return [repr(instruction.argval)]
    return [kind + instruction.argrepr] if kind.startswith(_OPERATORS) else []


def _by_line(code: CodeType, words: Callable[[dis.Instruction], list[str]]) -> dict[int, list[str]]:
    starts = dict(dis.findlinestarts(code))
    lines: dict[int, list[str]] = {}
    line = None
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset, line)
        if line and instruction.opname not in {"MAKE_CELL", "LOAD_CLOSURE"}:
            lines.setdefault(line, []).extend(words(instruction))
    return {line: names for line, names in lines.items() if names}


def _stored_name(after: Sequence[dis.Instruction], in_place: bool) -> str | None:
    kinds = [instruction.opname for instruction in after] + ["", "", ""]
    if kinds[0].startswith(_STORES):
        return _names(after[0])[0]
    if in_place and kinds[0] in _SWAPS and kinds[1] == "STORE_ATTR":
        return str(after[1].argval)
    if not kinds[0].startswith(_LOADS) or len(_names(after[0])) != 1:
        return None
    last = 1
    while kinds[last] == "LOAD_ATTR":
        last += 1
    if kinds[last] == "STORE_ATTR":
        return str(after[last].argval)
    if kinds[last] in _CONSTANTS and kinds[last + 1] == "STORE_SUBSCR":
        key = after[last].argval
        return key if isinstance(key, str) else str(after[last - 1].argval)
    return None


def _stored_or_blank(instruction: dis.Instruction) -> list[str]:
    if instruction.opname == "STORE_FAST_LOAD_FAST":
        return [instruction.argval[0], ""]
    return _names(instruction) if instruction.opname.startswith(_STORES) else [""]


def _names(instruction: dis.Instruction) -> list[str]:
    """Return an instruction's names. Since Python 3.13, it can load or store two variables."""
    values = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    return [value for value in values if isinstance(value, str)]


def _stack_effect(instruction: dis.Instruction) -> int:
    """Return how the stack grows on the way through, where only one arm of a choice runs."""
    if instruction.opname in _JUMPS or instruction.opname.endswith("_OR_POP"):
        return -1
    return dis.stack_effect(instruction.opcode, instruction.arg)


def _unmangle(name: str) -> str:
    mangled = _MANGLED.fullmatch(name)
    return mangled.group(1) if mangled else name
