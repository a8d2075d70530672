"""The report of what the worker process dumped and measured for a schedule."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from visualizable._base.progress import progress
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.costs.formulas import is_free
from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.execution import observed_ops
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._graph.execution.step_times import Step
from visualizable._graph.execution.worker import jobs, process, xla
from visualizable._graph.execution.worker.jobs import MOST_RUNS, WARM_UPS, Job, Measured
from visualizable._graph.execution.worker.worker import Failed
from visualizable._graph.view.observations import Times
from visualizable._tensorflow.formats import grappler_dumps
from visualizable._tensorflow.formats.grappler_dumps import StageGraph
from visualizable._tensorflow.protos.tensor_names import op_of

from . import hlo
from .job_setup import ScheduleRequest, make_job, watched_times
from .lineage import REMOVED, Change, Lineage
from .records import Fusion, Pass

_MANY_OPS = 1000  # A graph of this size gets a progress bar.


class StagePicture(NamedTuple):
    """What the page draws of one stage: the needed nodes, and where they come from."""

    nodes: StageGraph
    sources: dict[str, tuple[str, ...]]
    fused: frozenset[str]


@dataclass
class ScheduleReport:
    """A report holds all that was learned, for the text and the page to show."""

    analysis: Analysis
    names: ProgramNames
    passes: list[Pass] = field(default_factory=list)  # These are Grappler's.
    pictures: list[StagePicture] = field(default_factory=list)  # Each pass has one.
    stands_for: dict[str, str] = field(default_factory=dict)
    fusions: list[Fusion] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    watched: Times | None = None  # This is the profile that the steps come from, if they do.
    xla: hlo.XlaReport | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def program(self) -> Program:
        return self.analysis.program

    @property
    def all_passes(self) -> list[Pass]:
        return [*self.passes, *(self.xla.passes if self.xla else ())]

    @property
    def all_fusions(self) -> list[Fusion]:
        return [*self.fusions, *(self.xla.fusions if self.xla else ())]

    @property
    def all_notes(self) -> list[str]:
        return [*(self.watched.notes if self.watched else ()), *self.notes]


def make_report(analysis: Analysis, request: ScheduleRequest, with_xla: bool) -> ScheduleReport:
    """Have the worker optimise, run and perhaps compile a view, and report what happened."""
    report = ScheduleReport(analysis, ProgramNames(analysis.program, live=False))
    report.notes += [*analysis.contents.assumptions, *analysis.contents.source_notes]
    job = make_job(analysis, request, report.notes)
    steps = 2 + with_xla + (0 if job.feeds is None else WARM_UPS + MOST_RUNS)
    with progress("Scheduling", len(report.program.ops), steps, _MANY_OPS) as step_done:
        with process.worker(job.config) as worker:
            measured = worker.ask(jobs.measure, job, step_done)
            step_done()
            _read_run(report, job, worker, measured)
            step_done()
        if with_xla:
            _compile(report, job)
    report.watched = watched_times(analysis, request) if job.feeds is None else None
    if report.watched is not None:
        report.steps = observed_ops.steps_of(report.watched, report.program)
    return report


def _read_run(
    report: ScheduleReport, job: Job, worker: process.Worker, answer: Measured | Failed
) -> None:
    """Add Grappler's passes and the measured steps to the report."""
    reader = grappler_dumps.DumpReader()
    stages = list(reader.stages(worker.log, worker.dumps))
    start = stages[0].graph if stages else reader.binary([job.graph])
    fed = {op_of(name) for name in job.inputs}
    roots = [op_of(name) for name in job.fetches + job.targets]
    lineage = Lineage(report.names, start, roots, fed)

    def add_pass(name: str, number: int, graph: StageGraph, *earlier: Change) -> None:
        changes = lineage.advance(graph, is_remapping=name == "remap")
        report.passes.append(Pass(name, number, (*earlier, *changes)))
        picture = StagePicture(lineage.alive, lineage.sources, frozenset(lineage.fused))
        report.pictures.append(picture)

    for position, stage in enumerate(stages[1:]):
        add_pass(*stage, *(() if position else _unneeded(report.analysis, lineage)))
    if isinstance(answer, Failed):
        done = f" after {report.passes[-1].name}" if report.passes else ""
        report.notes.append(f"It stopped{done}: {answer.cause}")
    elif not report.passes:
        report.notes.append("This session does not run Grappler on this graph.")
    if isinstance(answer, Measured) and answer.runs:
        partitions = reader.binary(answer.partitions)
        real = grappler_dumps.before_partitioning(partitions, lineage.alive, job.inputs)
        different = _differences(lineage.reachable(), real)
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


def _differences(last: StageGraph, real: StageGraph) -> str:
    """Say which types of node came and went between Grappler's last stage and the real run."""
    old, new = ({(name, node.type) for name, node in graph.items()} for graph in (last, real))
    parts = []
    for verb, nodes in (("came", new - old), ("went", old - new)):
        counts = Counter(kind for _, kind in nodes).most_common(4)
        if counts:
            parts.append(f"{', '.join(f'{count} {kind}' for kind, count in counts)} {verb}")
    return ", and ".join(parts)


def _unneeded(analysis: Analysis, lineage: Lineage) -> tuple[Change, ...]:
    """Return the removal of each op of the model that the results do not need."""
    needed = {source for sources in lineage.sources.values() for source in sources}
    unused = (op for op in analysis.program.top if op.name not in needed and not op.returns)
    computed = (op for op in unused if op.inputs and analysis.roles.is_model(op))
    return tuple(Change(REMOVED, (op.name,), ()) for op in computed if not is_free(op))


def _compile(report: ScheduleReport, job: Job) -> None:
    """Add XLA's part to the report, or a note that says why it or its loops are missing."""
    if not xla.IS_AVAILABLE:
        report.notes.append("There is no loop view: it needs TensorFlow 2.")
        return
    with process.worker(job.config) as worker:
        answer = worker.ask(xla.compile_job, job._replace(variables={}), lambda: None)
        if isinstance(answer, Failed):
            what = "There is no loop view" if answer.is_ours else "XLA cannot compile this graph"
            report.notes.append(f"{what}: {answer.cause}")
            return
        report.xla = hlo.read(*answer, worker.dumps, report.names)
    if not any(fusion.loops for fusion in report.xla.fusions):
        why = "matmuls and convolutions are library calls, and nothing else was fused"
        if any("loop" in fusion.type for fusion in report.xla.fusions):
            why = f"the XLA of TensorFlow {xla.VERSION} does not write them out"
        report.notes.append(f"There are no loops to show: {why}.")
