"""The entries of lists in the source, and the `with` blocks around a frame."""

from __future__ import annotations

import ast
from types import FrameType
from typing import Sequence

from .assignments import Dialect
from .source_text import lines_of, running_node, statements_at
from .syntax import SEQUENCES, WITHS, blocks_around, last_name, own_expressions, parent_of


def passed_entries(frame: FrameType, length: int) -> Sequence[ast.expr]:
    """Return the entries of the list that a frame's call is given, if it is written out there."""
    lists = [
        argument
        for call in _running_calls(frame)
        for argument in (*call.args, *(keyword.value for keyword in call.keywords))
        if isinstance(argument, SEQUENCES) and len(argument.elts) == length
    ]
    if len(lists) != 1 or any(isinstance(entry, ast.Starred) for entry in lists[0].elts):
        return ()
    return lists[0].elts


def running_entry(frame: FrameType) -> ast.expr | None:
    """Return the call that a frame is running, if that is an entry of a list."""
    calls = _running_calls(frame)
    return calls[0] if len(calls) == 1 and isinstance(parent_of(calls[0]), SEQUENCES) else None


def mentioned_names(frame: FrameType) -> set[str]:
    """Return the variables and attributes that a frame's statement, or else its code, mentions."""
    nodes = [node for statement in statements_at(frame) for node in own_expressions(statement)]
    code = frame.f_code
    return set(map(last_name, nodes) if nodes else code.co_names + code.co_varnames) - {""}


def _running_calls(frame: FrameType) -> list[ast.Call]:
    """List the calls that a frame may be running. Python 3.7 does not always tell which it is."""
    statements = statements_at(frame)
    node = running_node(frame).node if statements else None
    nodes = [node] if node else [inner for outer in statements for inner in own_expressions(outer)]
    calls = [inner for inner in nodes if isinstance(inner, ast.Call)]
    return calls if node else [call for call in calls if frame.f_lineno in lines_of(call)]


def scopes_around(frame: FrameType, dialect: Dialect) -> int:
    """Count the name scopes that `with` blocks of a frame's own function hold open."""
    blocks = (node for statement in statements_at(frame)[:1] for node in blocks_around(statement))
    items = (item for block in blocks if isinstance(block, WITHS) for item in block.items)
    calls = filter(None, (dialect.call(item.context_expr) for item in items))
    return sum(map(dialect.opens_scope, calls))
