"""Whether a value is spelled out in the running code, and so is no data that a program has read."""

from __future__ import annotations

import ast
from types import CodeType, FrameType
from typing import Hashable, Iterable, Iterator

from visualizable._base.walks import walk
from visualizable._source.source_text import statements_on, text_that_ran
from visualizable._source.syntax import own_expressions

from .frame_locals import with_callers

_PLAIN = (int, float, bool, str, bytes)
_MOST_UNFOLDED = 2  # Python makes one constant of a longer list of constants.


def is_literal(value: object, frame: FrameType) -> bool:
    """Say whether a string, or each row of a nested list, is a constant of the running code."""
    missing = set()
    for part in _parts(value):
        if part is None:
            return False
        missing.add(part)
    for caller in with_callers(frame):
        if not missing:
            break
        for constant in caller.f_code.co_consts:
            missing.difference_update(_parts(constant))
    return not missing


def strings_in(code: CodeType) -> set[bytes]:
    """Return the strings that some code spells out, encoded as TensorFlow holds them."""
    constants = walk([code.co_consts], lambda one: one if type(one) in (tuple, frozenset) else ())
    return _encoded(constants)


def strings_at(code: CodeType, line: int) -> set[bytes]:
    """Do the same for the statement on one line. Without its source, none is known."""
    statements = statements_on(text_that_ran(code), line)
    nodes = (node for statement in statements for node in own_expressions(statement))
    return _encoded(node.value for node in nodes if isinstance(node, ast.Constant))


def _encoded(constants: Iterable[object]) -> set[bytes]:
    texts = (one for one in constants if isinstance(one, (str, bytes)))
    return {one if isinstance(one, bytes) else one.encode(errors="replace") for one in texts}


def _parts(value: object) -> Iterator[Hashable]:
    """Yield the constants that would spell a value out, and None for what none could."""
    if not isinstance(value, (list, tuple)):
        yield value if type(value) in _PLAIN else None
    elif len(value) > _MOST_UNFOLDED and all(type(item) in _PLAIN for item in value):
        yield tuple(value) if len(set(value)) > 1 else value[0]
    else:
        for item in value:
            yield from _parts(item)
