"""Signs that an epoch has begun, in Keras's `fit` or in a session's run."""

from __future__ import annotations

from types import FrameType
from typing import Hashable

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow.hooks.executions import Signature
from visualizable._tensorflow.keras import keras_frames

_LOOPS = ("fit", "fit_loop", "fit_generator", "model_iteration")
_REWINDS = ("MakeIterator", "MultiDeviceIteratorInit")


def of_callers(frame: FrameType) -> Hashable:
    """Return what tells the epoch of the `fit` that led to a frame from others, or else None."""
    for caller in with_callers(frame):
        if caller.f_code.co_name in _LOOPS and keras_frames.is_keras(caller):
            return id(caller), read_locals(caller).get("epoch")
    return None


def rewinds(signature: Signature) -> bool:
    """Say whether a session's run sets an iterator back to the start of its dataset."""
    names = (name for name in signature.fetches if ":" not in name)
    return any(signature.graph.get_operation_by_name(name).type in _REWINDS for name in names)
