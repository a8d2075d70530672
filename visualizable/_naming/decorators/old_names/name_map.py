"""Each op's present and original name, and the lookup by either."""

from __future__ import annotations

import re

from visualizable._naming.core.faults import Warner
from visualizable._naming.core.scopes import NameTable
from visualizable._naming.decorators.weight_places import WeightPlaces
from visualizable._tensorflow.hooks.name_request_hooks import Item
from visualizable._tensorflow.live.graph_names import GraphNames
from visualizable._tensorflow.protos import tensor_names


class NameMap(GraphNames):
    """Knows the names of the ops of one graph. Its `table` numbers new names."""

    def __init__(self, ops: set[str], in_use: dict[str, int], warner: Warner) -> None:
        self.ops = ops
        self.originals: dict[str, str] = {}
        self.renamed: dict[str, str] = {}
        self.loops: dict[str, str] = {}
        self.former: dict[str, str] = {}
        self.table = NameTable(in_use, off_limits=self.renamed)
        self.places = WeightPlaces(self.table)
        self._warner = warner

    def warn(self, message: str) -> None:
        self._warner.warn(message)

    def moves(self, variables: list[str]) -> dict[str, str]:
        return self.places.moves(variables, {op: self.originals.get(op, op) for op in self.ops})

    def claim(self, name: str, original: str) -> str:
        """Give a new op its planned name, with a number if another op has it, and return that."""
        if name in self.ops and not self.is_duplicate(original):
            name = self.table.unique(name, taken=True)
        self.ops.add(name)
        if name != original:
            self.originals[name] = original
            self.renamed[original] = name
        return name

    def is_duplicate(self, original: str) -> bool:
        """Say whether the plain program would be making a second op of this name, and failing."""
        return original in self.renamed or (original in self.ops and original not in self.originals)

    def original(self, name: str) -> str:
        """Return the original name for the present name of an op or a tensor."""
        return self.originals.get(name) or tensor_names.renamed(name, self.originals)

    def resolve(self, name: str) -> str:
        """Return the present name for the original or present name of an op or a tensor."""
        op = tensor_names.op_of(name)
        if op not in self.renamed:
            return name
        if op not in self.ops:
            return tensor_names.renamed(name, self.renamed)
        # TensorFlow looks its own ops up by their present names, so those must win.
        self._warner.warn(
            f"{op!r} is the name of one op, and was the name of another that is now "
            f"{self.renamed[op]!r}. The first is used. "
            "Rename the Python variable to tell them apart."
        )
        return name

    def select(self, items: list[Item], scope: str) -> list[Item]:
        """Return the items that the plain program would get, or else those that match now."""
        matches = re.compile(scope).match
        named = [(item.name, item) for item in items if hasattr(item, "name")]
        by_original = [item for name, item in named if matches(self.original(name))]
        return by_original or [item for name, item in named if matches(name)]
