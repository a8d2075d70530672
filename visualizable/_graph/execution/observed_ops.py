"""What a watched run showed, joined to the ops of a program."""

from __future__ import annotations

import zlib
from dataclasses import replace

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.view.observations import Numbering, Times

from .step_times import Step, Subtotal, by_line_and_function


def numbering_of(program: Program, ops: int | None = None) -> Numbering:
    """Return the numbering of a program's ops, or of its first `ops`."""
    types = [op.type for op in program.ops[:ops]]
    return Numbering(len(types), zlib.crc32(" ".join(types).encode()))


def fits(numbering: Numbering, program: Program) -> bool:
    """Say whether the positions of an observation mean the same ops in this program."""
    return numbering == numbering_of(program, numbering.ops)


def observed_times(program: Program) -> Times | None:
    """Return the profile that a program's view holds, or None if it holds none of these ops."""
    times = program.facts.observed.times
    return times if times is not None and fits(times.numbering, program) else None


def steps_of(times: Times, program: Program) -> list[Step]:
    """Return the nodes of a profile as steps, in the view's names."""
    steps = [
        Step(node.type, tuple(program.ops[source].name for source in node.sources), *node[2:])
        for node in times.nodes
    ]
    is_measured = any(step.bytes for step in steps)  # A function's profile has no bytes.
    return steps if is_measured else [replace(step, bytes=None) for step in steps]


def holding_lines(times: Times, analysis: Analysis) -> list[Subtotal]:
    """Return the lines that held memory at a profile's peak. Each total counts bytes."""
    held = {analysis.program.ops[op]: float(size) for op, size in times.held.items()}
    return by_line_and_function(analysis, held)[0]
