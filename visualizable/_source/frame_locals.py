"""This module reads a frame's callers and variables without leaving a mark on the frame."""

from __future__ import annotations

import inspect
import sys
from types import FrameType
from typing import Any, Iterator, Mapping

_USES_SNAPSHOT = {"locals", "vars", "exec", "eval"}


def read_locals(frame: FrameType) -> Mapping[str, Any]:
    """Return a frame's variables, or none if reading them could change what its function does.

    Before Python 3.13, `f_locals` refills the very dictionary that `locals()` returns. That would
    alter a `settings = locals()`, and keep alive what the function goes on to delete.
    """
    code = frame.f_code
    if sys.version_info >= (3, 13) or not code.co_flags & inspect.CO_OPTIMIZED:
        return frame.f_locals
    if not _USES_SNAPSHOT.isdisjoint(code.co_names):
        return {}
    snapshot = frame.f_locals
    variables = dict(snapshot)
    if frame.f_trace is None:  # A debugger writes the snapshot back.
        snapshot.clear()
    return variables


def with_callers(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame, and then each frame that waits for it."""
    while frame is not None:
        yield frame
        frame = frame.f_back
