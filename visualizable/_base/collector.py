"""A pause of Python's garbage collector, around work that makes many lasting objects."""

from __future__ import annotations

import contextlib
import gc
from typing import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the collector, which would search all of a large graph again and again, in vain.

    Only the pause that switches it off switches it on. So pauses may nest or overlap in threads,
    and a collector that the user has switched off stays off.
    """
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
