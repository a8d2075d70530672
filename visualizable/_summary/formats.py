"""The rows as JSON, CSV and Markdown. A name stays text in each."""

from __future__ import annotations

import csv
import dataclasses
import io
import json
import re
from typing import Any, Sequence

from .._terminal import printable
from . import cells
from .folding import Shown
from .rows import Row
from .summary import Summary

_FORMULA = re.compile(r"\s*[=+\-@]")
_MARKUP = re.compile(r"[\\|`*<>&~$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")


def render(summary: Summary, form: str, fold: bool) -> str:
    """JSON and CSV are data, and so are never folded."""
    if form == "json":
        return _json(summary.rows, summary._notes)
    if form == "csv":
        return _csv(summary.rows)
    shown = summary._shown(fold)
    return (
        _markdown(shown, summary._all_notes(shown)) if form == "markdown" else summary._draw(fold)
    )


def _json(rows: Sequence[Row], notes: Sequence[str]) -> str:
    def plain(row: Row) -> dict[str, Any]:
        fields = {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
        state = {kind: size._asdict() for kind, size in row.state.items()}
        return {**fields, "variables": [one._asdict() for one in row.variables], "state": state}

    return json.dumps({"rows": [plain(row) for row in rows], "notes": notes}, indent=1) + "\n"


def _csv(rows: Sequence[Row]) -> str:
    records = []
    for row in rows:
        record: dict[str, Any] = {"path": row.path, "depth": row.depth, "type": row.type}
        record.update(inputs=_inline(row.inputs), outputs=_inline(row.outputs), params=row.params)
        for kind in rows[0].state:
            record[kind], record[f"{kind}_bytes"] = row.state.get(kind, (0, 0))
        for field in ("flops", "flops_at_least", "vjp_flops", "vjp_flops_at_least", "source"):
            record[field] = getattr(row, field)
        record["unknown"] = "; ".join(row.unknown)
        records.append({key: _not_a_formula(value) for key, value in record.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _not_a_formula(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA.match(value)) + printable(value)


def _markdown(shown: Sequence[Shown], notes: Sequence[str]) -> str:
    root = shown[0].row
    counts = [one for one in ("flops", "vjp_flops") if getattr(root, one + "_at_least") is not None]
    header = ["path", "type", "inputs", "outputs", *root.state, *counts, "source"]
    lines = [header, ["---"] * len(header)]
    for one in shown:
        row = one.row
        texts = [
            _joined(cells.path(one)),
            row.type,
            _inline(row.inputs),
            _inline(row.outputs),
        ]
        texts += [_joined(cells.state(row, kind)) for kind in root.state]
        texts += [cells.flops(getattr(row, f), getattr(row, f + "_at_least")) for f in counts]
        lines.append([_escaped(text) for text in (*texts, _joined(cells.source(row)))])
    table = "".join(f"| {' | '.join(texts)} |\n" for texts in lines)
    closing = ["".join(line.pieces) for line in cells.closing(root)] + list(notes)
    return table + "".join(f"\n{_escaped(text)}\n" for text in closing)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _joined(cell: cells.Cell) -> str:
    return "; ".join("".join(line.pieces) for line in cell)


def _inline(structure: Any) -> str:
    if isinstance(structure, dict):
        return "{" + ", ".join(f"{key}: {_inline(one)}" for key, one in structure.items()) + "}"
    if isinstance(structure, list):
        return "(" + ", ".join(map(_inline, structure)) + ")"
    return structure or ""
