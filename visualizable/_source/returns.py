"""What a function was given and returned, read from its frame without tracing."""

from __future__ import annotations

import ast
import inspect
from types import CodeType, FrameType
from typing import Mapping

from .cache import per_instruction
from .places import peek
from .source_text import statements_at
from .syntax import FUNCTIONS, ancestors, string_value


def arguments(code: CodeType, local: Mapping[str, object]) -> dict[str, object]:
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return {name: local[name] for name in code.co_varnames[:count] if name in local}


@per_instruction
def returned_expression(frame: FrameType) -> ast.expr | None:
    """Return what an ended frame's `return` spells, if it is known and is a name or structure."""
    value = _return_taken(frame)
    readable = (ast.Name, ast.Attribute, ast.Tuple, ast.List, ast.Dict)
    return value if isinstance(value, readable) else None


def _return_taken(frame: FrameType) -> ast.expr | None:
    """Find the `return` that ended a frame. One in a `with` block ends on the `with`'s line."""
    returns = {
        node
        for statement in statements_at(frame)
        for node in ast.walk(statement)
        if isinstance(node, ast.Return) and _function_name(node) == frame.f_code.co_name
    }
    return returns.pop().value if len(returns) == 1 else None


def _function_name(node: ast.AST) -> str | None:
    return next((outer.name for outer in ancestors(node) if isinstance(outer, FUNCTIONS)), None)


def read(node: ast.AST, local: Mapping[str, object], hole: object) -> object:
    """Return an expression's value, with `hole` for each part that only running it could give."""
    if isinstance(node, (ast.Tuple, ast.List)):
        return [read(element, local, hole) for element in node.elts]
    if isinstance(node, ast.Dict):
        keys = [string_value(key) for key in node.keys]
        parts = [read(value, local, hole) for value in node.values]
        return hole if None in keys else dict(zip(keys, parts))
    if isinstance(node, (ast.Name, ast.Attribute, ast.Constant)):
        return peek(node, local, {})
    return hole
