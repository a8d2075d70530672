"""Whether a value is spelled out in the running code, and so is no data that a program has read."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import Hashable, Iterable, Iterator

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


def strings_in(codes: Iterable[CodeType]) -> set[bytes]:
    """Return the strings that some code spells out, encoded as TensorFlow holds them."""
    found: set[bytes] = set()
    constants: list[object] = [code.co_consts for code in codes]
    for one in constants:
        if isinstance(one, (tuple, frozenset)):
            constants += one
        elif isinstance(one, (str, bytes)):
            found.add(one if isinstance(one, bytes) else one.encode(errors="replace"))
    return found


def _parts(value: object) -> Iterator[Hashable]:
    """Yield the constants that would spell a value out, and None for what none could."""
    if not isinstance(value, (list, tuple)):
        yield value if type(value) in _PLAIN else None
    elif len(value) > _MOST_UNFOLDED and all(type(item) in _PLAIN for item in value):
        yield tuple(value) if len(set(value)) > 1 else value[0]
    else:
        for item in value:
            yield from _parts(item)
