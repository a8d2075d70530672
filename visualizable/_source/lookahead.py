"""What the rest of a function does after a statement."""

from __future__ import annotations

import ast
from itertools import takewhile
from typing import Iterator

from .assignments import Dialect
from .syntax import FUNCTIONS, WITHS, ancestors, own_expressions, statements_after

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)


def holds_yield(statement: ast.AST) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(statement))


def ends_the_work(statement: ast.AST, dialect: Dialect) -> bool:
    """Tell whether a statement runs once, and no later one computes a value or opens a block."""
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
    """Return the literals that later calls surely use as names here, and those that they may."""
    sure: set[str] = set()
    possible: set[str] = set()
    in_this_scope = True
    for node in _up_to_function(statement):
        in_this_scope = in_this_scope and not _opens_scope(node, dialect)
        for later in statements_after(node):
            beside = set(_statements_in(later, dialect)) if in_this_scope else set()
            for part in _statements_in(later):
                for call in _calls_in(part, dialect):
                    surely, possibly = dialect.chosen_names(call, part in beside)
                    sure.update(surely)
                    possible.update(possibly)
    return sure, possible


def _up_to_function(statement: ast.AST) -> Iterator[ast.AST]:
    yield statement
    yield from takewhile(lambda node: not isinstance(node, FUNCTIONS), ancestors(statement))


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
    calls = _calls_in(statement, dialect)
    return isinstance(statement, WITHS) and any(map(dialect.opens_scope, calls))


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
