"""Digests of bytecode, by which a function or one of its lines is known in another program."""

from __future__ import annotations

import dis
import hashlib
from collections import defaultdict
from types import CodeType

from visualizable._base.walks import grouped
from visualizable._source.cache import nested_code, per_code

from .bytecode import loaded_names

_LOADS = {"LOAD_CONST", "LOAD_SMALL_INT", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD"}


@per_code
def fingerprint(code: CodeType) -> str:
    """Return a text that changes with a function's statements, but not its lines or numbers."""
    strings = [value for value in code.co_consts if isinstance(value, str)]
    keys = [value for value in code.co_consts if isinstance(value, tuple)]
    strings += [key for group in keys for key in group if isinstance(key, str)]
    return _digest((code.co_code, code.co_names, code.co_varnames, code.co_cellvars, strings))


@per_code
def skeleton(code: CodeType) -> str:
    """Return a text that stays only if a function's local variables are merely renamed.

    The name of one that is never read counts, since nothing else says which one it is.
    """
    unread = sorted(set(code.co_varnames) - loaded_names(code))
    parts = [
        (part.co_code, part.co_names, [c for c in part.co_consts if not isinstance(c, CodeType)])
        for part in (code, *nested_code(code))
    ]
    return _digest((parts, [(code.co_varnames.index(name), name) for name in unread]))


@per_code
def line_prints(code: CodeType) -> dict[int, str]:
    """Return a text for each line of a function, which outlasts renames and edits of other lines.

    It stands for the line's literals, globals and attributes. Lines that agree in those are told
    apart by their order, but only for as long as their count stays.
    """
    words: dict[int, list[object]] = defaultdict(list)
    inline = (inner for inner in nested_code(code) if inner.co_name.startswith("<"))
    for part in (code, *inline):
        starts, line = dict(dis.findlinestarts(part)), 0
        for instruction in dis.get_instructions(part):
            line = starts.get(instruction.offset) or line
            of_line, value = words[line], instruction.argval
            if instruction.opname in _LOADS and isinstance(value, (str, int, float)):
                of_line.append(value)
    alike = grouped((_digest(words[line]), line) for line in sorted(words))
    return {
        line: f"{digest}.{position}.{len(lines)}"
        for digest, lines in alike.items()
        for position, line in enumerate(lines)
    }


def _digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
