"""The file of the functions of datasets that were built eagerly, and so belong to no graph."""

from __future__ import annotations

from visualizable._base.files import write_text
from visualizable._graph.view.facts import Facts

from . import documents
from .labels import Label


def entry(function: str, facts: Facts) -> dict[str, object]:
    """Return what the file stores of one function, which is all that `where` needs."""
    return {**documents.document(facts), "function": function, "sources": {}, "digests": {}}


def write(path: str, label: Label, entries: list[dict[str, object]]) -> None:
    """Store one program's functions, whole or not at all."""
    write_text(path, documents.encode({"datasets": entries}, label))
