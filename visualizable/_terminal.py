"""These functions print users' text so that a terminal cannot take any of it for a command."""

from __future__ import annotations

import re
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Return text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def say(line: str, stream: TextIO) -> None:
    """Print one line, with control characters and whatever the stream cannot encode spelled out."""
    write(printable(line) + "\n", stream)


def write(text: str, stream: TextIO) -> None:
    """Write text at once, spelling out whatever the stream cannot encode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
