"""Reaches the dictionary behind a frame's `f_locals` without refilling it, before Python 3.13.

Python has no call for that, so this goes to the pointer in CPython's frame.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
from types import FrameType

from visualizable._base.patches import Patch, Reach

_POINTER: Patch[None] = Patch(
    Reach.FRAME,
    "Before Python 3.13, the pointer to its `f_locals`, if the program holds that dictionary",
    "It is exchanged for the moment in which the frame's variables are read.",
)
HAS_SNAPSHOTS = sys.version_info < (3, 13)
_WORD = ctypes.sizeof(ctypes.c_void_p)
_pointer_at = ctypes.c_void_p.from_address
_object_at = ctypes.py_object.from_address
_UNSHARED = 2  # The frame and the argument of `getrefcount` refer to a snapshot.
_F_FRAME = object.__basicsize__ + _WORD  # This field follows the object's header and `f_back`.


def _fields_of(frame: FrameType) -> int:
    """Return the address of a frame's fields. From 3.11 on they lie apart, and move as it ends."""
    if sys.version_info >= (3, 11):
        return _pointer_at(id(frame) + _F_FRAME).value or 0
    return id(frame)


def _find_offset() -> int:
    snapshot, fields = locals(), _fields_of(sys._getframe())
    offsets = itertools.count(0, _WORD)
    return next(at for at in offsets if _pointer_at(fields + at).value == id(snapshot))


_OFFSET = _find_offset() if HAS_SNAPSHOTS else 0


def is_held(frame: FrameType) -> bool:
    """Say whether anything but the frame refers to its snapshot."""
    snapshot = _object_at(_fields_of(frame) + _OFFSET)
    return bool(snapshot) and sys.getrefcount(snapshot.value) > _UNSHARED


def read_aside(frame: FrameType) -> dict[str, object]:
    """Return a frame's variables in a new dictionary, and leave its snapshot untouched.

    To refill the snapshot and put its entries back would derail a loop that is running over them.
    """
    own = _exchange(frame, None)
    try:
        variables = frame.f_locals
        forget_read(frame)
        return variables
    finally:
        ctypes.pythonapi.Py_DecRef(ctypes.c_void_p(_exchange(frame, own)))


def forget_read(frame: FrameType) -> None:
    """Stop a trace function from refilling a snapshot that was just read, from Python 3.11 on."""
    if sys.version_info >= (3, 11):  # This changes no variable, and clears the frame's flag.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def _exchange(frame: FrameType, address: int | None) -> int | None:
    """Give a frame another snapshot, and return the address of the last with its reference."""
    pointer = _pointer_at(_fields_of(frame) + _OFFSET)
    last, pointer.value = pointer.value, address
    return last
