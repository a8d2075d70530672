"""Hindsight on scopes: which of them stand for a call, a module or a scope that the user opened."""

from __future__ import annotations

from typing import Iterator, Mapping

from .._naming.calls import Call, Expression
from .._naming.scopes import Scope
from .._record.recording import GraphNotes, PlannedBox
from .tree import Tree, nearest, outwards


def find_boxes(tree: Tree, moved: Mapping[str, str]) -> dict[str, PlannedBox]:
    """By path. Where several meet in one path, the first to claim it says what it is."""
    boxes: dict[str, PlannedBox] = {}
    aside = {*tree.variables, *tree.mirrors}
    claims = [*_recorded(tree, tree.notes)] if tree.notes else []
    claims += [(scope, PlannedBox("inferred", "scope")) for scope in tree.unrecorded()]
    for (scope, box), around in zip(claims, nearest([scope for scope, _ in claims], aside)):
        if scope.interior and around is None:
            path = moved.get(scope.interior, scope.interior)
            first = boxes.setdefault(path, box)
            boxes[path] = first._replace(
                call=first.call or box.call, module=first.module or box.module
            )
    return boxes


def _recorded(tree: Tree, notes: GraphNotes) -> Iterator[tuple[Scope, PlannedBox]]:
    own_scopes: dict[Call, Scope] = {}
    opened = []
    for scope, box in notes.layers.items():
        call = box.expression.call if box.expression else None
        if box.kind == "scope" and call and notes.planner_id not in call.scopes:
            own_scopes.setdefault(call, scope)
        opened.append((tree.copy(scope), box))
    calls = _calls(tree)
    for call in sorted(calls, key=lambda one: one.is_setup):
        planned = own_scopes.get(call) or call.scopes.get(notes.planner_id)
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
        around = next(outwards(scope.parent), None)
        if owner and around and not any(o.instance is call.instance for o in call.enclosing()):
            opened.append((around, PlannedBox("module", owner, expression, None, module)))
    yield from sorted(opened, key=lambda claim: claim[1].kind != "module")


def _calls(tree: Tree) -> dict[Call, Expression]:
    """Each call that made an op, callers first, with its first expression."""
    found: dict[Call, Expression] = {}
    for expression in tree.expressions:
        waiting = []
        while expression is not None and expression.call not in found:
            waiting.append(expression)
            expression = expression.call.caller
        found.update((one.call, one) for one in reversed(waiting))
    return found
