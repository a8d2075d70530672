"""Asks the worker, and makes a report of what it dumped and measured."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from .._progress import progress
from .._summary.formulas import is_free
from .._tensorflow import copies, state
from .._view import flow, rehearsal
from .._view.program import Port, Program
from .._view.view import View
from . import hlo, process
from .jobs import Failed, Job, Measured
from .lineage import REMOVED, Change, Lineage
from .measuring import MOST_RUNS, WARM_UPS
from .records import Fusion, Pass, Step
from .stages import Graph, Reader, Version

_PLUMBING = re.compile(r"_(Arg|Retval|Device(Arg|Retval)|(Host)?(Send|Recv))")
_SMALL = 100  # ops
_LONG = 1000  # ops


class Picture(NamedTuple):
    """The graph at one stage."""

    nodes: Graph
    sources: dict[str, tuple[str, ...]]
    fused: frozenset[str]


@dataclass
class Report:
    program: Program
    roles: flow.Roles
    passes: list[Pass] = field(default_factory=list)  # Grappler's
    pictures: list[Picture] = field(default_factory=list)  # one after each of them
    stands_for: dict[str, str] = field(default_factory=dict)
    fusions: list[Fusion] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    xla: hlo.Xla | None = None
    notes: list[str] = field(default_factory=list)


def follow(
    view: View, program: Program, roles: flow.Roles, session: Any, feed_dict: Any, xla: bool
) -> Report:
    report = Report(program, roles)
    job = _job(view, report, session, feed_dict)
    steps = 2 + xla + (0 if job.feeds is None else WARM_UPS + MOST_RUNS)
    with progress("Scheduling", len(program.ops), steps, _LONG) as step_done:
        with process.worker() as worker:
            measured = worker.ask("run", job, step_done)
            step_done()
            _read_run(report, job, worker, measured)
            step_done()
        if xla:
            _compile(report, job)
    return report


def _job(view: View, report: Report, session: Any, feed_dict: Any) -> Job:
    program = report.program
    results = list(report.roles.results)
    if view._traced is not None and view._traced.function is not None:
        effects = [view.name_of(op) for op in view._traced.graph.control_outputs]
        report.notes.append(
            "The function is run in a session. Eager code may optimise it otherwise."
        )
        results += map(program.port, effects)
    plan = _plan(view, program, results, session, feed_dict)
    blocked = flow.reach(plan.stopped, lambda op: op.consumers)
    is_fed = session is not None or bool(plan.feeds)
    if is_fed and blocked and not program.results and any(op not in blocked for op, _ in results):
        report.notes.append(f"Left out are the outputs after: {'; '.join(plan.stopped.values())}.")
        results = [(op, port) for op, port in results if op not in blocked]
        plan = _plan(view, program, results, session, feed_dict)
    unfed = [f"{op.name}:0" for op in plan.stopped if op.type == "Placeholder"]
    reasons = list(plan.stopped.values())
    if not reasons and view._path is not None and session is None and feed_dict is None:
        reasons = ["a stored graph is run only when given one, even an empty one"]
    if reasons:
        more = f"; and {len(reasons) - 4} more" if len(reasons) > 4 else ""
        report.notes.append(
            "For times it needs example arrays, or a session and a feed_dict: "
            f"{'; '.join(reasons[:4])}{more}."
        )
    else:
        report.notes += plan.notes
    # Grappler's first pass would drop the rest. But it skips a graph of very few ops altogether.
    setup = [] if reasons else plan.setup
    only = [*(op for op, _ in results), *(program.port(name)[0] for name in (*setup, *plan.feeds))]
    return Job(
        rehearsal.runnable_graph(
            view, program, only if len(program.ops) > _SMALL else None
        ).SerializeToString(),
        copies.config_of(session, view._traced and view._traced.function).SerializeToString(),
        fetches=list(dict.fromkeys(f"{op.name}:{port}" for op, port in results if port >= 0)),
        targets=list(dict.fromkeys(op.name for op, port in results if port < 0)),
        inputs=[*plan.feeds, *unfed],
        feeds=None if reasons else plan.feeds,
        variables={} if reasons else plan.variables,
        setup=setup,
    )


def _plan(
    view: View, program: Program, results: list[Port], session: Any, feed_dict: Any
) -> rehearsal.Rehearsal:
    """For times, zeros will do where a SavedModel's variables have no values."""
    plan = rehearsal.prepare(view, program, [op for op, _ in results], session, feed_dict)
    for op in plan.unset:
        dtype, shape = state.declared(op.proto) or ("", None)
        if shape is not None and None not in shape and dtype != "string":
            plan.variables[op.name] = np.zeros(shape, tf.as_dtype(dtype).as_numpy_dtype)
            plan.stopped.pop(op)
    return plan


