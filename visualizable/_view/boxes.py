"""Hindsight on scopes: which of them stand for a call, a module or a scope that the user opened."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple

from .._naming.calls import Call, Statement
from .._naming.recording import Notes
from .._naming.scopes import Scope
from .tree import Tree, nearest, outwards


class Planned(NamedTuple):
    """A `Box` whose statement has yet to become a stack."""

    kind: str
    type: str
    statement: Statement | None = None
    call: Call | None = None
    module: int | None = None  # the id of the object


def find_boxes(tree: Tree, moved: Mapping[str, str]) -> dict[str, Planned]:
    """By path. Where several meet in one path, the first to claim it says what it is."""
    boxes: dict[str, Planned] = {}
    aside = {*tree.variables, *tree.mirrors}
    claims = [*_recorded(tree, tree.notes)] if tree.notes else []
    claims += [(scope, Planned("inferred", "scope")) for scope in tree.unrecorded()]
    for (scope, box), around in zip(claims, nearest([scope for scope, _ in claims], aside)):
        if scope.interior and around is None:
            path = moved.get(scope.interior, scope.interior)
            first = boxes.setdefault(path, box)
            boxes[path] = first._replace(
                call=first.call or box.call, module=first.module or box.module
            )
    return boxes


def _recorded(tree: Tree, notes: Notes) -> Iterator[tuple[Scope, Planned]]:
    own_scopes: dict[Call, Scope] = {}
    opened = []
    for scope, (statement, kind, name, module) in notes.layers.items():
        if kind == "scope" and statement and notes.planner_id not in statement.call.scopes:
            own_scopes.setdefault(statement.call, scope)
        opened.append((tree.copy(scope), Planned(kind, name, statement, None, module)))
    calls = _calls(tree)
    for call in sorted(calls, key=lambda one: one.is_setup):
        planned = own_scopes.get(call) or call.scopes.get(notes.planner_id)
        if planned is None or call.name is None:
            continue
        scope, statement = tree.copy(planned), call.caller or calls[call]
        owner = call.instance.class_name if call.instance else call.class_name
        module = call.instance.identity if call.instance else None
        described = None if call.is_setup else call
        if call.is_direct and owner:
            yield scope, Planned("module", owner, statement, described, module)
            continue
        yield scope, Planned("call", call.function, statement, described)
        around = next(outwards(scope.parent), None)
        if owner and around and not any(o.instance is call.instance for o in call.enclosing()):
            opened.append((around, Planned("module", owner, statement, None, module)))
    yield from sorted(opened, key=lambda claim: claim[1].kind != "module")


def _calls(tree: Tree) -> dict[Call, Statement]:
    """Each call that made an op, callers first, with its first statement."""
    found: dict[Call, Statement] = {}
    for statement in tree.statements:
        waiting = []
        while statement is not None and statement.call not in found:
            waiting.append(statement)
            statement = statement.call.caller
        found.update((one.call, one) for one in reversed(waiting))
    return found
