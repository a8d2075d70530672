"""Code on one line, for the places that have room for no more."""

from __future__ import annotations

import ast
import copy
import functools
import sys
from typing import Sequence

from visualizable._base.walks import grouped
from visualizable._source.syntax import UNREADABLE, parse

from .blanking import without_comments

if sys.version_info >= (3, 9):
    from ast import unparse
else:
    import astor

    def unparse(node: ast.AST) -> str:
        """Write a node as `ast.unparse` would, without astor's line breaks and outer brackets."""
        if isinstance(node, ast.keyword):  # astor writes these only as part of a call.
            return unparse(ast.Call(ast.Name("", ast.Load()), [], [node])).strip()[1:-1]
        return astor.to_source(
            ast.Expr(node) if isinstance(node, ast.expr) else node,
            pretty_source="".join,
            pretty_string=lambda text, *context: repr(text),
        )


_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases", "decorator_list")


def node_on_one_line(node: ast.AST) -> str:
    """Return a node's code on one line. A compound statement gives only its header."""
    header = copy.copy(node)
    for field in _BLOCKS:
        if isinstance(getattr(node, field, None), list):
            setattr(header, field, [])
    # A formatted string may keep its line breaks.
    return unparse(header).strip().replace("\n", "\\n")


@functools.lru_cache(maxsize=4096)
def code_on_one_line(code: str | None) -> str:
    """Return a statement, a header or an expression on one line, without its comments."""
    if code is None or "\n" not in code:
        return without_comments(code or "")
    if code.startswith("elif"):
        return "el" + code_on_one_line(code[2:])
    for ending in ("", "\n pass", "\n case _: pass"):  # A header parses only with a body.
        try:
            statements = parse(code + ending).body
            # A body that shares the line of its header may be the statement that is meant.
            inner = [] if ending else getattr(statements[0], "body", [])
            parts = ("; ".join(map(node_on_one_line, nodes)) for nodes in (statements, inner))
            return " ".join(parts).strip()
        except (*UNREADABLE, IndexError):
            continue
    # A log may hold syntax that this Python does not know.
    return " ".join(line.strip() for line in without_comments(code).splitlines())


def is_written_at(code: str, lines: Sequence[str], line: int) -> bool:
    """Say whether a statement, or a part of one, starts on a line of a file, however spelled."""
    if 0 < line <= len(lines) and code.partition("\n")[0].strip() in lines[line - 1]:
        return True
    try:
        wanted = "; ".join(map(node_on_one_line, parse(code).body))
        starting = _nodes_by_line("".join(lines)).get(line, ())
        return any(node_on_one_line(node) == wanted for node in starting)
    except UNREADABLE:
        return False


@functools.lru_cache(maxsize=1)
def _nodes_by_line(text: str) -> dict[int, list[ast.AST]]:
    nodes = (node for node in ast.walk(parse(text)) if isinstance(node, (ast.expr, ast.stmt)))
    # A field of a formatted string is no expression by itself, and astor cannot write it.
    return grouped((one.lineno, one) for one in nodes if not isinstance(one, ast.FormattedValue))
