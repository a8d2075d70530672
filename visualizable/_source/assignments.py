"""Which expression of a statement is assigned to which name."""

from __future__ import annotations

import ast
from typing import Iterator, Sequence

import executing

from . import syntax
from .syntax import SEQUENCES, dotted_name, own_expressions, string_value

# These expressions run code, and so can make an op.
_ACTIVE = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute)
_COLLECTIONS = (*SEQUENCES, ast.ListComp, ast.DictComp)


class Dialect:
    """A dialect says how to read a file. Subclasses know a library's calls or generated code."""

    def plain(self, node: ast.AST) -> ast.AST:
        """Return `node` without what a code generator wrapped around it."""
        return node

    def branches(self, node: ast.AST) -> Sequence[ast.AST] | None:
        """Return the expressions of which one becomes `node`'s value, or None if it has no arms."""
        if isinstance(node, ast.IfExp):
            return [node.body, node.orelse]
        return node.values if isinstance(node, ast.BoolOp) else None

    def call(self, node: ast.AST) -> ast.Call | None:
        """Return the call that the user wrote at `node`, or None if there is none."""
        return node if isinstance(node, ast.Call) else None

    def is_users(self, name: str) -> bool:
        """Tell whether a variable is the user's, and not one that a code generator made up."""
        return True

    def origin(self, file: str, line: int) -> tuple[str, int, str] | None:
        """Return the user's file, line and function, if this code was generated from them."""
        return None

    def original_text(self) -> executing.Source | None:
        """Return the user's file as it was when this code was generated, if that is known."""
        return None

    def is_made_up(self, node: ast.AST) -> bool:
        """Tell whether `node` is a dictionary that was generated to carry keyword arguments."""
        return False

    def opens_scope(self, call: ast.Call) -> bool:
        """Tell whether a `with` statement on this call opens a new scope for names."""
        return False

    def chosen_names(self, call: ast.Call, in_scope: bool) -> tuple[list[str], list[str]]:
        """Return the literals that a call surely uses as names, and those that it may use so.

        `in_scope` is False for a call that stands in another scope than the one asked about.
        """
        return [], []


def assigned_expressions(statement: ast.AST, dialect: Dialect) -> dict[ast.AST, ast.AST]:
    """Map each expression to the target, or dictionary key, that its value is bound to."""
    found: dict[ast.AST, ast.AST] = {}
    for target, value in _bindings(statement, dialect):
        for expression, receiver in _match(target, value, dialect):
            found.setdefault(expression, receiver)
    if isinstance(statement, ast.AugAssign):
        found[statement] = statement.target
    return found


def collections(statement: ast.AST, dialect: Dialect) -> dict[ast.AST, ast.AST]:
    """Map each list, tuple or comprehension to the one target or key that it is bound to."""
    return {
        value: target
        for target, value in _bindings(statement, dialect)
        if isinstance(value, _COLLECTIONS) and not isinstance(target, SEQUENCES)
    }


def receivers(statement: ast.AST, dialect: Dialect) -> list[ast.AST]:
    """Return the single targets of a statement, such as `p` and `q` for `p, q = r = ...`."""
    if isinstance(statement, ast.Assign):
        waiting: list[ast.AST] = [statement.targets[0]]
    else:
        is_assignment = isinstance(statement, (ast.AugAssign, ast.AnnAssign))
        waiting = [statement.target] if is_assignment else []  # type: ignore[attr-defined]
    named = (node for node in own_expressions(statement) if type(node).__name__ == "NamedExpr")
    waiting[:0] = [node.target for node in named]  # type: ignore[attr-defined]
    return [single for target in waiting for single in singles(target)]


def assigned_names(code: str) -> list[str]:
    """Return the names that the text of a statement assigns, and none if it does not parse."""
    try:
        statements = syntax.parse(code).body
    except syntax.UNREADABLE:  # The head of a `with` or a `for` is no whole statement.
        return []
    dialect = Dialect()
    targets = (target for statement in statements for target in receivers(statement, dialect))
    return list(filter(None, (target_name(target, dialect) for target in targets)))


def singles(target: ast.AST) -> list[ast.AST]:
    if isinstance(target, SEQUENCES):
        return [single for part in target.elts for single in singles(part)]
    return [target]


def target_name(target: ast.AST, dialect: Dialect) -> str | None:
    """Return `w` for `self.w`, `loss` for `d["loss"]`, `p_q` for `p, q`, and None for `_`."""
    target = dialect.plain(target)
    if isinstance(target, SEQUENCES):
        return joined([target_name(part, dialect) for part in target.elts])
    if isinstance(target, ast.Starred):
        return target_name(target.value, dialect)
    if isinstance(target, ast.Subscript):
        return string_value(syntax.subscript_key(target)) or target_name(target.value, dialect)
    if isinstance(target, ast.keyword):
        return target.arg
    if isinstance(target, ast.Name) and not dialect.is_users(target.id):
        return None
    return joined([string_value(target) or syntax.last_name(target)])


def joined(names: Sequence[str | None]) -> str | None:
    """Join the names of several targets, leaving out those that are only underscores."""
    return "_".join(name for name in names if name and name.strip("_")) or None


def rebinds(call: ast.Call, target: ast.AST, dialect: Dialect) -> bool:
    """Tell whether a call's arguments read the variable that it assigns, as in `x = f(x)`."""
    name = dotted_name(dialect.plain(target))
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    return bool(name) and any(
        dotted_name(dialect.plain(node)) == name
        for argument in arguments
        for node in ast.walk(argument)
    )


def _bindings(statement: ast.AST, dialect: Dialect) -> Iterator[tuple[ast.AST, ast.AST]]:
    for node in own_expressions(statement):
        call = dialect.call(node)
        if type(node).__name__ == "NamedExpr":
            yield node.target, node.value  # type: ignore[attr-defined]
        elif isinstance(node, ast.Dict) and not dialect.is_made_up(node):
            items = zip(node.keys, node.values)
            yield from ((key, value) for key, value in items if key and string_value(key))
        elif call and dotted_name(call.func) == "dict":
            yield from ((keyword, keyword.value) for keyword in call.keywords if keyword.arg)
    if isinstance(statement, ast.Assign):
        yield statement.targets[0], statement.value
    elif isinstance(statement, ast.AnnAssign) and statement.value:
        yield statement.target, statement.value


def _match(target: ast.AST, value: ast.AST, dialect: Dialect) -> Iterator[tuple[ast.AST, ast.AST]]:
    branches = dialect.branches(value)
    if branches is not None:
        for branch in branches:
            yield from _match(target, branch, dialect)
    elif isinstance(target, SEQUENCES) and isinstance(value, SEQUENCES):
        for part, element in _pair_up(target.elts, value.elts):
            yield from _match(part, element, dialect)
    elif isinstance(value, _ACTIVE):
        yield value, target


def _pair_up(
    targets: Sequence[ast.AST], values: Sequence[ast.AST]
) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Pair targets with values from both ends, each as far as the first starred part."""
    for order in (1, -1):
        for target, value in zip(targets[::order], values[::order]):
            if isinstance(target, ast.Starred) or isinstance(value, ast.Starred):
                break
            yield target, value
