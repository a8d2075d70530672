"""The boxes of Keras layers and of the functions that wired them, also those that hold no op."""

from __future__ import annotations

from collections import defaultdict
from typing import Mapping, Sequence

from visualizable._naming.core.scopes import Scope, join, last_part, nearest_path
from visualizable._naming.core.tracking.calls import Call, stack_of
from visualizable._naming.hindsight.tree import Tree
from visualizable._naming.record.layer_calls import LayerCall
from visualizable._naming.record.openers import PlannedBox

from .keras_layers import Helper, KerasScopes
from .wired_stacks import WiredStacks


def with_keras_boxes(
    boxes: dict[str, PlannedBox],
    tree: Tree,
    placed: KerasScopes,
    stacks: WiredStacks,
    moved: Mapping[str, str],
) -> dict[str, PlannedBox]:
    """Describe the layers and helpers, and lead each other box in a layer to that layer's line."""

    def path_of(scope: Scope) -> str:
        return moved.get(scope.interior or "", scope.interior or "")

    calls = {path_of(scope): call for scope, call in placed.layers.items() if scope.interior}
    described = {}
    for path, box in boxes.items():
        around = calls.get(nearest_path(path, calls), tree.notes.keras.around)
        if around is None or box.module != around.layer.identity:  # A layer may reopen its scope.
            described[path] = box._replace(expression=stacks.inside(around, box.expression))
    for scope, helper in placed.helpers.items():
        described[path_of(scope)] = _helper_box(helper, stacks)
    described.update((path, _layer_box(call, stacks)) for path, call in calls.items())
    described.pop("", None)  # Those scopes got no name, as they hold nothing.
    return described


def _layer_box(call: LayerCall, stacks: WiredStacks) -> PlannedBox:
    described = Call(None, call.name, call.layer.identity)
    described.arguments, described.returned = call.inputs, call.outputs
    is_unwired = call.is_run_by_model and call.wiring is None
    expression = None if is_unwired else stacks.site_of(call)
    return PlannedBox("module", call.layer.class_name, expression, described, call.layer.identity)


def _helper_box(helper: Helper, stacks: WiredStacks) -> PlannedBox:
    """A function's box has the line of its call, and a name scope's the first line inside it."""
    called, stack = helper.step.call, list(stack_of(stacks.site_of(helper.first)))
    inside = next((outer for outer in stack if stacks.original(outer.call) is called), None)
    if helper.step.scope:
        return PlannedBox("scope", "scope", inside)
    owner = called.instance.class_name if called.instance and called.is_direct else None
    return PlannedBox("call", owner or called.function, inside and (inside.call.caller or inside))


def name_idle_layers(tree: Tree, placed: KerasScopes) -> dict[Scope, int]:
    """Name the scopes of the layers that made no op, and say how many ops precede each.

    Ask once the ops have their names. A helper of only such layers comes before its first.
    """
    idle: dict[Scope, int] = {}
    for scope, call in placed.layers.items():
        around: list[Scope] = []
        has_run = call.outputs is not None and call.layer.class_name != "InputLayer"
        while has_run and scope.interior is None and scope.parent is not None:
            around.insert(0, scope)
            scope = scope.parent
        for empty in around:
            idle.setdefault(empty, tree.index.get(call.after or "", -1) + 1)
    for scope in idle:
        tree.table.interior(scope)
    return idle


def place_idle_boxes(
    boxes: dict[str, PlannedBox],
    idle: Mapping[Scope, int],
    names: Sequence[str],
    moved: Mapping[str, str],
) -> dict[str, PlannedBox]:
    """List each box without ops right after the box beside it that ran before it.

    With no op to show when it ran, this order is all that says so. It also joins that box's range.
    """
    following: dict[str | None, dict[str, PlannedBox]] = defaultdict(dict)
    paths: dict[str, str] = {}
    after: dict[str, str | None] = {}
    for scope, position in idle.items():
        path = str(scope.interior)
        parent = path.rpartition("/")[0]
        if path not in boxes:
            continue
        earlier = (_sibling(name, parent) for name in reversed(names[:position]))
        moved_earlier = (moved.get(sibling, sibling) for sibling in earlier if sibling)
        before = after.get(parent) or next((box for box in moved_earlier if box in boxes), None)
        home = paths.get(parent) or moved.get(parent, parent)
        home = before.rpartition("/")[0] if before and parent not in paths else home
        paths[path], after[path] = join(home, last_part(path)), before
        following[before][paths[path]] = boxes.pop(path)
    ordered = dict(following[None])
    for path, box in boxes.items():
        ordered[path] = box
        ordered.update(following.get(path, ()))
    return ordered


def _sibling(name: str, parent: str) -> str | None:
    """Return the child of `parent` that holds the op `name`, or None if the op is elsewhere."""
    if parent and not name.startswith(parent + "/"):
        return None
    return join(parent, name[len(parent) :].lstrip("/").partition("/")[0])
