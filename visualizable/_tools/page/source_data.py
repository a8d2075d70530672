"""A view's source, packed for `static/panes/source.js`."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Iterable, Mapping

from visualizable._graph.view.facts import Facts, Frame
from visualizable._graph.view.log.paths import relative_paths
from visualizable._graph.view.sharing.sharing import Shared
from visualizable._source.assignments import assigned_names

from .shared_data import as_shared


def added_to(packed: dict[str, object], facts: Facts, shared: Shared) -> dict[str, object]:
    """Return a page's whole data, with as much of the code and of the run as is shared."""
    return {**as_shared(packed, shared), **_pack(facts, *shared.sources())}


def _pack(facts: Facts, sources: Mapping[str, str], blanked: Iterable[str]) -> dict[str, object]:
    stored = relative_paths({frame.file for frame in facts.frames})
    making = [facts.stacks[node.stack][1] for node in facts.all_nodes if node.stack is not None]
    ops_by_file = Counter(facts.frames[frame].file for frame in making)
    return {
        "frames": [
            (stored[frame.file], frame.line, facts.qualified_name(frame), line_count(frame))
            for frame in facts.frames
        ],
        "stacks": facts.stacks,
        "assigned": _assigned_by_calls(facts),
        "sources": {stored[file]: _coloured(text) for file, text in sources.items()},
        "blanked": [stored[file] for file in blanked],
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
    from pygments.lexers.python import PythonLexer
    from pygments.token import Comment, Keyword, Operator, String

    styles = {Comment: "comment", String: "string", Keyword: "keyword", Operator.Word: "keyword"}
    tokens = PythonLexer(stripnl=False, ensurenl=False).get_tokens(text)
    runs = groupby(tokens, lambda token: next((styles[s] for s in styles if token[0] in s), ""))
    return [(name, "".join(piece for _, piece in run)) for name, run in runs]
