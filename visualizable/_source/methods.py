"""The class of which a running function is a method, read from its file's text."""

from __future__ import annotations

import ast
import functools
from typing import NamedTuple

from .source_text import lines_of
from .syntax import FUNCTIONS, UNREADABLE, parse


class _Definition(NamedTuple):
    lines: range
    owner: str | None  # This is None for a function that is no method.


def class_at(text: str, line: int, function: str) -> str | None:
    """Return the class that defines the function of this name around a line, or else None."""
    around = [found for found in _definitions(text).get(function, ()) if line in found.lines]
    return around[-1].owner if around else None


@functools.lru_cache(maxsize=256)
def _definitions(text: str) -> dict[str, list[_Definition]]:
    """Return a file's functions by name, each before those inside it."""
    found: dict[str, list[_Definition]] = {}

    def visit(node: ast.AST, owner: str | None) -> None:
        if isinstance(node, FUNCTIONS):
            found.setdefault(node.name, []).append(_Definition(lines_of(node), owner))
            owner = None
        elif isinstance(node, ast.ClassDef):
            owner = node.name
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, owner)

    try:
        visit(parse(text), None)
    except UNREADABLE:  # A log may hold syntax that this Python does not know.
        return {}
    return found
