"""This module spells the places that the messages of `run` point to."""

from __future__ import annotations

import os
from typing import Tuple

from visualizable._graph.view.facts import Frame
from visualizable._source.display.one_line import code_on_one_line

Stack = Tuple[Frame, ...]  # The outermost statement is first.
_LONGEST = 120
_MOST_CALLERS = 2


class Citations:
    """Spells each place as `file:line`, from the folder in which the command was typed."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "")

    def place(self, file: str, line: int) -> str:
        """Return `file:line`, with a relative path if the file lies in the folder."""
        return f"{file[len(self._folder) :] if file.startswith(self._folder) else file}:{line}"

    def statement(self, stack: Stack) -> str:
        """Return the place and the text of a stack's last statement."""
        if not stack:
            return "no known line"
        place, code = self.place(stack[-1].file, stack[-1].line), code_on_one_line(stack[-1].code)
        return f"{place}: {shortened(code)}" if code else place

    def with_callers(self, stack: Stack) -> str:
        """Return a stack's last statement, and the places of the calls nearest to it."""
        callers = [self.place(frame.file, frame.line) for frame in reversed(stack[:-1])]
        called = f"  (called from {', '.join(callers[:_MOST_CALLERS])})" if callers else ""
        return self.statement(stack) + called


def shortened(text: str, longest: int = _LONGEST) -> str:
    """Return a text whole, or its start if it is too long for a message."""
    return text if len(text) <= longest else text[: longest - 3] + "..."
