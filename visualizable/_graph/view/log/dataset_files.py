"""The functions of datasets that were built eagerly belong to no graph, so one file holds them."""

from __future__ import annotations

import os
from typing import Any

from visualizable._base.files import write_text
from visualizable._graph.view.facts import Facts

from . import documents
from .labels import Label


def entry(function: str, facts: Facts) -> dict[str, Any]:
    """Return what the file stores of one function, which is all that `where` needs."""
    return {**documents.document(facts), "function": function, "sources": {}, "digests": {}}


def write(path: str, label: Label, entries: list[dict[str, Any]]) -> None:
    """Store one program's functions, whole or not at all."""
    write_text(path, documents.encode({"datasets": entries}, label))


def read(path: str) -> list[tuple[str, Facts]]:
    """Return the name and the facts of each function in a file."""
    stored, folder = documents.load(path), os.path.dirname(path)
    with documents.damage_named(path):
        return [(str(row["function"]), documents.facts(row, folder)) for row in stored["datasets"]]
