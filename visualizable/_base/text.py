"""The wording that all messages and reports share: counts, lists, cited lines and Markdown."""

from __future__ import annotations

import os
import re
from typing import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# What Markdown, HTML, a mention or a formula is made of. An underscore inside a word is none.
_MARKUP = r"[\\|`*<>&~$@#]|(?<![^\W_])_|_(?![^\W_])"


def printable(text: str) -> str:
    """Return text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def shortened(text: str, longest: int = 120) -> str:
    """Return a text whole, or its start if it is too long for a message."""
    return text if len(text) <= longest else text[: longest - 3] + "..."


def plural(count: int, noun: str, many: str = "") -> str:
    """Spell a count, as in `1 op` and `1,200 ops`. `many` is an irregular plural."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def in_bytes(size: int) -> str:
    """Spell a number of bytes, as in `4.1 KB`."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def capped(lines: Iterable[str], most: int, rest: str = "and {} more") -> list[str]:
    """Return the first `most` lines, and one that counts the rest if there is any."""
    lines = list(lines)
    if len(lines) > most:
        lines[most:] = [rest.replace("{}", f"{len(lines) - most:,}")]
    return lines


def first_few(names: Iterable[str], most: int) -> str:
    """Join the first few names and count the rest, as in `a, b and 3 more`."""
    shown = capped(names, most)
    return " ".join([", ".join(shown[:most]), *shown[most:]])


def cite(file: str, line: int | None, folder: str | None = None) -> str:
    """Spell a line of source as `file:line`, for display. Two files may be spelled alike.

    The file is given by its name alone, or by its path if there is a `folder`: relative where it
    lies in that folder, and else as it is. So `folder=""` keeps any path whole.
    """
    if folder is None:
        return f"{os.path.basename(file)}:{line}"
    prefix = os.path.join(folder, "")
    return f"{file[len(prefix) :] if file.startswith(prefix) else file}:{line}"


def prefix_to_drop(paths: Sequence[str]) -> str:
    """Return the scopes that all the paths start with, with the last slash, or else "".

    A single scope, such as `model/`, is shorter than the note that would name it, and so stays.
    """
    shared = os.path.commonprefix(list(paths))
    return shared[: shared.rfind("/") + 1] if shared.count("/") > 1 else ""


def markdown(text: str, *, all_brackets: bool = False) -> str:
    """Escape text so that Markdown shows it as it is.

    A bracket is escaped only where it could end a link, so that `float32[2,3]` stays legible.
    """
    brackets = r"[\[\]]" if all_brackets else r"\](?=[(\[:])"
    return re.sub(f"{_MARKUP}|{brackets}", r"\\\g<0>", printable(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Return the lines of a table in Markdown, with the text of its rows escaped."""
    lines = [header, ["---"] * len(header), *([markdown(cell) for cell in row] for row in rows)]
    return [f"| {' | '.join(cells)} |" for cells in lines]


def fenced(lines: Sequence[str], language: str = "") -> list[str]:
    """Return lines as a block of code in Markdown, inside a fence that none of them can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", "".join(lines)))]) + "`"
    return [fence + language, *lines, fence]
