"""This module collects the call stacks of a graph's ops."""

from __future__ import annotations

from typing import Iterable

from .._naming.calls import Expression
from .._record.include import Include
from .._source.places import place_at
from .._source.source_text import text_of
from .facts import Frame


class StackTable:
    """This table holds call stacks as rows of a caller and a frame, so callers are stored once."""

    def __init__(self) -> None:
        self.frames: dict[Frame, int] = {}
        self.rows: dict[tuple[int | None, int], int] = {}
        self._callers: list[int | None] = []
        self._known: dict[Expression | None, int | None] = {None: None}
        self._lines: dict[tuple[str, int, str], Frame] = {}
        self._own_code = Include(own_code=True)

    def add_expression(self, expression: Expression) -> int | None:
        """Add the stack of a recorded expression, and return its row."""
        waiting = []
        outer: Expression | None = expression
        while outer is not None and outer not in self._known:
            waiting.append(outer)
            outer = outer.call.caller
        row = self._known[outer]
        for inner in reversed(waiting):
            place = inner.statement.place
            # AutoGraph makes functions of branches and loop bodies; the user wrote no call there.
            above = self._callers[row] if inner.call.is_block and row is not None else row
            frame = Frame(place.file, place.line, place.function, place.code)
            row = self._known[inner] = self._row(above, frame)
        return row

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
        if key not in self.rows:
            self.rows[key] = len(self.rows)
            self._callers.append(caller)
        return self.rows[key]
