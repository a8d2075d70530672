"""Asks the worker, and makes a report of what it dumped and measured."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from .._analysis.analysis import Analysis
from .._analysis.formulas import is_free
from .._analysis.program import Program
from .._execution import process
from .._execution.jobs import Failed, Job, Measured
from .._execution.measuring import MOST_RUNS, WARM_UPS
from .._progress import progress
from . import hlo
from .job_setup import make_job
from .lineage import REMOVED, Change, Lineage
from .partitions import as_before_partitioning, differences
from .records import Fusion, Pass, Step
from .stages import Graph, Reader

_LONG = 1000  # ops


class Picture(NamedTuple):
    """The graph at one stage."""

    nodes: Graph
    sources: dict[str, tuple[str, ...]]
    fused: frozenset[str]


@dataclass
class Report:
    analysis: Analysis
    passes: list[Pass] = field(default_factory=list)  # Grappler's
    pictures: list[Picture] = field(default_factory=list)  # one after each of them
    stands_for: dict[str, str] = field(default_factory=dict)
    fusions: list[Fusion] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    xla: hlo.Xla | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def program(self) -> Program:
        return self.analysis.program


def follow(analysis: Analysis, session: Any, feed_dict: Any, xla: bool) -> Report:
    report = Report(analysis)
    job = make_job(analysis, session, feed_dict, report.notes)
    steps = 2 + xla + (0 if job.feeds is None else WARM_UPS + MOST_RUNS)
    with progress("Scheduling", len(report.program.ops), steps, _LONG) as step_done:
        with process.worker() as worker:
            measured = worker.ask("run", job, step_done)
            step_done()
            _read_run(report, job, worker, measured)
            step_done()
        if xla:
            _compile(report, job)
    return report


def _read_run(report: Report, job: Job, worker: process.Worker, answer: Measured | Failed) -> None:
    reader = Reader()
    stages = list(reader.stages(worker.log))
    start = stages[0].graph if stages else reader.binary([job.graph])
    fed = {name.partition(":")[0] for name in job.inputs}
    lineage = Lineage(report.program, start, job.roots, fed)

    def add_pass(name: str, number: int, graph: Graph, earlier: tuple[Change, ...] = ()) -> None:
        changes = lineage.advance(graph, is_remapping=name == "remap")
        report.passes.append(Pass(name, number, (*earlier, *changes)))
        report.pictures.append(Picture(lineage.alive, lineage.sources, frozenset(lineage.fused)))

    for position, stage in enumerate(stages[1:]):
        add_pass(*stage, earlier=() if position else _unneeded(report.analysis, lineage))
    if isinstance(answer, Failed):
        done = f" after {report.passes[-1].name}" if report.passes else ""
        report.notes.append(f"It stopped{done}: {answer.cause}")
    elif not report.passes:
        report.notes.append("This session does not run Grappler on this graph.")
    if isinstance(answer, Measured) and answer.runs:
        partitions = reader.binary(answer.partitions)
        real = as_before_partitioning(partitions, lineage.alive, fed, job.inputs)
        different = differences(lineage.reachable(), real)
        if different:
            add_pass("runtime", 1, real)
            report.notes.append(
                f"The session changed the graph further than Grappler did: {different}. "
                'The last stage, "runtime", is the graph that ran.'
            )
        else:
            report.notes.append("The last stage agrees with the graph that ran.")
        report.steps = [
            Step(real[node].type, lineage.sources_of(node), seconds, size, node, calls)
            for node, seconds, size, calls in answer.timings
            if node in real
        ]
        report.notes.append(
            f"Times are medians of {answer.runs} runs after {WARM_UPS} warm-ups, one op at a time."
        )
    report.stands_for = lineage.stands_for
    report.fusions = [
        Fusion(node.type, lineage.sources[name], name)
        for name, node in lineage.alive.items()
        if name in lineage.fused
    ]


def _unneeded(analysis: Analysis, lineage: Lineage) -> tuple[Change, ...]:
    """The model's ops that the results do not need. Initializers and savers go without saying."""
    needed = {source for sources in lineage.sources.values() for source in sources}
    unused = (
        op for op in analysis.program.top if op.name not in needed and op.inputs and not op.returns
    )
    computed = (op for op in unused if analysis.roles.is_model(op) and not is_free(op))
    return tuple(Change(REMOVED, (op.name,), ()) for op in computed)


def _compile(report: Report, job: Job) -> None:
    if tf.__version__.startswith("1."):
        report.notes.append("There is no loop view: it needs TensorFlow 2.")
        return
    with process.worker() as worker:
        answer = worker.ask("compile", job._replace(variables={}), lambda: None)
        if isinstance(answer, Failed):
            report.notes.append(f"XLA cannot compile this graph: {answer.cause}")
            return
        report.xla = hlo.read(answer, worker.dumps, report.program)
    if not any(fusion.loops for fusion in report.xla.fusions):
        has_fusions = any("loop" in fusion.type for fusion in report.xla.fusions)
        report.notes.append(
            "There are no loops to show: "
            + (
                f"the XLA of TensorFlow {tf.__version__} does not write them out."
                if has_fusions
                else "matmuls and convolutions are library calls, and nothing else was fused."
            )
        )
