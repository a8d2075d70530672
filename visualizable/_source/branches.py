"""This module reads from bytecode which statements of a function can run in the same call."""

from __future__ import annotations

import dis
import hashlib
from types import CodeType

from .cache import per_code

_ALWAYS_LEAVE = ("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "RETURN_", "RAISE_", "RERAISE")


@per_code
def fingerprint(code: CodeType) -> str:
    """Return a text that changes with a function's statements, but not its lines or numbers."""
    strings = [value for value in code.co_consts if isinstance(value, str)]
    keys = [value for value in code.co_consts if isinstance(value, tuple)]
    strings += [key for group in keys for key in group if isinstance(key, str)]
    spelled = ascii((code.co_code, code.co_names, code.co_varnames, code.co_cellvars, strings))
    return hashlib.sha256(spelled.encode()).hexdigest()[:12]


def are_alternatives(code: CodeType, first: int, second: int) -> bool:
    """Say whether one of two instructions can have built a graph in the place of the other.

    Either no call runs both, as in an `if` and its `else`. Or the later never runs without the
    earlier, which must then have built in another graph.
    """
    first, second = sorted((first, second))
    exclude = second not in _reachable(code, first) and first not in _reachable(code, second)
    return exclude or second not in _reachable(code, 0, barrier=first)


def _reachable(code: CodeType, start: int, barrier: int = -1) -> set[int]:
    instructions = list(dis.get_instructions(code))
    following: dict[int, list[int]] = {instruction.offset: [] for instruction in instructions}
    for instruction, after in zip(instructions, instructions[1:]):
        if not instruction.opname.startswith(_ALWAYS_LEAVE):
            following[instruction.offset].append(after.offset)
    for instruction in instructions:
        if instruction.opcode in dis.hasjrel or instruction.opcode in dis.hasjabs:
            following[instruction.offset].append(instruction.argval)
    found, waiting = {start}, [start]
    while waiting:
        new = set(following[waiting.pop()]) - found - {barrier}
        found |= new
        waiting += new
    return found
