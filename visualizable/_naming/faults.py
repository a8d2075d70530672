"""Warnings, given once each and at the user's line."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

from .._errors import VisualizableWarning
from .._tensorflow import frames, private


class Warner:
    def __init__(self) -> None:
        self._given: set[str] = set()

    def warn(self, message: str) -> None:
        if message in self._given:
            return
        self._given.add(message)
        level = 1
        frame: FrameType = sys._getframe()
        while frame.f_back is not None and frames.is_library(frame.f_code):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, VisualizableWarning, stacklevel=level)

    def fault(self, error: Exception) -> None:
        """A fault in naming must not stop the user's build."""
        if isinstance(error, VisualizableWarning):  # the user made warnings errors
            raise error
        self.warn(
            f"Some ops keep TensorFlow's names, because naming them failed with "
            f"{type(error).__name__}: {error}"
        )


_warner = Warner()


def can_name() -> bool:
    """Tell whether this TensorFlow has all that the hooks need, and warn once if it has not."""
    if private.MISSING:
        _warner.warn(f"Ops are neither named nor recorded: {private.describe_missing()}")
    return not private.MISSING
