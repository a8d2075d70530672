"""A view's source is packed for the page here, and `static/source.js` shows it."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Any

from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Operator, String

from .._view.facts import Facts
from .._view.paths import relative_paths

_STYLES = {Comment: "comment", String: "string", Keyword: "keyword", Operator.Word: "keyword"}


def pack(facts: Facts, with_text: bool) -> dict[str, Any]:
    """Pack the frames and stacks, and the files' text if that is wanted."""
    stored = relative_paths({frame.file for frame in facts.frames})
    nodes = (node for group in (facts.nodes, *facts.functions.values()) for node in group)
    making = [facts.stacks[node.stack][1] for node in nodes if node.stack is not None]
    ops_by_file = Counter(facts.frames[frame].file for frame in making)
    sources = facts.sources if with_text else {}
    return {
        "frames": [
            (stored[file], line, function, (code or "").count("\n") + 1)
            for file, line, function, code in facts.frames
        ],
        "stacks": facts.stacks,
        "sources": {stored[file]: _coloured(text) for file, text in sources.items()},
        "mainFrame": max(making, key=lambda at: ops_by_file[facts.frames[at].file], default=None),
    }


def _coloured(text: str) -> list[tuple[str, str]]:
    """Cut Python source into pieces, each with its CSS class."""

    def style(token: tuple[Any, str]) -> str:
        return next((name for kind, name in _STYLES.items() if token[0] in kind), "")

    tokens = PythonLexer(stripnl=False, ensurenl=False).get_tokens(text)
    return [(name, "".join(piece for _, piece in run)) for name, run in groupby(tokens, style)]
