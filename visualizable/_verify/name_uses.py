"""This module notes which of the user's statements read an op's name, and how they test it."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Callable

Heard = Callable[[FrameType, str, bool], None]


class WatchedName(str):
    """This is a name that tells of each test for a part of it. All else about it is plain."""

    heard: Heard

    def __contains__(self, part: Any) -> bool:
        return self._tell(f"{part!r} in name", super().__contains__(part))

    def startswith(self, prefix: Any, *span: Any) -> bool:
        return self._tell(f"name.startswith({prefix!r})", super().startswith(prefix, *span))

    def endswith(self, suffix: Any, *span: Any) -> bool:
        return self._tell(f"name.endswith({suffix!r})", super().endswith(suffix, *span))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return str, (str(self),)

    def _tell(self, test: str, answer: bool) -> bool:
        self.heard(sys._getframe(2), test, answer)
        return answer


def watched(name: str, heard: Heard) -> str:
    """Return a name that calls `heard` with the frame, the text and the answer of each test."""
    result = WatchedName(name)
    result.heard = heard
    return result
