"""Gives each warning once, at the user's line."""

from __future__ import annotations

import sys
import warnings

from visualizable._base.errors import VisualizableWarning, own_fault
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames


class Warner:
    """Gives the warnings about one graph."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def warn(self, message: str, topic: str = "") -> None:
        """Warn at the innermost line of the user's code, once for each message or `topic`."""
        if (topic or message) in self._given:
            return
        self._given.add(topic or message)
        frame, level = sys._getframe(), 1
        while frame.f_back is not None and frames.is_library(frame.f_code):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, VisualizableWarning, stacklevel=level)

    def fault(self, error: Exception) -> None:
        """Report a fault of this library as a warning, so that the user's build goes on."""
        if isinstance(error, VisualizableWarning):  # The user has made warnings errors.
            raise error
        self.warn(f"Some ops keep TensorFlow's names; {own_fault(error)}.", topic="fault")


_warner = Warner()


def can_name() -> bool:
    """Tell whether this TensorFlow has all that the hooks need, and warn once if it has not."""
    if private.MISSING:
        _warner.warn(f"Ops are neither named nor recorded: {private.describe_missing()}")
    return not private.MISSING
