"""This module decides what the worker is to fetch, feed and load."""

from __future__ import annotations

from typing import Any

from .._analysis import flow
from .._analysis.analysis import Analysis
from .._analysis.inlining import runnable_graph
from .._analysis.program import Port
from .._execution import run_plan
from .._execution.jobs import Job
from .._tensorflow import copies, graph_variables, nodes

_FEW_OPS = 100


def make_job(analysis: Analysis, session: Any, feed_dict: Any, notes: list[str]) -> Job:
    """Return the job for a view, and add to `notes` what the user should know about it."""
    contents, program, results = analysis.contents, analysis.program, list(analysis.roles.results)
    traced = contents.traced
    if traced is not None and traced.function is not None:
        effects = [contents.name_of(op) for op in traced.graph.control_outputs]
        notes.append("The function is run in a session. Eager code may optimise it otherwise.")
        results += map(program.port, effects)
    plan = _plan(analysis, results, session, feed_dict)
    blocked = flow.reach(plan.stopped, lambda op: op.consumers)
    is_fed = session is not None or bool(plan.feeds)
    if is_fed and blocked and not program.results and any(op not in blocked for op, _ in results):
        notes.append(f"Left out are the outputs after: {'; '.join(plan.stopped.values())}.")
        results = [(op, port) for op, port in results if op not in blocked]
        plan = _plan(analysis, results, session, feed_dict)
    unfed = [f"{op.name}:0" for op in plan.stopped if op.type in ("Placeholder", "_Arg")]
    reasons = list(plan.stopped.values())
    if not reasons and contents.path and not run_plan.has_inputs(analysis, session, feed_dict):
        reasons = ["a stored graph is run only when given one, even an empty one"]
    if reasons:
        more = f"; and {len(reasons) - 4} more" if len(reasons) > 4 else ""
        needs = "For times it needs example arrays, or a session and a feed_dict"
        notes.append(f"{needs}: {'; '.join(reasons[:4])}{more}.")
    else:
        notes += plan.notes
    # Grappler's first pass would drop the rest. But it skips a graph of very few ops altogether.
    setup = [] if reasons else plan.setup
    only = [*(op for op, _ in results), *(program.port(name)[0] for name in (*setup, *plan.feeds))]
    return Job(
        runnable_graph(analysis, only if len(program.ops) > _FEW_OPS else None).SerializeToString(),
        copies.config_of(session, traced and traced.function).SerializeToString(),
        fetches=list(dict.fromkeys(f"{op.name}:{port}" for op, port in results if port >= 0)),
        targets=list(dict.fromkeys(op.name for op, port in results if port < 0)),
        inputs=[*plan.feeds, *unfed],
        feeds=None if reasons else plan.feeds,
        variables={} if reasons else plan.variables,
        setup=setup,
    )


def _plan(analysis: Analysis, results: list[Port], session: Any, feeds: Any) -> run_plan.RunPlan:
    """Plan a run for its times. Zeros will do where a SavedModel's variables have no values."""
    plan = run_plan.prepare(analysis, [op for op, _ in results], session, feeds)
    for op in plan.unset:
        dtype, shape = graph_variables.declared(op.proto) or nodes.handled(op.proto) or ("", None)
        if shape is not None and None not in shape and dtype != "string":
            plan.variables[op.name] = copies.zeros(shape, dtype)
            plan.stopped.pop(op)
    return plan
