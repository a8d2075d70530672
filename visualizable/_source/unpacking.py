"""The names into which a function unpacks one of its parameters."""

from __future__ import annotations

import ast

from .source_text import lines_of
from .syntax import FUNCTIONS, UNREADABLE, last_name, parse


def unpacked_names(text: str, line: int, parameter: str) -> list[str]:
    """Return `x` and `y` if the function around a line has run `x, y = parameter` by then."""
    try:
        functions = [node for node in ast.walk(parse(text)) if isinstance(node, FUNCTIONS)]
    except UNREADABLE:
        return []
    for function in functions:
        if line in lines_of(function) and parameter in (arg.arg for arg in function.args.args):
            for statement in function.body:
                if isinstance(statement, ast.Assign) and statement.lineno < line:
                    target, value = statement.targets[0], statement.value
                    is_parameter = isinstance(value, ast.Name) and value.id == parameter
                    if is_parameter and isinstance(target, (ast.Tuple, ast.List)):
                        is_starred = any(isinstance(part, ast.Starred) for part in target.elts)
                        return [] if is_starred else list(map(last_name, target.elts))
    return []
