"""Small questions about AST nodes, answered alike on every supported Python."""

from __future__ import annotations

import ast
from itertools import takewhile
from typing import Iterator

from visualizable._base.quiet import filtered
from visualizable._base.walks import walk

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
SEQUENCES = (ast.Tuple, ast.List)
WITHS = (ast.With, ast.AsyncWith)
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)  # Parsing may raise these.


def parse(text: str) -> ast.Module:
    """Parse source without repeating the SyntaxWarnings that the user saw at its import."""
    with filtered():
        return ast.parse(text)


def string_value(node: ast.AST | None) -> str | None:
    """Return the text of a string literal, or None for any other node."""
    value = node.s if type(node).__name__ == "Str" else None  # type: ignore[union-attr]
    if isinstance(node, ast.Constant):
        value = node.value
    return value if isinstance(value, str) else None


def subscript_key(node: ast.Subscript) -> ast.AST:
    key = node.slice
    return key.value if type(key).__name__ == "Index" else key  # type: ignore[attr-defined]


def last_name(node: ast.AST) -> str:
    """Return `c` for `c` and for `a.b.c`, and an empty string for any other node."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def dotted_name(node: ast.AST) -> str:
    """Return `a.b.c` as text, or an empty string for anything but names and attributes."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return last_name(node)


def parent_of(node: ast.AST) -> ast.AST | None:
    """Return the parent to which `executing` has linked a node."""
    return getattr(node, "parent", None)


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    parent = parent_of(node)
    while parent is not None:
        yield parent
        parent = parent_of(parent)


def blocks_around(statement: ast.AST) -> Iterator[ast.AST]:
    """Yield what is around a statement in its own function or class, innermost first."""
    return takewhile(lambda node: not isinstance(node, _DEFINITIONS), ancestors(statement))


def own_expressions(statement: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a statement, without those of the statements inside it."""

    def parts(node: ast.AST) -> Iterator[ast.AST]:
        return (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt))

    return walk(parts(statement), parts)


def statements_after(statement: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements that follow a statement in its own block."""
    parent = parent_of(statement)
    for field in ("body", "orelse", "finalbody"):
        block = getattr(parent, field, None)
        if isinstance(block, list) and statement in block:
            yield from block[block.index(statement) + 1 :]
