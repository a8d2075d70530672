"""What the instructions around a running one say.

Bytecode cannot go stale and needs no file, so it answers wherever source is missing or long.
"""

from __future__ import annotations

import bisect
import dis
import re
from itertools import islice
from types import CodeType, FrameType
from typing import Iterator, Sequence

from .cache import per_code

_FILLER = {"EXTENDED_ARG", "NOP", "NOT_TAKEN", "CACHE"}
_JUMPS = {"JUMP_FORWARD", "JUMP_ABSOLUTE"}
_COPIES = {"DUP_TOP", "COPY"}
_SWAPS = {"ROT_TWO", "SWAP"}
_CONTEXT_ENTRIES = {"SETUP_WITH", "BEFORE_WITH"}
_STORES = ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL")
_LOADS = ("LOAD_FAST", "LOAD_NAME", "LOAD_DEREF", "LOAD_GLOBAL")
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_CALLS = {"CALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_FUNCTION_EX"}
# What runs between `return value` and the return itself, on the way out of `try` and `with`.
_UNWINDING = {"POP_BLOCK"}
_MANGLED = re.compile(r"_[A-Za-z]\w*?(__\w+)")


class Instruction:
    """One instruction, among its neighbours."""

    def __init__(self, code: CodeType, offset: int) -> None:
        self._offsets, self._all = _listing(code)
        self._index = self._index_at(offset)
        if self._all[self._index].opname == "PRECALL":  # 3.11 runs some builtins from here
            self._index += 1

    @property
    def enters_context(self) -> bool:
        """Whether a `with` statement is calling `__enter__`."""
        if self._all[self._index].opname in _CONTEXT_ENTRIES:
            return True
        before = self._all[self._index - 1]
        return before.opname == "LOAD_SPECIAL" and before.argrepr == "__enter__"

    @property
    def is_in_place(self) -> bool:
        """Whether this is the operator of `a += b`."""
        this = self._all[self._index]
        return this.opname.startswith("INPLACE_") or (
            this.opname == "BINARY_OP" and this.argrepr.endswith("=")
        )

    @property
    def spreads_arguments(self) -> bool:
        """Whether this is a call with `*args` or `**kwargs`."""
        return self._all[self._index].opname == "CALL_FUNCTION_EX"

    @property
    def is_returned(self) -> bool:
        """Whether the function returns this instruction's result as it is."""
        after = (one for one in self._following() if one.opname not in _UNWINDING)
        return next(after).opname == "RETURN_VALUE"

    def stored_names(self) -> list[str]:
        """The simple targets that receive the result: `y`, `obj.y`, `d["y"]` or `p, q`."""
        after = list(islice(self._following(), 12))
        if after[0].opname in _COPIES:
            del after[0]
        if after[0].opname == "UNPACK_SEQUENCE":
            names = [name for one in after[1:] for name in _stored_or_blank(one)]
            names = names[: after[0].argval]
            return [_unmangle(name) for name in names] if all(names) else []
        return [_unmangle(name) for name in [_stored_name(after, self.is_in_place)] if name]

    def arguments(self) -> set[str]:
        """The variables that this call's arguments mention."""
        return self._mentioned(_LOADS)

    def literals(self) -> set[str]:
        """The strings that this call's arguments spell."""
        return self._mentioned(("LOAD_CONST",))

    def _mentioned(self, loads: tuple[str, ...]) -> set[str]:
        """Inner calls are left out. For a `with` statement, the call made its context manager."""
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
            one = self._all[index]
            if one.opname in _CALLS:
                index = self._start_of_call(index)
            elif one.opname.startswith(loads):
                names.update(_names(one))
            index -= 1
        return names

    def _start_of_call(self, index: int) -> int:
        """Walk back until the instructions passed have pushed just the call's one result."""
        height = 0
        while index > 0:
            one = self._all[index]
            if one.opname in _JUMPS:
                height -= 1  # only one arm of `a if test else b` runs
            else:
                height += _stack_effect(one)
            if height >= 1:
                break
            index -= 1
        return index

    def _following(self) -> Iterator[dis.Instruction]:
        index = self._index + 1
        while index < len(self._all):
            one = self._all[index]
            if one.opname in _JUMPS and one.argval > one.offset:
                index = bisect.bisect_left(self._offsets, one.argval)
            else:
                yield one
                index += 1
        yield self._all[self._index]  # keeps callers from running off the end

    def _index_at(self, offset: int) -> int:
        return max(bisect.bisect_right(self._offsets, offset) - 1, 0)


def passes_literal(frame: FrameType | None, text: str) -> bool:
    """Whether `frame`, or one that waits for it, is in a call that spells out `text`."""
    while frame is not None:
        code = frame.f_code
        if text in code.co_consts and text in Instruction(code, frame.f_lasti).literals():
            return True
        frame = frame.f_back
    return False


@per_code
def _listing(code: CodeType) -> tuple[list[int], list[dis.Instruction]]:
    offsets, kept = [], []
    prefix = None  # before 3.10 a frame can rest on the EXTENDED_ARG of its instruction
    for one in dis.get_instructions(code):
        if one.opname == "EXTENDED_ARG" and prefix is None:
            prefix = one.offset
        if one.opname not in _FILLER:
            offsets.append(one.offset if prefix is None else prefix)
            kept.append(one)
            prefix = None
    return offsets, kept


@per_code
def loaded_names(code: CodeType) -> frozenset[str]:
    """The variables that `code` reads, or hands to an inner function."""
    loads = (one for one in _listing(code)[1] if "LOAD_FAST" in one.opname)
    return frozenset(name for one in loads for name in _names(one)) | frozenset(code.co_cellvars)


@per_code
def assigned_locals(code: CodeType) -> tuple[str, ...]:
    """The variables that `code` assigns the result of a call to. Loop variables are not."""
    listing = _listing(code)[1]
    return tuple(
        _names(store)[0]
        for before, store in zip(listing, listing[1:])
        if before.opname in _CALLS and store.opname.startswith(_STORES)
    )


def spelling_by_line(code: CodeType) -> dict[int, list[str]]:
    """The names and strings on each line: what source must agree with to be this code's."""
    starts = dict(dis.findlinestarts(code))
    lines: dict[int, list[str]] = {}
    line = None
    for one in dis.get_instructions(code):
        line = starts.get(one.offset, line)
        if line and one.opname not in {"MAKE_CELL", "LOAD_CLOSURE"}:
            lines.setdefault(line, []).extend(_names(one))
    return {line: names for line, names in lines.items() if names}


def _stored_name(after: Sequence[dis.Instruction], in_place: bool) -> str | None:
    kinds = [one.opname for one in after] + ["", "", ""]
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


def _stored_or_blank(one: dis.Instruction) -> list[str]:
    if one.opname == "STORE_FAST_LOAD_FAST":
        return [one.argval[0], ""]
    return _names(one) if one.opname.startswith(_STORES) else [""]


def _names(one: dis.Instruction) -> list[str]:
    """Since 3.13 one instruction can load or store two variables."""
    values = one.argval if isinstance(one.argval, tuple) else (one.argval,)
    return [value for value in values if isinstance(value, str)]


def _stack_effect(one: dis.Instruction) -> int:
    if one.opname.endswith("_OR_POP"):
        return -1
    return dis.stack_effect(one.opcode, one.arg)


def _unmangle(name: str) -> str:
    mangled = _MANGLED.fullmatch(name)
    return mangled.group(1) if mangled else name
