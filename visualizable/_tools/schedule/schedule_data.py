"""A schedule packed for the page, whose script rebuilds the graph at each stage."""

from __future__ import annotations

from typing import Iterator, Sequence

from visualizable._graph.analysis.dataflow.program import Program
from visualizable._tensorflow.formats.grappler_dumps import StageNode
from visualizable._tensorflow.protos import attributes
from visualizable._tools.page import run_data

from . import schedule_text
from .records import Pass
from .schedule_report import ScheduleReport, StagePicture

_MOST_HLO = 400_000  # This counts characters.


def pack(report: ScheduleReport) -> dict[str, object]:
    """Return a report as the page reads it, with each op given by its position."""
    program = report.program
    xla = report.xla and {
        "passes": [_pack_pass(program, xla_pass) for xla_pass in report.xla.passes],
        "fusions": [
            _pack_record(program, **vars(fusion), members=_positions(program, members))
            for fusion, members in zip(report.xla.fusions, report.xla.members)
        ],
        "order": [
            _pack_record(program, step.sources, name=step.name, text=f"{step.shape} {step.opcode}")
            for step in report.xla.order
        ],
        "before": _bounded(report.xla.before),
        "after": _bounded(report.xla.after),
    }
    return {
        "notes": report.notes,
        "passes": list(_pack_stages(report)),
        **run_data.pack_times(report.analysis, report.steps, report.watched),
        "xla": xla,
    }


def _pack_record(program: Program, sources: Sequence[str], **fields: object) -> dict[str, object]:
    return {**fields, "sources": _positions(program, sources)}


def _positions(program: Program, names: Sequence[str]) -> list[int]:
    return [program.by_name[name].position for name in names]


def _pack_pass(program: Program, done: Pass) -> dict[str, object]:
    ordered = schedule_text.notable_first(program, done.changes)
    changes = [_pack_record(program, **vars(change)) for change in ordered]
    return {**vars(done), "tally": schedule_text.tally(done.changes), "changes": changes}


def _pack_stages(report: ScheduleReport) -> Iterator[dict[str, object]]:
    """Yield each of Grappler's passes, with only the nodes that differ from the stage before."""
    last = StagePicture({}, {}, frozenset())
    for done, picture in zip(report.passes, report.pictures):
        changed = {
            name: _pack_node(report, node, picture.sources[name])
            for name, node in (picture.nodes.items() if picture.nodes is not last.nodes else ())
            if _differs(node, last.nodes.get(name)) or picture.sources[name] != last.sources[name]
        }
        gone = [name for name in last.nodes if name not in picture.nodes]
        packed = _pack_pass(report.program, done)
        yield {**packed, "nodes": changed, "gone": gone, "fused": sorted(picture.fused)}
        last = picture


def _pack_node(
    report: ScheduleReport, node: StageNode, sources: Sequence[str]
) -> dict[str, object]:
    """Pack a node with the op that it is like, from which the page takes what it lacks."""
    like = report.names.served_by(report.stands_for.get(node.name, node.name))
    packed = _pack_record(report.program, sources, type=node.type, inputs=node.inputs)
    packed.update(like=like and like.position, controls=[] if node.inputs else node.controls)
    if like is None or like.type != node.type:
        packed["attributes"] = attributes.readable(node.node)
    return packed


def _differs(new: StageNode, old: StageNode | None) -> bool:
    if old is None or (old.type, old.inputs) != (new.type, new.inputs):
        return True
    return not new.inputs and old.controls != new.controls


def _bounded(hlo: str) -> str:
    return hlo if len(hlo) <= _MOST_HLO else hlo[:_MOST_HLO] + "\n... cut here"
