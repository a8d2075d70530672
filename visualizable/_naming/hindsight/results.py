"""Names for the ops that Python variables really received, with their helpers under them."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from visualizable._base.walks import grouped
from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.core.spelling import spell, stem
from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.calls import Expression, Statement, stack_of, stack_until

from .tree import Tree, is_within, outwards, outwards_until

_INLINE = {"<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>", "<lambda>"}


class _Request(NamedTuple):
    """Pairs a scope with the targets whose values it helps to compute, or None if any."""

    scope: Scope
    serves: frozenset[str] | None
    collected_in: str | None

    def helps(self, target: str) -> bool:
        return self.serves is None or target in self.serves


def name_results(tree: Tree) -> None:
    """Apply the rules to each statement. If several assign one op, the innermost names it."""
    statements, requests = _statements(tree), _requests(tree)
    op_at = {scope: index for index, scope in enumerate(tree.scopes)}
    dropped = _drop_false_targets(tree, statements)
    for statement in statements:
        _gather_helpers(tree, statement, requests, op_at, dropped)
    for statement in sorted(statements, key=_depth, reverse=True):
        for variable, key in statement.received:
            index = tree.index_of(key)
            if index is None or not _made(statement, tree, index):
                continue
            others = tree.passed_to.get(index, ())
            if index not in tree.received:
                tree.received[index] = variable
                _give_name(tree, index, spell(variable), statement, op_at)
            elif variable not in (tree.received[index], *others):
                tree.passed_to[index] = (*others, variable)


def _depth(statement: Statement) -> int:
    return statement.expressions[0].call.depth


def _statements(tree: Tree) -> list[Statement]:
    """List the statements that were running when an op was made."""
    seen: dict[Expression, Statement] = {}
    for innermost in tree.expressions:
        for expression in stack_until(innermost, seen):
            seen[expression] = expression.statement
    return list(dict.fromkeys(seen.values()))


def _drop_false_targets(tree: Tree, statements: list[Statement]) -> set[Scope]:
    """Empty and return each target's scope that its value lies outside of, as a Keras layer's does.

    Such a scope would hold only the call's arguments, their casts, or a mask.
    """
    last: dict[Expression, int] = {}
    for index in reversed(range(len(tree.ops))):
        last.update(dict.fromkeys(stack_until(tree.expressions[index], last), index))
    dropped = set()
    for statement in statements:
        for expression in filter(last.__contains__, statement.expressions):
            target = tree.target_scope(expression)
            if target and tree.is_free(target) and not tree.is_layer(target):
                values = _values(tree, expression, last[expression])
                if values and not any(is_within(tree.scopes[at], target) for at in values):
                    dropped.add(target)
    children = tree.children() if dropped else {}
    for target in dropped:
        for child in children.get(target, ()):
            child.parent = next(outer for outer in outwards(target) if outer not in dropped)
    return dropped


def _values(tree: Tree, expression: Expression, last: int) -> list[int]:
    """List an expression's ops that variables received, or else its last if that is a layer's."""
    indexes = (tree.index_of(key) for _, key in expression.statement.received)
    received = [at for at in indexes if at is not None]
    own = [at for at in received if expression in stack_of(tree.expressions[at])]
    ends_in_layer = any(outer.kind is Kind.LAYER for outer in outwards(tree.scopes[last]))
    return own or ([last] if ends_in_layer else [])


def _requests(tree: Tree) -> dict[Expression, list[_Request]]:
    """List the scopes that each expression asked for, with those of its comprehensions."""
    requests = defaultdict(list)
    for scope, expression in tree.notes.requests:
        callee = expression.callee
        if callee.role is Role.CONTEXT or (callee.is_named and callee.role is not Role.OP):
            continue
        serves, collected_in = expression.site.serves, expression.site.collected_in
        while expression.statement.place.function in _INLINE and expression.call.caller:
            inner, expression = expression, expression.call.caller
            if expression.site.serves is not None or not _is_written_in(inner, expression):
                serves = expression.site.serves
        requests[expression].append(_Request(tree.copy(scope), serves, collected_in))
    return requests


def _is_written_in(inner: Expression, outer: Expression) -> bool:
    """Say whether a lambda or comprehension stands in the statement that runs it."""
    here, there = inner.statement.place, outer.statement.place
    return (here.file, here.line) == (there.file, there.line)


def _gather_helpers(
    tree: Tree,
    statement: Statement,
    asked: dict[Expression, list[_Request]],
    op_at: dict[Scope, int],
    dropped: set[Scope],
) -> None:
    """Move the ops that only helped to compute a target's value into that value's scope."""
    waiting: list[_Request] = []
    expressions = statement.expressions
    for expression, following in zip(expressions, [*expressions[1:], None]):
        own, target = asked.get(expression, []), expression.site.target
        waiting += own
        if not target or (following and following.site is expression.site):
            continue  # `sum(tensors)` runs one expression many times, and the last is the result.
        chosen = (request.scope for request in own if request.scope in tree.chosen)
        result = tree.target_scope(expression) or next(chosen, None)
        for helper in (request.scope for request in waiting if request.helps(target)):
            is_free = helper is not result and tree.is_free(helper)
            if result and result not in dropped and is_free and helper.parent is result.parent:
                helper.parent = result
                if helper.kind is Kind.ASSIGNED and helper in op_at:
                    _rename(helper, tree.ops[op_at[helper]].type, Kind.REQUESTED)
        waiting = [request for request in waiting if not request.helps(target)]
    _gather_lists(tree, waiting)


def _gather_lists(tree: Tree, requests: list[_Request]) -> None:
    """Move the ops that fill a list into a scope with the list's name, if they are several."""
    free = (request for request in requests if tree.is_free(request.scope))
    lists = grouped(((scope.parent, name), scope) for scope, _, name in free if name)
    for (parent, name), members in lists.items():
        if len(members) > 1:
            box = Scope(parent, spell(name), Kind.ASSIGNED)
            for member in members:
                member.parent = box


