"""A scope for the update of each weight, which Keras's newer optimizers do not open."""

from __future__ import annotations

from typing import Sequence

from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.hindsight.tree import DerivedName, Tree, nearest
from visualizable._naming.record.layer_calls import LayerCall


def group_updates(tree: Tree, calls: Sequence[LayerCall | None]) -> None:
    """Name each update after its weight. `calls` gives the layer that made each op, if any did."""
    weights = {tree.copy(scope): weight for scope, weight in tree.notes.keras.updates.items()}
    boxes: dict[int, Scope] = {}
    for scope, weight in weights.items():
        if scope.parent not in weights:
            box = boxes.setdefault(weight, Scope(scope.parent, "update", Kind.CALL))
            scope.parent, scope.original = box, None
    for op, update in zip(tree.ops, nearest(tree.scopes, set(boxes.values()))):
        for handle in op.inputs if update and op.type.startswith(("Assign", "Resource")) else ():
            is_weight = any(calls[reader] for reader in tree.consumers[handle])
            if update and is_weight and not tree.ops[handle].inputs:
                tree.derived[update] = DerivedName("", handle, "")
