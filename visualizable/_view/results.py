"""Hindsight on statements: which op each variable really received, and which only helped."""

from __future__ import annotations

from collections import defaultdict

from .._naming.callees import Role
from .._naming.calls import Statement
from .._naming.passages import Passage
from .._naming.recording import Notes
from .._naming.scopes import Kind, Scope
from .._naming.spelling import spell
from .tree import Tree, is_within

_INLINE = {"<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>", "<lambda>"}


def name_results(tree: Tree, notes: Notes) -> None:
    passages = _passages(tree)
    requests = _requests(tree, notes)
    op_at = {scope: index for index, scope in enumerate(tree.scopes)}
    for passage in passages:
        _gather_helpers(tree, notes, passage, requests, op_at)
    # Where a callee and its caller both assign an op, the innermost wins.
    for passage in sorted(passages, key=lambda one: -one.statements[0].call.depth):
        for variable, (graph_id, op_name) in passage.received:
            index = tree.index.get(op_name) if graph_id == notes.graph_id else None
            if index is not None and index not in tree.received and _made_in(tree, index, passage):
                tree.received[index] = variable
                _give_name(tree, notes, index, spell(variable), passage, op_at)


def _passages(tree: Tree) -> list[Passage]:
    found: dict[Passage, None] = {}
    seen: set[Statement] = set()
    for statement in tree.statements:
        while statement is not None and statement not in seen:
            seen.add(statement)
            found[statement.passage] = None
            statement = statement.call.caller
    return list(found)


def _requests(tree: Tree, notes: Notes) -> dict[Statement, list[Scope]]:
    """Each statement's own scopes. A comprehension's count as those of the statement around it."""
    requests = defaultdict(list)
    for scope, statement in notes.requests:
        if statement.callee.role is Role.CONTEXT:
            continue
        if statement.callee.is_named and statement.callee.role is not Role.OP:
            continue
        while statement.passage.place.function in _INLINE and statement.call.caller:
            statement = statement.call.caller
        requests[statement].append(tree.copy(scope))
    return requests


def _gather_helpers(
    tree: Tree,
    notes: Notes,
    passage: Passage,
    requests: dict[Statement, list[Scope]],
    op_at: dict[Scope, int],
) -> None:
    waiting: list[Scope] = []
    statements = passage.statements
    for statement, following in zip(statements, [*statements[1:], None]):
        own = requests.get(statement, [])
        waiting += own
        if not statement.site.target or (following and following.site is statement.site):
            continue  # `sum(tensors)` runs one expression many times, and the last is the result
        planned = statement.scopes.get(notes.planner_id)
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


def _made_in(tree: Tree, index: int, passage: Passage) -> bool:
    statement = tree.statements[index]
    depth = passage.statements[0].call.depth
    return statement is not None and statement.at_depth(depth).passage is passage


def _give_name(
    tree: Tree, notes: Notes, index: int, name: str, passage: Passage, op_at: dict[Scope, int]
) -> None:
    scope = tree.scopes[index]
    if scope.kind is Kind.VARIABLE or scope in tree.chosen:
        return
    planned = (one.scopes.get(notes.planner_id) for one in reversed(passage.statements))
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