def _made(statement: Statement, tree: Tree, index: int) -> bool:
    """Say whether a statement made the op at `index`, itself or through a function."""
    expression = tree.expressions[index]
    return expression is not None and expression.at_depth(_depth(statement)).statement is statement


def _give_name(
    tree: Tree, index: int, name: str, statement: Statement, op_at: dict[Scope, int]
) -> None:
    """Name an op after the Python variable that received it, unless it has a better name."""
    scope = tree.scopes[index]
    if scope.kind is Kind.ASSIGNED or scope in tree.chosen:
        return
    targets = filter(None, map(tree.target_scope, reversed(statement.expressions)))
    around = next((target for target in targets if is_within(scope, target)), None)
    if around is None or scope in tree.variables or _ends_a_layer(tree, index, around):
        if tree.is_layer(scope):  # The op has its layer's name, which the layer keeps.
            tree.scopes[index] = Scope(scope, name, Kind.ASSIGNED)
        else:
            _rename(scope, name, Kind.ASSIGNED)
    elif around.name != name:  # The op is one of several results, as in `mean, variance = ...`.
        tree.scopes[index] = Scope(around.parent, name, Kind.ASSIGNED)
    else:
        if around in op_at:  # The op that the planner took for the result was only a helper.
            helper = op_at[around]
            tree.scopes[helper] = Scope(around, tree.ops[helper].type, Kind.REQUESTED)
        tree.scopes[index], op_at[around] = around, index


def _ends_a_layer(tree: Tree, index: int, around: Scope) -> bool:
    """Say whether an op ends a call, or a layer of several ops, that lies inside `around`."""
    between = filter(tree.is_layer, outwards_until(tree.scopes[index], {around}))
    layers = [layer for layer in between if stem(layer.name) != stem(around.name)]
    computed = [source for source in tree.ops[index].inputs if tree.ops[source].type != "Const"]
    return any(
        layer.kind is Kind.CALL or any(is_within(tree.scopes[source], layer) for source in computed)
        for layer in layers
    )


def _rename(scope: Scope, name: str, kind: Kind) -> None:
    scope.name, scope.kind, scope.original = name, kind, None
