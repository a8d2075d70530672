"""Each op's two names, and lookups by either. Knows no TensorFlow."""

from __future__ import annotations

import re
from typing import Any, Iterable

from .._naming.faults import Warner


class NameMap:
    def __init__(self, existing: Iterable[str], warner: Warner) -> None:
        self.ops = set(existing)  # present names
        self.originals: dict[str, str] = {}  # of renamed ops, by present name
        self.renamed: dict[str, str] = {}  # the reverse
        self._warner = warner

    def add(self, name: str, original: str) -> None:
        self.ops.add(name)
        if name != original:
            self.originals[name] = original
            self.renamed[original] = name

    def is_duplicate(self, original: str) -> bool:
        """Whether the plain program would be making a second op of this name."""
        return original in self.renamed or (original in self.ops and original not in self.originals)

    def original(self, name: str) -> str:
        """For the name of an op or of a tensor."""
        op, colon, port = name.partition(":")
        return self.originals.get(op, op) + colon + port

    def resolve(self, name: str) -> str:
        op, colon, port = name.partition(":")
        if op not in self.renamed:
            return name
        if op not in self.ops:
            return self.renamed[op] + colon + port
        # TensorFlow looks its own ops up by their present names, so those must win.
        self._warner.warn(
            f"{op!r} is the name of one op, and was the name of another that is now "
            f"{self.renamed[op]!r}. The first is used. "
            "Rename the Python variable to tell them apart."
        )
        return name

    def select(self, items: list[Any], scope: str) -> list[Any]:
        """The items that the plain program would get; if none, those whose new name matches."""
        matches = re.compile(scope).match
        named = [item for item in items if hasattr(item, "name")]
        by_original = [item for item in named if matches(self.original(item.name))]
        return by_original or [item for item in named if matches(item.name)]
