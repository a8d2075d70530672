"""This module reads from bytecode which statements of a function can run in the same call."""

from __future__ import annotations

import dis
import hashlib
from itertools import combinations
from types import CodeType
from typing import Iterable, Iterator

from .cache import per_code

_VARIABLES = ("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")
_ALWAYS_LEAVE = ("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "RETURN_", "RAISE_", "RERAISE")


@per_code
def fingerprint(code: CodeType) -> str:
    """Return a text that changes with a function's statements, but not its lines or numbers."""
    strings = [value for value in code.co_consts if isinstance(value, str)]
    keys = [value for value in code.co_consts if isinstance(value, tuple)]
    strings += [key for group in keys for key in group if isinstance(key, str)]
    spelled = ascii((code.co_code, code.co_names, code.co_varnames, code.co_cellvars, strings))
    return hashlib.sha256(spelled.encode()).hexdigest()[:12]


def alternatives(code: CodeType, offsets: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of instructions that never run in one turn, as in an `if` and its `else`."""
    reached = {offset: _reachable(code, offset) for offset in offsets}
    tests = {offset: _tests_before(code, offset) for offset in reached}
    for first, second in combinations(reached, 2):
        ours, theirs = tests[first], tests[second]
        contradict = any(ours[test] != theirs[test] for test in ours.keys() & theirs.keys())
        if contradict or (second not in reached[first] and first not in reached[second]):
            yield first, second


def _tests_before(code: CodeType, offset: int) -> dict[tuple[str, ...], object]:
    """Return what the simple `if`s around an instruction require: `mode == "test"`, or `not x`."""
    required: dict[tuple[str, ...], object] = {}
    test: list[dis.Instruction] = []
    for instruction in dis.get_instructions(code):
        name = instruction.opname
        is_around = "POP_JUMP" in name and instruction.offset < offset < instruction.argval
        if (
            is_around
            and test
            and test[0].opname.startswith(_VARIABLES)
            and name.endswith(("IF_FALSE", "IF_TRUE"))
        ):
            spelled = tuple(str(step.argval) for step in test)
            if len(test) > 2 and spelled[-1] == "==" and name.endswith("IF_FALSE"):
                is_literal = test[-2].opname in ("LOAD_CONST", "LOAD_SMALL_INT")
                required.update({("==", *spelled[:-2]): spelled[-2]} if is_literal else {})
            required[spelled] = name.endswith("IF_FALSE")
        if name not in ("TO_BOOL", "EXTENDED_ARG"):
            test = [*test, instruction] if name.startswith(("LOAD_", "COMPARE_OP")) else []
    return required


def always_precedes(code: CodeType, first: int, second: int) -> bool:
    """Say whether the later of two instructions never runs without the earlier."""
    return max(first, second) not in _reachable(code, 0, barrier=min(first, second))


def _reachable(code: CodeType, start: int, barrier: int = -1) -> set[int]:
    following = _following(code)
    found, waiting = {start}, [start]
    while waiting:
        new = set(following.get(waiting.pop(), ())) - found - {barrier}
        found |= new
        waiting += new
    return found


@per_code
def _following(code: CodeType) -> dict[int, list[int]]:
    """List what may run after each instruction. A jump back to a loop's start leaves the loop."""
    instructions = list(dis.get_instructions(code))
    pairs = list(zip(instructions, [later.offset for later in instructions[1:]] + [-1]))
    jumps = {*dis.hasjrel, *dis.hasjabs}
    ends = {
        instruction.argval: after
        for instruction, after in pairs
        if instruction.opcode in jumps and instruction.argval <= instruction.offset
    }
    following = {}
    for instruction, after in pairs:
        ways = [] if instruction.opname.startswith(_ALWAYS_LEAVE) else [after]
        if instruction.opcode in jumps:
            is_back = instruction.argval <= instruction.offset
            ways.append(ends[instruction.argval] if is_back else instruction.argval)
        following[instruction.offset] = ways
    return following
