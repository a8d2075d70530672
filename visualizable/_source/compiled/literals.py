"""Whether a value is spelled out in the running code, and so is no data that a program has read."""

from __future__ import annotations

from types import FrameType
from typing import Iterator

from .frame_locals import with_callers

_PLAIN = (int, float, bool, str, bytes)


def is_literal(value: object, frame: FrameType) -> bool:
    """Say whether each number or string of a nested list is a constant of some running function."""
    missing = set()
    for item in _items(value):
        if type(item) not in _PLAIN:
            return False
        missing.add(item)
    for caller in with_callers(frame):
        if not missing:
            break
        missing -= {item for item in _items(caller.f_code.co_consts) if type(item) in _PLAIN}
    return not missing


def _items(value: object) -> Iterator[object]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _items(item)
    else:
        yield value
