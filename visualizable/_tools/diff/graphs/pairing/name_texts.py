"""Constants that only spell names: a Saver's keys, a summary's tag, an assertion's message."""

from __future__ import annotations

from typing import Hashable

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._tensorflow.protos import constants, op_kinds, settings

_MESSAGES = ("Assert", "Print", "StringJoin", "Select", "SelectV2", "Switch")


class NameTexts:
    """Finds the names in one graph's string constants, so that a rename changes none."""

    def __init__(self, analysis: Analysis) -> None:
        self._forward = analysis.roles.forward
        self._keys = {weight.variable.key.encode() for weight in analysis.weights}
        for op in analysis.program.ops:
            if op.type.startswith("Save") and len(op.inputs) > 1:
                self._keys.update(constants.texts_of(op.inputs[1][0].proto))
            elif op.type in op_kinds.VARIABLES:
                self._keys.add(op.node.live.encode())

    def blanked(self, op: Op) -> dict[str, Hashable] | None:
        """Return a constant's settings without the names in it, or None if it holds none."""
        if op.type != "Const" or op.output(0).dtype != "string":
            return None
        texts, users = constants.texts_of(op.proto), op.consumers
        if users and all(_takes_names(user, op) for user in users):
            return {"value": "names"}
        if op not in self._forward and texts and self._keys.issuperset(texts):
            return {"value": "names"}
        if not users or any(user.type in _MESSAGES for user in users):
            return {"value": tuple(map(settings.without_tensor_names, texts))}
        return None


def _takes_names(user: Op, constant: Op) -> bool:
    if user.type == "RestoreV2":  # Its slices are sorted by their keys.
        return user.inputs[-1][0] is constant
    return user.type.startswith("Save") or "Summary" in user.type or user.returns is not None
