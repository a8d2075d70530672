"""What a closure is to the function around it: a decorator's wrapper, or a factory's product."""

from __future__ import annotations

import ast
import inspect
import re
from types import CodeType

from .cache import per_code
from .source_text import current_text
from .syntax import FUNCTIONS, ancestors, last_name, own_expressions, parent_of

_WRAPPER_NAME = re.compile(r"_*(wrap|decorat|inner$|new_f)")
# With only these words, as in `make_train_step`, a factory says no more than its product does.
_MAKING = {"", "build", "builder", "create", "factory", "fn", "generate", "get", "make", "new"}


@per_code
def is_wrapper(code: CodeType) -> bool:
    """Tell whether `code` stands in for a function that the function around it was given.

    It does if it calls that function, and takes its name, passes on any arguments, or has a name
    that says only that it wraps.
    """
    definition = _definition(code) if code.co_freevars else None
    if definition is None:
        return False
    decorators = [node.func for node in definition.decorator_list if isinstance(node, ast.Call)]
    return "wraps" in map(last_name, decorators) or (
        bool(given_functions(code))
        and bool(code.co_flags & inspect.CO_VARARGS or _WRAPPER_NAME.match(code.co_name))
    )


@per_code
def given_functions(code: CodeType) -> frozenset[str]:
    """Return the parameters of the functions around `code` that it calls."""
    definition = _definition(code)
    if definition is None:
        return frozenset()
    given = {
        parameter.arg
        for outer in ancestors(definition)
        if isinstance(outer, FUNCTIONS)
        for parameter in outer.args.args
    }
    calls = (node.func for node in ast.walk(definition) if isinstance(node, ast.Call))
    called = {function.id for function in calls if isinstance(function, ast.Name)}
    return frozenset(given & called & set(code.co_freevars))


@per_code
def factory_of(code: CodeType) -> str | None:
    """Name the function that returns `code` as its whole result, if that says more than its own.

    A closure with a decorator, such as `tf.function`, is known by its own name elsewhere too.
    """
    if not code.co_flags & inspect.CO_NESTED:
        return None
    closure = _lambda(code) if code.co_name == "<lambda>" else _definition(code)
    if closure is None or getattr(closure, "decorator_list", None):
        return None
    factory = _function_around(closure)
    if not isinstance(factory, FUNCTIONS) or factory.name.endswith("__"):
        return None
    returns = (node for node in ast.walk(factory) if isinstance(node, ast.Return))
    results = (node.value for node in returns if node.value and _function_around(node) is factory)
    if not any(_is_closure(result, closure) for result in results):
        return None
    words, own = (set(name.lower().split("_")) for name in (factory.name, code.co_name))
    return None if words - own <= _MAKING and words & own else factory.name


def _is_closure(result: ast.AST, closure: ast.AST) -> bool:
    """Tell whether a returned expression is a closure, perhaps with some arguments bound."""
    if isinstance(result, ast.IfExp):
        return _is_closure(result.body, closure) or _is_closure(result.orelse, closure)
    if isinstance(result, ast.Call) and last_name(result.func) == "partial" and result.args:
        return _is_closure(result.args[0], closure)
    statement = parent_of(closure)
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    names = [getattr(closure, "name", None), *map(last_name, targets)]
    return result is closure or (isinstance(result, ast.Name) and result.id in names)


def _function_around(node: ast.AST) -> ast.AST | None:
    kinds = (*FUNCTIONS, ast.Lambda, ast.ClassDef)
    return next((outer for outer in ancestors(node) if isinstance(outer, kinds)), None)


def _lambda(code: CodeType) -> ast.Lambda | None:
    """Return the expression of a lambda, or None unless just one on its line has its parameters."""
    parameters = list(code.co_varnames[: code.co_argcount])
    found = [
        node
        for statement in current_text(code.co_filename).statements_at_line(code.co_firstlineno)
        for node in own_expressions(statement)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        if [parameter.arg for parameter in node.args.args] == parameters
    ]
    return found[0] if len(found) == 1 else None


def _definition(code: CodeType) -> ast.FunctionDef | None:
    """Return the `def` statement of `code`, or None if its file does not show it."""
    for node in current_text(code.co_filename).statements_at_line(code.co_firstlineno):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            return node
    return None