def _read_run(report: Report, job: Job, worker: process.Worker, answer: Measured | Failed) -> None:
    reader = Reader()
    stages = list(reader.stages(worker.log))
    start = stages[0].graph if stages else reader.binary([job.graph])
    roots = [name.partition(":")[0] for name in (*job.fetches, *job.targets)]
    fed = {name.partition(":")[0] for name in job.inputs}
    lineage = Lineage(report.program, start, roots, fed)

    def add_pass(name: str, number: int, graph: Graph, earlier: tuple[Change, ...] = ()) -> None:
        changes = lineage.advance(graph, is_remapping=name == "remap")
        report.passes.append(Pass(name, number, (*earlier, *changes)))
        report.pictures.append(Picture(lineage.alive, lineage.sources, frozenset(lineage.fused)))

    for position, stage in enumerate(stages[1:]):
        add_pass(
            *stage, earlier=() if position else _unneeded(report.program, report.roles, lineage)
        )
    if isinstance(answer, Failed):
        done = f" after {report.passes[-1].name}" if report.passes else ""
        report.notes.append(f"It stopped{done}: {answer.cause}")
    elif not report.passes:
        report.notes.append("This session does not run Grappler on this graph.")
    if isinstance(answer, Measured) and answer.runs:
        partitions = reader.binary(answer.partitions)
        real = _as_before_partitioning(partitions, lineage.alive, fed, job.inputs)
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


def _unneeded(program: Program, roles: flow.Roles, lineage: Lineage) -> tuple[Change, ...]:
    """The model's ops that the results do not need. Initializers and savers go without saying."""
    needed = {source for sources in lineage.sources.values() for source in sources}
    unused = (op for op in program.top if op.name not in needed and op.inputs and not op.returns)
    computed = (op for op in unused if roles.is_model(op) and not is_free(op))
    return tuple(Change(REMOVED, (op.name,), ()) for op in computed)


def _as_before_partitioning(
    partitions: Graph, last: Graph, fed: set[str], feeds: list[str]
) -> Graph:
    """Without the nodes that carry feeds, fetches and transfers."""
    sent = {
        node.node.attr["tensor_name"].s: node.inputs[0]
        for node in partitions.values()
        if node.type.endswith("Send") and node.inputs
    }
    carried = {}
    for name, node in partitions.items():
        if node.type.endswith("Recv") and node.node.attr["tensor_name"].s in sent:
            carried[name] = sent[node.node.attr["tensor_name"].s]
    for tensor in feeds:
        op, _, port = tensor.partition(":")
        prefix = f"_arg_{op}_{port}_"
        carried.update({name: (op, int(port)) for name in partitions if name.startswith(prefix)})
    graph = {name: last[name] for name in fed if name in last}
    for name, node in partitions.items():
        if not _PLUMBING.fullmatch(node.type) and name not in graph:
            inputs = ["{}:{}".format(*carried.get(one[0], one)) for one in node.inputs]
            controls = [f"^{one}" for one in node.controls]
            graph[name] = Version(name, node.type, inputs + controls, node.node)
    return graph


def _differences(last: Graph, real: Graph) -> str:
    ours, theirs = ({(name, node.type) for name, node in one.items()} for one in (last, real))
    parts = []
    for what, nodes in (("came", theirs - ours), ("went", ours - theirs)):
        counts = Counter(kind for _, kind in nodes).most_common(4)
        parts += [f"{', '.join(f'{n} {kind}' for kind, n in counts)} {what}"] * bool(nodes)
    return ", and ".join(parts)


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
