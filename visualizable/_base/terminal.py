"""These functions fit users' text for a terminal, which must take none of it for a command."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import sys
from typing import Any, Callable, Sequence, TextIO, TypeVar

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STAND_INS = {
    **{"→": "->", "…": "...", "×": "x", "≥": ">="},
    **dict(zip("─━│┃┏┳┓┡╇┩├┼┤└┴┘", "--||++++++++++++")),  # the borders of a table
}
_Class = TypeVar("_Class", bound=type)


def printable(text: str) -> str:
    """Return text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def in_bytes(size: int) -> str:
    """Spell a number of bytes, as in `4.1 KB`."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def first_few(names: Sequence[str], most: int) -> str:
    """Join the first few names, and count the rest."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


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


def _spell_out(error: Any) -> tuple[str, int]:
    lacking = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(each) or ascii(each)[1:-1] for each in lacking), error.end


codecs.register_error("visualizable", _spell_out)


def fits_stdout(cls: _Class) -> _Class:
    """Make a class's own `str` and `repr` encodable for stdout, so that `print` never raises."""

    def fitted(method: Callable[[Any], str]) -> Callable[[Any], str]:
        return lambda self: encodable(method(self), sys.stdout)

    for name in vars(cls).keys() & {"__str__", "__repr__"}:
        setattr(cls, name, fitted(vars(cls)[name]))
    return cls


def prefix_to_drop(paths: Sequence[str]) -> str:
    """Return the scopes that all the paths start with, with the last slash, or else "".

    A single scope, such as `model/`, is shorter than the note that would name it, and so stays.
    """
    shared = os.path.commonprefix(list(paths))
    return shared[: shared.rfind("/") + 1] if shared.count("/") > 1 else ""
