"""What the rest of a function does after a statement. Pure functions of the AST."""

from __future__ import annotations

import ast
from typing import Iterator

from .assignments import Dialect
from .syntax import (
    FUNCTIONS,
    WITHS,
    ancestors,
    dotted_name,
    last_name,
    own_expressions,
    statements_after,
    string_value,
)

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)
# Their text arguments label something; they do not name it.
_LABELLING = ("summary", "collection", "print", "log", "append", "format")


def holds_yield(statement: ast.AST) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(statement))


def ends_the_work(statement: ast.AST, dialect: Dialect) -> bool:
    """Whether this runs once, and no later statement computes a value or opens a block."""
    for node in _up_to_function(statement):
        if isinstance(node, _LOOPS):
            return False
        for later in statements_after(node):
            if any(_is_work(part, dialect) for part in _statements_in(later)):
                return False
            if isinstance(later, ast.Return):
                return True
    return True


def names_chosen_later(statement: ast.AST, dialect: Dialect) -> tuple[set[str], set[str]]:
    """The literals that later calls surely use as names in this scope, and those they may."""
    sure: set[str] = set()
    possible: set[str] = set()
    in_this_scope = True
    for node in _up_to_function(statement):
        in_this_scope = in_this_scope and not _opens_scope(node, dialect)
        for later in statements_after(node):
            beside = set(_statements_in(later, dialect)) if in_this_scope else set()
            for part in _statements_in(later):
                for call in _calls_in(part, dialect):
                    callee = dotted_name(call.func).lower()
                    first = [string_value(argument) for argument in call.args[:1]]
                    named = [
                        string_value(keyword.value)
                        for keyword in call.keywords
                        if keyword.arg in ("name", "scope")
                    ]
                    if "get_variable" in callee or (part in beside and callee.endswith("scope")):
                        sure.update(filter(None, first + named))
                    elif part in beside:
                        sure.update(filter(None, named))
                        if not any(word in callee for word in _LABELLING):
                            possible.update(filter(None, map(string_value, call.args)))
    return sure, possible


def _up_to_function(statement: ast.AST) -> Iterator[ast.AST]:
    yield statement
    for node in ancestors(statement):
        if isinstance(node, FUNCTIONS):
            return
        yield node


def _statements_in(statement: ast.AST, stop_at_scopes: Dialect | None = None) -> Iterator[ast.AST]:
    yield statement
    if stop_at_scopes and _opens_scope(statement, stop_at_scopes):
        return
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, (ast.expr, ast.arguments)):
            yield from _statements_in(child, stop_at_scopes)


def _calls_in(statement: ast.AST, dialect: Dialect) -> Iterator[ast.Call]:
    return filter(None, map(dialect.call, own_expressions(statement)))


def _opens_scope(statement: ast.AST, dialect: Dialect) -> bool:
    return isinstance(statement, WITHS) and any(
        last_name(call.func) in ("name_scope", "variable_scope")
        for call in _calls_in(statement, dialect)
    )


def _is_work(statement: ast.AST, dialect: Dialect) -> bool:
    if isinstance(statement, (*WITHS, ast.AugAssign)):
        return True
    if not isinstance(statement, _ASSIGNMENTS):
        return False
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    if isinstance(target, ast.Name) and not dialect.is_users(target.id):
        return False
    return any(
        isinstance(node, _OPERATORS) or dialect.call(node) for node in own_expressions(statement)
    )
