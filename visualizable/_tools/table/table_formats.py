"""The table as JSON, CSV and Markdown. A name stays plain text in each."""

from __future__ import annotations

import csv
import io
import json
import re
from typing import Sequence

from visualizable._base.text import markdown, markdown_table, printable
from visualizable._graph.view.log.paths import relative_paths
from visualizable._tensorflow.protos.structures import Structure

from . import cells
from .folding import Shown
from .rows import Row

_FORMULA = re.compile(r"\s*[=+\-@]")


def as_json(rows: Sequence[Row], notes: Sequence[str]) -> str:
    """Write every field of every row, and the notes."""

    def plain(row: Row) -> dict[str, object]:
        state = {kind: size._asdict() for kind, size in row.state.items()}
        variables = [entry._asdict() for entry in row.variables]
        return {**vars(row), "variables": variables, "state": state}

    return json.dumps({"rows": [plain(row) for row in rows], "notes": notes}, indent=1) + "\n"


def as_csv(rows: Sequence[Row]) -> str:
    """Write a record for each row, with two columns for each kind of variable."""
    files = relative_paths({row.source.rpartition(":")[0] for row in rows if row.source})
    records = []
    for row in rows:
        record: dict[str, object] = {"path": row.path, "depth": row.depth, "type": row.type}
        record.update(inputs=_inline(row.inputs), outputs=_inline(row.outputs), params=row.params)
        for kind in rows[0].state:
            record[kind], record[f"{kind}_bytes"] = row.state.get(kind, (0, 0))
        for field in ("flops", "flops_at_least", "vjp_flops", "vjp_flops_at_least"):
            record[field] = getattr(row, field)
        file, _, line = (row.source or "").rpartition(":")
        record["source"] = row.source and f"{files[file]}:{line}"
        record["unknown"] = "; ".join(row.unknown)
        records.append({key: _not_a_formula(value) for key, value in record.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _not_a_formula(value: object) -> object:
    """Quote any text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if _FORMULA.match(value) else printable(value)


def as_markdown(shown: Sequence[Shown], notes: Sequence[str]) -> str:
    """Write the table with its totals and notes below it."""
    root = shown[0].row
    counts = cells.flop_fields(root)
    header = ["path", "type", "inputs", "outputs", *root.state, *counts, "source"]
    rows = []
    for listed in shown:
        row = listed.row
        figures = [cells.state(row, kind) for kind in root.state]
        figures += [cells.flops(row, field) for field in counts]
        texts = [_joined(cells.path(listed)), listed.type, *map(_inline, (row.inputs, row.outputs))]
        rows.append([*texts, *map(_joined, figures), _joined(cells.source(listed))])
    closing = [*(_joined([line]) for line in cells.closing(shown[0])), *notes]
    return "\n\n".join(["\n".join(markdown_table(header, rows)), *map(markdown, closing)]) + "\n"


def _joined(cell: cells.Cell) -> str:
    return "; ".join("".join(line.pieces) for line in cell)


def _inline(structure: Structure) -> str:
    """Spell nested tensors on one line."""
    if isinstance(structure, dict):
        return "{" + ", ".join(f"{key}: {_inline(inner)}" for key, inner in structure.items()) + "}"
    if isinstance(structure, list):
        return "(" + ", ".join(map(_inline, structure)) + ")"
    return structure or ""
