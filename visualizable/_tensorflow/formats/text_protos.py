"""A parser of protocol buffers in text form, which tells a typo from a newer field."""

from __future__ import annotations

import difflib
import re
from typing import Any

from google.protobuf import text_format

_UNKNOWN_FIELD = "has no field named"
_TOKEN = re.compile(
    r""" "[^"\\\n]*(?:\\.[^"\\\n]*)*" | '[^'\\\n]*(?:\\.[^'\\\n]*)*' | \#.*
        | (?P<field>\b[A-Za-z_]\w*)(?=\s*[:{<]) | (?P<opens>[{<]) | (?P<closes>[}>]) """,
    re.VERBOSE,
)
_POSITION_AND_LINE = re.compile(r"^\d+(:\d+)? : ('.*': )?", re.DOTALL)
_MOST_CHARACTERS = 160


class TextError(Exception):
    """The text is not a message of the type that was asked for. The error says where and why."""


def parse(text: str, message_type: Any) -> Any:
    """Return the message in a text, without the fields that are newer than this TensorFlow."""
    try:
        try:
            return text_format.Parse(text, message_type())
        except text_format.ParseError as error:
            if _UNKNOWN_FIELD not in str(error):
                raise
        _refuse_typos(text, message_type.DESCRIPTOR)
        return text_format.Parse(text, message_type(), allow_unknown_field=True)
    except text_format.ParseError as error:
        cause = " ".join(_POSITION_AND_LINE.sub("", str(error)).split())[:_MOST_CHARACTERS]
        last = text.rstrip().count("\n") + 1
        line = min(error.GetLine() or last, last)
        if line == last and not text.rstrip().endswith(("}", ">")):
            cause = f"the text is cut off, or lacks its end ({cause})"
        raise TextError(f"line {line}: {cause}") from None
    except (RecursionError, TypeError, ValueError) as error:
        raise TextError(str(error)[:_MOST_CHARACTERS]) from None


def _refuse_typos(text: str, root: Any) -> None:
    """Raise an error for an unknown field that is a known one, misspelt or misplaced."""
    around, opening = [root], None  # These are descriptors, or None inside an unknown field.
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "opens":
            around.append(opening)
        elif token.lastgroup == "closes" and len(around) > 1:
            opening = around.pop()
        elif token.lastgroup == "field":
            name, message = token.group(), around[-1]
            field = message.fields_by_name.get(name) if message else None
            opening = field.message_type if field else None
            advice = _advice(name, around) if message and not field else None
            if advice:
                line = text.count("\n", 0, token.start()) + 1
                raise TextError(f'line {line}: {message.name} has no field "{name}"; {advice}')


def _advice(name: str, around: list[Any]) -> str | None:
    """Say how to mend an unknown field, or return None if it resembles no field that is known."""
    for known in around[-1].fields_by_name:
        likeness = difflib.SequenceMatcher(None, name.lower(), known).ratio()
        is_near = likeness >= 0.75 and abs(len(name) - len(known)) <= 2
        if is_near or sorted(name.lower()) == sorted(known):
            return f'is "{known}" meant?'
    if name in ("node", "attr", "input", "op") and len(around) > 1:
        return "is a brace missing before it?"
    return None
