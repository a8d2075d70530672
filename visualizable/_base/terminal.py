"""Output to a terminal, which must take none of a user's text for a command."""

from __future__ import annotations

import codecs
import contextlib
import sys
from typing import Callable, TextIO, TypeVar

from .text import printable

_STAND_INS = {
    **{"→": "->", "…": "...", "×": "x", "≥": ">="},
    **dict(zip("─━│┃┏┳┓┡╇┩├┼┤└┴┘", "--||++++++++++++")),  # the borders of a table
}
_Class = TypeVar("_Class", bound=type)


def say(line: str, stream: TextIO) -> None:
    """Print one line, with control characters and whatever the stream cannot encode spelled out."""
    write(printable(line) + "\n", stream)


def say_beside_script(*lines: str) -> None:
    """Print lines to the stderr that a user's script shares, and may have closed."""
    with contextlib.suppress(OSError, ValueError):
        for line in lines:
            say(line, sys.stderr)


def write(text: str, stream: TextIO) -> None:
    """Write text at once, spelling out whatever the stream cannot encode."""
    stream.write(encodable(text, stream))
    stream.flush()


def encodable(text: str, stream: object) -> str:
    """Return text with a stand-in, such as `->`, or else an escape for what a stream lacks."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "visualizable").decode(encoding)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(each) or ascii(each)[1:-1] for each in lacking), error.end


codecs.register_error("visualizable", _spell_out)


def fits_stdout(cls: _Class) -> _Class:
    """Make a class's own `str` and `repr` encodable for stdout, so that `print` never raises."""

    def fitted(method: Callable[[object], str]) -> Callable[[object], str]:
        return lambda self: encodable(method(self), sys.stdout)

    for name in vars(cls).keys() & {"__str__", "__repr__"}:
        setattr(cls, name, fitted(vars(cls)[name]))
    return cls
