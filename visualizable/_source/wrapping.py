"""The signs of a decorator's wrapper, as against a function that does work of its own."""

from __future__ import annotations

import ast
import inspect
import re
from types import CodeType

from .cache import per_code
from .source_text import current_text
from .syntax import FUNCTIONS, ancestors, last_name

_WRAPPER_NAME = re.compile(r"_*(wrap|decorat|inner$|new_f)")


@per_code
def is_wrapper(code: CodeType) -> bool:
    """Tell whether `code` stands in for a function that the function around it was given.

    It does if it calls that function, and takes its name, passes on any arguments, or has a name
    that says only that it wraps.
    """
    definition = _definition(code) if code.co_freevars else None
    if definition is None:
        return False
    given = {
        parameter.arg
        for outer in ancestors(definition)
        if isinstance(outer, FUNCTIONS)
        for parameter in outer.args.args
    }
    calls = (node.func for node in ast.walk(definition) if isinstance(node, ast.Call))
    called = {function.id for function in calls if isinstance(function, ast.Name)}
    decorators = [node.func for node in definition.decorator_list if isinstance(node, ast.Call)]
    return "wraps" in map(last_name, decorators) or (
        bool(given & called & set(code.co_freevars))
        and bool(code.co_flags & inspect.CO_VARARGS or _WRAPPER_NAME.match(code.co_name))
    )


def _definition(code: CodeType) -> ast.FunctionDef | None:
    """Return the `def` statement of `code`, or None if its file does not show it."""
    for node in current_text(code.co_filename).statements_at_line(code.co_firstlineno):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            return node
    return None
