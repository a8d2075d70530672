"""This module collects the call stacks of a graph's ops."""

from __future__ import annotations

from typing import Iterable

from .._naming.calls import Expression, stack_until
from .._record.include import Include
from .._source.places import place_at
from .._source.source_text import text_of
from .facts import Frame


class StackTable:
    """This table holds call stacks as rows of a caller and a frame, so callers are stored once."""

    def __init__(self) -> None:
        self.frames: dict[Frame, int] = {}
        self.rows: dict[tuple[int | None, int], int] = {}
        self._callers: dict[int | None, int | None] = {None: None}
        self._known: dict[Expression | None, int | None] = {None: None}
        self._lines: dict[tuple[str, int, str], Frame] = {}
        self._own_code = Include(own_code=True)

    def add_expression(self, expression: Expression) -> int | None:
        """Add the stack of a recorded expression, and return its row."""
        for inner in reversed(stack_until(expression, self._known)):
            place, row = inner.statement.place, self._known[inner.call.caller]
            # AutoGraph makes functions of branches and loop bodies; the user wrote no call there.
            above = self._callers[row] if inner.call.is_block else row
            frame = Frame(place.file, place.line, place.function, place.code)
            self._known[inner] = self._row(above, frame)
        return self._known[expression]

    def add_traceback(self, traceback: Iterable[tuple[str, int, str]]) -> int | None:
        """Add the user's lines from the traceback of an unrecorded op, and return their row."""
        row = None
        for line in traceback:
            if line[0] in self._own_code:
                if line not in self._lines:
                    place = place_at(*line)
                    self._lines[line] = Frame(place.file, place.line, place.function, place.code)
                row = self._row(row, self._lines[line])
        return row

    def sources(self) -> dict[str, str]:
        """Return the text that each file had when its expressions were read."""
        files = dict.fromkeys(frame.file for frame in self.frames if frame.code is not None)
        return {file: text_of(file) for file in files}

    def _row(self, caller: int | None, frame: Frame) -> int:
        key = (caller, self.frames.setdefault(frame, len(self.frames)))
        row = self.rows.setdefault(key, len(self.rows))
        self._callers[row] = caller
        return row
