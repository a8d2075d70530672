"""Hindsight on expressions: which op each variable really received, and which only helped."""

from __future__ import annotations

from collections import defaultdict

from .._naming.callees import Role
from .._naming.calls import Expression
from .._naming.scopes import Kind, Scope
from .._naming.spelling import spell
from .._record.recording import GraphNotes
from .._record.statements import Statement
from .tree import Tree, is_within

_INLINE = {"<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>", "<lambda>"}


def name_results(tree: Tree, notes: GraphNotes) -> None:
    statements = _statements(tree)
    requests = _requests(tree, notes)
    op_at = {scope: index for index, scope in enumerate(tree.scopes)}
    for statement in statements:
        _gather_helpers(tree, notes, statement, requests, op_at)
    # Where a callee and its caller both assign an op, the innermost wins.
    for statement in sorted(statements, key=lambda one: -one.expressions[0].call.depth):
        for variable, (graph_id, op_name) in statement.received:
            index = tree.index.get(op_name) if graph_id == notes.graph_id else None
            if (
                index is not None
                and index not in tree.received
                and _made_in(tree, index, statement)
            ):
                tree.received[index] = variable
                _give_name(tree, notes, index, spell(variable), statement, op_at)


def _statements(tree: Tree) -> list[Statement]:
    found: dict[Statement, None] = {}
    seen: set[Expression] = set()
    for expression in tree.expressions:
        while expression is not None and expression not in seen:
            seen.add(expression)
            found[expression.statement] = None
            expression = expression.call.caller
    return list(found)


def _requests(tree: Tree, notes: GraphNotes) -> dict[Expression, list[Scope]]:
    """List the scopes that each expression asked for, with those of its comprehensions."""
    requests = defaultdict(list)
    for scope, expression in notes.requests:
        if expression.callee.role is Role.CONTEXT:
            continue
        if expression.callee.is_named and expression.callee.role is not Role.OP:
            continue
        while expression.statement.place.function in _INLINE and expression.call.caller:
            expression = expression.call.caller
        requests[expression].append(tree.copy(scope))
    return requests


def _gather_helpers(
    tree: Tree,
    notes: GraphNotes,
    statement: Statement,
    requests: dict[Expression, list[Scope]],
    op_at: dict[Scope, int],
) -> None:
    waiting: list[Scope] = []
    expressions = statement.expressions
    for expression, following in zip(expressions, [*expressions[1:], None]):
        own = requests.get(expression, [])
        waiting += own
        if not expression.site.target or (following and following.site is expression.site):
            continue  # `sum(tensors)` runs one expression many times, and the last is the result
        planned = expression.scopes.get(notes.planner_id)
        named = [scope for scope in own if scope in tree.chosen]
        result = tree.copy(planned) if planned else named[0] if named else None
        for helper in waiting if result else ():
            assert result is not None
            is_free = helper not in tree.chosen and helper not in tree.variables
            if is_free and helper is not result and helper.parent is result.parent:
                helper.parent = result
                if helper.kind is Kind.VARIABLE and helper in op_at:
                    _rename(helper, tree.ops[op_at[helper]].type, Kind.REQUESTED)
        waiting = []


def _made_in(tree: Tree, index: int, statement: Statement) -> bool:
    expression = tree.expressions[index]
    depth = statement.expressions[0].call.depth
    return expression is not None and expression.at_depth(depth).statement is statement


def _give_name(
    tree: Tree,
    notes: GraphNotes,
    index: int,
    name: str,
    statement: Statement,
    op_at: dict[Scope, int],
) -> None:
    scope = tree.scopes[index]
    if scope.kind is Kind.VARIABLE or scope in tree.chosen:
        return
    planned = (one.scopes.get(notes.planner_id) for one in reversed(statement.expressions))
    box = next((b for b in map(tree.copy, filter(None, planned)) if is_within(scope, b)), None)
    if box is None or scope in tree.variables:
        if tree.is_layer(scope):  # the op has its layer's name, which the layer keeps
            tree.scopes[index] = Scope(scope, name, Kind.VARIABLE)
        else:
            _rename(scope, name, Kind.VARIABLE)
    elif box.name != name:  # one of `mean, variance = ...`
        tree.scopes[index] = Scope(box.parent, name, Kind.VARIABLE)
    else:
        if box in op_at:
            helper = op_at[box]
            tree.scopes[helper] = Scope(box, tree.ops[helper].type, Kind.REQUESTED)
        tree.scopes[index], op_at[box] = box, index


def _rename(scope: Scope, name: str, kind: Kind) -> None:
    scope.name, scope.kind, scope.original = name, kind, None
