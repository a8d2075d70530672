"""Source text without its comments, and with `"..."` in place of its strings.

Every line keeps its number, and what parsed before still parses.
"""

from __future__ import annotations

import functools
import io
import re
import tokenize
from itertools import accumulate
from typing import Callable, NamedTuple

BLANK = "..."
_LITERAL = re.compile(r"(\w*)(\"\"\"|'''|\"|')(.*)\2", re.DOTALL)
_DEFINES_FLAG = re.compile(r"(add_argument|DEFINE_\w+)\(\s*$")
_LOOK_BEHIND = 80  # characters


class Literal(NamedTuple):
    """A string literal as it is written. A formatted one has its fields in its text."""

    prefix: str  # such as "f" or "rb", in lower case
    text: str
    names_flag: bool  # It is the first argument of `add_argument` or of a `DEFINE_` function.


class _Span(NamedTuple):
    start: int
    end: int
    literal: Literal | None  # None for a comment


def blanked(code: str, is_kept: Callable[[Literal], bool]) -> str | None:
    """Blank each string that is not kept, or return None if the strings cannot be told apart."""
    spans = _spans(code)
    if spans is None:
        return None
    pieces, done = [], 0
    for start, end, literal in spans:
        if literal is None:
            pieces.append(code[done:start].rstrip(" \t"))
        else:
            pieces += [code[done:start], code[start:end] if is_kept(literal) else _blank(literal)]
        done = end
    return "".join(pieces) + code[done:]


def without_comments(code: str) -> str:
    """Return a statement without its comments."""
    return (blanked(code, lambda literal: True) if "#" in code else None) or code


def literals_in(code: str) -> list[Literal]:
    """List the strings of some code in their order."""
    return [span.literal for span in _spans(code) or () if span.literal]


def starts_in_string(text: str, line: int) -> bool:
    """Tell whether a line of a file begins inside a string, so that its quotes read inside out."""
    start = sum(len(earlier) + 1 for earlier in text.split("\n")[: line - 1])
    return any(span.start < start < span.end for span in _spans(text) or ())


def equally_blanked(first: str, second: str) -> tuple[str, str]:
    """Blank in two versions of some code each string that either has blank, to compare the rest."""
    pairs = zip(literals_in(first), literals_in(second)) if BLANK in first + second else ()
    unknown = {one for pair in pairs for one in pair if BLANK in pair[0].text + pair[1].text}
    if not unknown:
        return first, second
    old, new = (blanked(code, lambda one: one not in unknown) or code for code in (first, second))
    return old, new


def _blank(literal: Literal) -> str:
    prefix, (_, *later) = "b" if "b" in literal.prefix else "", literal.text.split("\n")
    if not later:
        return f'{prefix}"{BLANK}"'
    indent = later[-1][: len(later[-1]) - len(later[-1].lstrip(" \t"))]
    return f'{prefix}"""{BLANK}' + "\n" * len(later) + f'{indent}"""'


@functools.lru_cache(maxsize=4096)
def _spans(code: str) -> tuple[_Span, ...] | None:
    """Find the strings and comments. Python's own tokenizer cannot take a string for code."""
    line_starts = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]
    spans, opened = [], []
    try:
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            kind = tokenize.tok_name[token.type]
            if kind == "ERRORTOKEN" and token.string.lstrip("bBfFrRuU")[:1] in ("'", '"'):
                return None
            start = line_starts[token.start[0] - 1] + token.start[1] if token.string else 0
            end = start + len(token.string)
            if kind.endswith("STRING_START"):  # From Python 3.12 on, an f-string comes in parts.
                opened.append(start)
            elif kind.endswith("STRING_END"):
                start, kind = opened.pop(), "STRING"
            if kind in ("STRING", "COMMENT") and not opened:
                spans.append(_Span(start, end, _literal(code, start, end)))
    except (SyntaxError, ValueError, tokenize.TokenError):
        return None
    return tuple(spans)


def _literal(code: str, start: int, end: int) -> Literal | None:
    match = _LITERAL.fullmatch(code, start, end)
    names_flag = _DEFINES_FLAG.search(code, max(0, start - _LOOK_BEHIND), start) is not None
    return Literal(match.group(1).lower(), match.group(3), names_flag) if match else None
