"""The call stacks of a graph's ops."""

from __future__ import annotations

from typing import Iterable

from executing import Source

from visualizable._base.walks import grouped
from visualizable._graph.view.facts import Frame
from visualizable._naming.core.tracking.calls import Expression, stack_until
from visualizable._source.display.blanking import starts_in_string
from visualizable._source.display.notebook_cells import CellNames
from visualizable._source.past_lines import PastLines
from visualizable._source.places import Place, place_at
from visualizable._tensorflow.live.authors import OWN_CODE
from visualizable._tensorflow.live.export import Line


class StackTable:
    """Call stacks as rows of a caller and a frame, so callers are stored once."""

    def __init__(self) -> None:
        self.frames: dict[Frame, int] = {}
        self.rows: dict[tuple[int | None, int], int] = {}
        self._callers: dict[int | None, int | None] = {None: None}
        self._known: dict[Expression | None, int | None] = {None: None}
        self._lines: dict[Line, Place] = {}
        self._places: dict[Place, Frame] = {}
        self._past = PastLines()
        self._cells = CellNames()

    def add_expression(self, expression: Expression | None) -> int | None:
        """Add the stack of a recorded expression, and return its row. None has no row."""
        for inner in reversed(stack_until(expression, self._known)):
            place, row = inner.statement.place, self._known[inner.call.caller]
            # AutoGraph makes functions of branches and loop bodies; the user wrote no call there.
            above = self._callers[row] if inner.call.is_block else row
            self._known[inner] = self._row(above, place)
        return self._known[expression]

    def add_traceback(self, traceback: Iterable[Line], row: int | None = None) -> int | None:
        """Add the user's lines from an unrecorded op's traceback to `row`, and return their row."""
        for line in traceback:
            if line[0] in OWN_CODE:
                if line not in self._lines:
                    self._lines[line] = place_at(*line, self._past.source(*line))
                row = self._row(row, self._lines[line])
        return row

    def sources(self) -> dict[str, str]:
        """Return the text of each file as it ran, unless no one text has all its statements."""
        by_file = grouped((frame.file, place) for place, frame in self._places.items())
        texts = {file: _common_text(places) for file, places in by_file.items()}
        return {file: text for file, text in texts.items() if text}

    def _row(self, caller: int | None, place: Place) -> int:
        if place not in self._places:
            file = self._cells.name_of(place.file)
            self._places[place] = Frame(file, place.line, place.function, _code_of(place))
        key = (caller, self.frames.setdefault(self._places[place], len(self.frames)))
        row = self.rows.setdefault(key, len(self.rows))
        self._callers[row] = caller
        return row


def _code_of(place: Place) -> str | None:
    """Return a statement's text, unless its line begins with the end of a long string."""
    may_close = any(quotes in (place.code or "") for quotes in ('"""', "'''"))
    is_cut = place.source and may_close and starts_in_string(place.source.text, place.line)
    return None if is_cut else place.code


def _common_text(places: list[Place]) -> str | None:
    """Return a version of a file in which each of these statements stands as it ran."""

    def has(version: Source, place: Place) -> bool:
        span = slice(place.line - 1, place.line + (place.code or "").count("\n"))
        return place.source is not None and version.lines[span] == place.source.lines[span]

    versions = dict.fromkeys(place.source for place in places if place.source)
    fitting = (version for version in versions if all(has(version, place) for place in places))
    return next((version.text for version in fitting), None)
