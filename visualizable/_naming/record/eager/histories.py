"""What `record` asks of the capture: the history of each eager tensor, for as long as it lives."""

from __future__ import annotations

import weakref
from types import FrameType
from typing import Callable

import numpy as np

from visualizable._base.errors import own_fault
from visualizable._naming.core.faults import Warner
from visualizable._source.compiled.frame_locals import read_all_locals
from visualizable._tensorflow.eager.eager_listeners import (
    MOST_OPS,
    Differentiated,
    EagerListener,
    Namer,
    Want,
)
from visualizable._tensorflow.eager.eager_ops import EagerStep


class Histories(EagerListener):
    """Listens for one record block, which `frame` has opened."""

    wants = Want.NAMES | Want.VALUES | Want.VIEWS

    def __init__(self, namer: Callable[[Differentiated], Namer], frame: FrameType | None) -> None:
        self._namer, self._warner = namer, Warner()
        held = [*read_all_locals(frame).values(), *frame.f_globals.values()] if frame else []
        self._arrays = weakref.WeakValueDictionary(
            (id(array), array) for array in held if type(array) is np.ndarray
        )

    def new_namer(self, differentiated: Differentiated) -> Namer:
        return self._namer(differentiated)

    def is_outside(self, array: object) -> bool:
        return id(array) in self._arrays or id(getattr(array, "base", None)) in self._arrays

    def overflowed(self, step: EagerStep) -> None:
        self._warner.warn(
            f"More than {MOST_OPS:,} eager ops lead to the tensors in use, so their history is "
            "dropped. A later view has those tensors as its inputs."
        )

    def failed(self, error: Exception) -> None:
        self._warner.warn(f"Eager code is no longer recorded; {own_fault(error)}.")
