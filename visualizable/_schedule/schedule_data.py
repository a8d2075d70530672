"""Packs a schedule for the page. `static/stages.js` rebuilds the graph at each stage from it."""

from __future__ import annotations

from typing import Any, Sequence

from .._tensorflow import attributes
from . import text, totals
from .lineage import view_name
from .records import Pass
from .report import Picture, Report
from .stages import Version

_MOST_TOTALS = 200
_MOST_IR = 400_000  # characters


def pack(report: Report) -> dict[str, Any]:
    program = report.program
    index = {op.name: position for position, op in enumerate(program.ops)}

    def at(names: Sequence[str]) -> list[int]:
        return [index[name] for name in names]

    def packed(one: Pass) -> dict[str, Any]:
        changes = [
            {"kind": c.kind, "sources": at(c.sources), "results": c.results, "type": c.type}
            for c in text.notable_first(program, one.changes)
        ]
        return {
            "name": one.name,
            "round": one.round,
            "tally": text.tally(one.changes),
            "changes": changes,
        }

    def node(version: Version, picture: Picture) -> dict[str, Any]:
        like = index.get(
            report.stands_for.get(version.name) or view_name(program, version.name) or ""
        )
        found: dict[str, Any] = {
            "inputs": version.inputs,
            "sources": at(picture.sources[version.name]),
        }
        found.update(
            type=version.type, like=like, controls=[] if version.inputs else version.controls
        )
        if like is None or program.ops[like].type != version.type:
            found["attributes"] = attributes.readable(version.node)
        return found

    passes, last = [], Picture({}, {}, frozenset())
    for one, picture in zip(report.passes, report.pictures):
        changed = {
            name: node(version, picture)
            for name, version in (picture.nodes.items() if picture.nodes is not last.nodes else ())
            if _differs(version, last.nodes.get(name))
            or picture.sources[name] != last.sources[name]
        }
        gone = [name for name in last.nodes if name not in picture.nodes]
        passes.append(
            {**packed(one), "nodes": changed, "gone": gone, "fused": sorted(picture.fused)}
        )
        last = picture
    times = totals.by_op(program, report.steps)
    lines, functions = (
        [{**one._asdict(), "op": index[one.op.name]} for one in found[:_MOST_TOTALS]]
        for found in totals.by_line_and_function(report.analysis, times)
    )
    xla = report.xla and {
        "passes": [packed(one) for one in report.xla.passes],
        "fusions": [{**vars(one), "sources": at(one.sources)} for one in report.xla.fusions],
        "order": [
            {"name": one.name, "text": f"{one.shape} {one.opcode}", "sources": at(one.sources)}
            for one in report.xla.order
        ],
        "before": _bounded(report.xla.before),
        "after": _bounded(report.xla.after),
    }
    return {
        "notes": report.notes,
        "passes": passes,
        "steps": [{**vars(step), "sources": at(step.sources)} for step in report.steps],
        "times": {index[op.name]: seconds for op, seconds in times.items()},
        "lines": lines,
        "functions": functions,
        "xla": xla,
    }


def without_code(packed: dict[str, Any]) -> dict[str, Any]:
    return {**packed, "lines": [{**line, "code": ""} for line in packed["lines"]]}


def _differs(new: Version, old: Version | None) -> bool:
    if old is None or (old.type, old.inputs) != (new.type, new.inputs):
        return True
    return not new.inputs and old.controls != new.controls


def _bounded(ir: str) -> str:
    return ir if len(ir) <= _MOST_IR else ir[:_MOST_IR] + "\n... cut here"
