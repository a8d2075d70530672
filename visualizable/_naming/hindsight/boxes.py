"""The scopes that stand for a call, a module or a scope that the user opened."""

from __future__ import annotations

from itertools import islice, takewhile
from typing import Iterator, Mapping

from visualizable._naming.core.scopes import Kind, Scope, last_part, with_outer
from visualizable._naming.core.spelling import spell
from visualizable._naming.core.tracking.calls import Call, Expression, stack_of
from visualizable._naming.record.openers import PlannedBox

from .tree import Tree, nearest, outwards, outwards_until


def find_boxes(tree: Tree, moved: Mapping[str, str]) -> dict[str, PlannedBox]:
    """Return the boxes by path. Where several meet in one path, the first says what it is."""
    boxes: dict[str, PlannedBox] = {}
    claims = [*_recorded_boxes(tree)]
    claims += [(scope, PlannedBox("inferred", "scope")) for scope in tree.unrecorded()]
    # What lies inside a variable, a gradient or an update is no part of the model's structure.
    hidden_in = nearest([scope for scope, _ in claims], {*tree.variables, *tree.derived})
    for (scope, box), hider in zip(claims, hidden_in):
        if scope.interior and hider is None:
            path = moved.get(scope.interior, scope.interior)
            first = boxes.setdefault(path, box)
            call, module = first.call or box.call, first.module or box.module
            expression = _outside_wrappers(first.expression)
            boxes[path] = first._replace(expression=expression, call=call, module=module)
    return boxes


def _outside_wrappers(expression: Expression | None) -> Expression | None:
    """Return the expression that calls a decorated function, given one in its wrapper."""
    return next((outer for outer in stack_of(expression) if not outer.call.is_wrapper), expression)


def drop_repeated_instances(tree: Tree) -> None:
    """Take a method out of its object's scope where it runs inside another of that object's.

    The planner opens the object's scope there if the outer method had a scope of its own instead.
    """
    planner_id = tree.notes.planner_id
    for call in _calls(tree):
        if call.instance is None or call.is_direct or planner_id not in call.scopes:
            continue
        same = [outer for outer in call.enclosing() if outer.instance is call.instance]
        scope = tree.copy(call.scopes[planner_id])
        if same and not any(planner_id in outer.scopes for outer in same):
            name = spell(call.instance_name or call.instance.class_name)
            if scope.parent and (scope.parent.kind, scope.parent.name) == (Kind.CALL, name):
                scope.parent = scope.parent.parent


def join_decorated(tree: Tree) -> None:
    """Put the weights of a function directly in the scope that its decorator opened, as keys do."""
    calls = _calls(tree) if tree.notes.decorated else ()
    with_weights = set(with_outer(tree.variables)) if calls else ()
    for call in calls:
        opened = _decorators_scope(tree, call)
        own = opened and tree.copy(call.scopes[tree.notes.planner_id])
        if opened and own in with_weights:
            for scope in outwards_until(own, {tree.copy(opened)}):
                scope.name, scope.kind = last_part(opened.name), Kind.CALL  # A repeat is left out.


def _decorators_scope(tree: Tree, call: Call) -> Scope | None:
    """Return the planned scope that a decorator opened around a call, and around its instance's."""
    around = islice(outwards(call.scopes.get(tree.notes.planner_id)), 1, 3 if call.instance else 2)
    return next((at for at in around if tree.notes.decorated.get(at) == call.identity), None)


def _recorded_boxes(tree: Tree) -> Iterator[tuple[Scope, PlannedBox]]:
    """Yield each scope with a box that claims it: calls first, then modules, then the rest."""
    planner_id = tree.notes.planner_id
    own_scopes: dict[Call, Scope] = {}  # These calls opened a scope in place of a planned one.
    opened = [(tree.copy(scope), box) for scope, box in tree.notes.layers.items()]
    for scope, box in tree.notes.layers.items():
        if box.kind == "scope" and box.expression and planner_id not in box.expression.call.scopes:
            own_scopes.setdefault(box.expression.call, scope)
    calls = _calls(tree)
    for call in sorted(calls, key=lambda call: call.is_setup):
        decorated = _decorators_scope(tree, call)
        planned = decorated or own_scopes.get(call) or call.scopes.get(planner_id)
        if planned is None or call.name is None:
            continue
        scope, expression = tree.copy(planned), call.caller or calls[call]
        owner = call.instance.class_name if call.instance else call.class_name
        module = call.instance.identity if call.instance else None
        described = None if call.is_setup else call
        if call.is_direct and owner:
            yield scope, PlannedBox("module", owner, expression, described, module)
            continue
        yield scope, PlannedBox("call", call.function, expression, described)
        instances_around = (caller.call.instance for caller in stack_of(call.caller))
        is_in_instance = not decorated and scope not in tree.steps
        if owner and scope.parent and is_in_instance and call.instance not in instances_around:
            opened.append((scope.parent, PlannedBox("module", owner, expression, None, module)))
    yield from sorted(opened, key=lambda claim: claim[1].kind != "module")


def _calls(tree: Tree) -> dict[Call, Expression]:
    """Return each call that made an op, callers first, with its first expression."""
    found: dict[Call, Expression] = {}
    for expression in tree.expressions:
        unseen = list(takewhile(lambda outer: outer.call not in found, stack_of(expression)))
        found.update((outer.call, outer) for outer in reversed(unseen))
    return found
