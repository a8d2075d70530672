"""A run's times and values, packed for the page."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.execution import observed_ops, step_times
from visualizable._graph.execution.copy.harmless import without_feeding_advice
from visualizable._graph.execution.step_times import Step, Subtotal
from visualizable._graph.view.observations import Times

from . import advice

_MOST_TOTALS = 200


def pack_times(
    analysis: Analysis, steps: Sequence[Step], watched: Times | None
) -> dict[str, object]:
    """Pack a run's steps and totals. `watched` is the profile that they come from, if any."""
    program = analysis.program
    times = step_times.by_op(program, steps)
    lines, functions = map(_pack_totals, step_times.by_line_and_function(analysis, times))
    return {
        "steps": [
            {**vars(step), "sources": [program.by_name[name].position for name in step.sources]}
            for step in steps
        ],
        "times": _with_weights(analysis, {op.position: took for op, took in times.items()}),
        "lines": lines,
        "functions": functions,
        "held": _with_weights(analysis, watched.held if watched else {}),
        "holders": _pack_totals(observed_ops.holding_lines(watched, analysis)) if watched else [],
        "watched": list(watched.notes) if watched else [],
    }


def _with_weights(analysis: Analysis, amounts: Mapping[int, float]) -> dict[int, float]:
    """Move the amounts of each weight's update to that weight, which is drawn in its layer."""
    moved: dict[int, float] = {}
    for position, amount in amounts.items():
        updated = analysis.updated.get(analysis.program.ops[position])
        holder = updated.weight.position if updated else position
        moved[holder] = moved.get(holder, 0) + amount
    return moved


def _pack_totals(found: Sequence[Subtotal]) -> list[dict[str, object]]:
    return [{**total._asdict(), "op": total.op.position} for total in found[:_MOST_TOTALS]]


def add_profile(packed: dict[str, object], analysis: Analysis) -> None:
    """Give a page the profile that its view holds, as a schedule without passes."""
    times = observed_ops.observed_times(analysis.program)
    if times is not None:
        run = pack_times(analysis, observed_ops.steps_of(times, analysis.program), times)
        notes = [] if times.nodes else list(times.notes)
        packed["schedule"] = {**run, "notes": notes, "passes": [], "xla": None}


def add_values(packed: dict[str, Any], analysis: Analysis) -> None:
    """Give a page the values that its view holds, and the op that the watch blamed."""
    program, (_, values, blame) = analysis.program, analysis.facts.observed
    if values is not None and observed_ops.fits(values.numbering, program):
        step = "one step" if values.step is None else f"step {values.step:,}"
        watched = (
            f"The values are those of {step} of the program's own run. They hold its data: "
            + advice.how_to_leave_out_values(analysis.contents)
        )
        reasons = list(map(without_feeding_advice, values.packed["reasons"]))
        packed["values"] = {**values.packed, "reasons": reasons, "watched": watched}
    if blame is not None and blame.name in program.by_name:
        op = program.by_name[blame.name].position
        invalid = {"op": op, "kind": blame.kind, "step": blame.step, "report": blame.report}
        packed["values"] = {**packed["values"], "firstInvalid": invalid}
