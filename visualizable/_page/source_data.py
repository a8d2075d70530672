"""A view's source is packed for the page here, and `static/source.js` shows it."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Any

from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Operator, String

from .._source.assignments import assigned_names
from .._view.facts import Facts, Frame
from .._view.paths import relative_paths
from .run_data import without_data
from .shared_data import without_run_strings

_STYLES = {Comment: "comment", String: "string", Keyword: "keyword", Operator.Word: "keyword"}


def added_to(packed: dict[str, Any], facts: Facts, source: bool) -> dict[str, Any]:
    """Return a page's whole data. Without `source`, it has no text of the code or from the run."""
    shown = packed if source else without_run_strings(without_data(packed), facts)
    return {**shown, **pack(facts, source)}


def pack(facts: Facts, with_text: bool) -> dict[str, Any]:
    """Pack the frames and stacks, and the files' text if that is wanted."""
    stored = relative_paths({frame.file for frame in facts.frames})
    nodes = (node for group in (facts.nodes, *facts.functions.values()) for node in group)
    making = [facts.stacks[node.stack][1] for node in nodes if node.stack is not None]
    ops_by_file = Counter(facts.frames[frame].file for frame in making)
    sources = facts.sources if with_text else {}
    return {
        "frames": [
            (stored[frame.file], frame.line, facts.qualified_name(frame), line_count(frame))
            for frame in facts.frames
        ],
        "stacks": facts.stacks,
        "assigned": _assigned_by_calls(facts),
        "sources": {stored[file]: _coloured(text) for file, text in sources.items()},
        "mainFrame": max(making, key=lambda at: ops_by_file[facts.frames[at].file], default=None),
    }


def _assigned_by_calls(facts: Facts) -> dict[int, list[str]]:
    """Return the variables that each calling statement assigns, by its frame's position."""
    rows = {caller for caller, _ in facts.stacks}
    rows.update(box.stack for boxes in facts.boxes.values() for box in boxes.values())
    positions = sorted({facts.stacks[row][1] for row in rows if row is not None})
    found = ((at, assigned_names(facts.frames[at].code or "")) for at in positions)
    return {at: names for at, names in found if names}


def line_count(frame: Frame) -> int:
    """Count the lines of a statement. One without source has one."""
    return (frame.code or "").count("\n") + 1


def _coloured(text: str) -> list[tuple[str, str]]:
    """Cut Python source into pieces, each with its CSS class."""

    def style(token: tuple[Any, str]) -> str:
        return next((name for kind, name in _STYLES.items() if token[0] in kind), "")

    tokens = PythonLexer(stripnl=False, ensurenl=False).get_tokens(text)
    return [(name, "".join(piece for _, piece in run)) for name, run in groupby(tokens, style)]
