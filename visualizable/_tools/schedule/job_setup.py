"""The choice of what a schedule's worker fetches, feeds and loads."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.text import capped
from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy import run_plan
from visualizable._graph.execution.copy.given import Feeds, by_user, has_inputs
from visualizable._graph.execution.observed_ops import observed_times
from visualizable._graph.execution.worker import devices
from visualizable._graph.execution.worker.jobs import Job
from visualizable._graph.view.observations import Times
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import graph_variables, nodes
from visualizable._tensorflow.types import Session

from . import fetches, stand_ins
from .fetches import Fetched
from .stand_ins import StandIn

_FEW_OPS = 100
_MOST_REASONS = 4


class ScheduleRequest(NamedTuple):
    """What the caller of a schedule gave."""

    session: Session | None = None
    feed_dict: Feeds | None = None
    names: Sequence[str] = ()  # These name the tensors and ops to fetch from a stored graph.
    on_zeros: bool = False
    for_times: str | None = None  # This tells a caller outside Python how to give inputs.


def make_job(analysis: Analysis, request: ScheduleRequest, notes: list[str]) -> Job:
    """Return the job for a view, and add to `notes` what the user should know about it."""
    contents, program, traced = analysis.contents, analysis.program, analysis.contents.traced
    fetched, plan, found = _choose(analysis, request, notes)
    results = fetched.ports
    if not results:
        raise VisualizableError("there is nothing to schedule: the graph computes no tensor")
    if contents.path and traced is None:
        notes.append(f"It fetches {fetches.spelled(results)}: {fetched.basis}.")
    standing = [f"{op.name}:{port}" for op, port in found]
    # A feed decides what is left to optimise, so the passes take the same inputs without zeros.
    unfed = [f"{op.name}:0" for op in plan.stopped if flow.needs_feeding(op)]
    inputs = list(dict.fromkeys([*plan.feeds, *standing, *unfed]))
    reasons = list(plan.stopped.values())
    is_timed = not reasons and (not contents.path or _is_given(analysis, request))
    if is_timed:
        notes += [*stand_ins.notes(found), *plan.notes]
    elif _is_given(analysis, request) or watched_times(analysis, request) is None:
        notes.append(_why_untimed(analysis, request, reasons))
    # Grappler's first pass would drop the rest. But it skips a graph of very few ops altogether.
    setup = plan.setup if is_timed else []
    only = [*(op for op, _ in results), *(program.port(name)[0] for name in (*setup, *inputs))]
    graph_def = analysis.runnable_graph(only if len(program.ops) > _FEW_OPS else None)
    for node in graph_def.node:
        node.device = devices.local(program.by_name[node.name].proto.device)
    moved = stand_ins.put_placeholders(graph_def, program, inputs) if contents.path else {}
    tensors = (f"{op.name}:{port}" for op, port in results if port >= 0)
    targets = (op.name for op, port in results if port < 0 and f"{op.name}:0" not in moved)
    feeds = {moved.get(name, name): value for name, value in plan.feeds.items()}
    return Job(
        graph_def.SerializeToString(),
        devices.config_for_worker(request.session, traced and traced.function).SerializeToString(),
        fetches=list(dict.fromkeys(moved.get(name, name) for name in tensors)),
        targets=list(dict.fromkeys(targets)),
        inputs=[moved.get(name, name) for name in inputs],
        feeds=feeds if is_timed else None,
        variables=plan.variables if is_timed else {},
        setup=setup,
    )


def watched_times(analysis: Analysis, request: ScheduleRequest) -> Times | None:
    """Return the profile of the program's own step, unless the caller asks about something else."""
    is_other = request.names or (analysis.program.results and not analysis.contents.path)
    times = None if is_other else observed_times(analysis.program)
    return times if times is not None and times.nodes else None


def _is_given(analysis: Analysis, request: ScheduleRequest) -> bool:
    """Say whether the caller gave anything to compute with, or asked for zeros."""
    return request.on_zeros or has_inputs(analysis, request.session, request.feed_dict)


def _choose(
    analysis: Analysis, request: ScheduleRequest, notes: list[str]
) -> tuple[Fetched, run_plan.RunPlan, dict[Port, StandIn]]:
    """Return what to fetch, less what cannot be run, with its plan and its stand-ins."""
    contents, traced = analysis.contents, analysis.contents.traced
    is_stored = contents.path is not None and traced is None
    fetched = fetches.model_outputs(analysis)
    if is_stored or request.names:
        fetched = fetches.of_stored(analysis, request.names)
    if traced is not None and traced.function is not None:
        effects = [contents.name_of(op) for op in traced.graph.control_outputs]
        notes.append("The function is run in a session. Eager code may optimise it otherwise.")
        fetched = fetched._replace(ports=[*fetched.ports, *map(analysis.program.port, effects)])
    has_stand_ins = request.on_zeros or (is_stored and not _is_given(analysis, request))
    found = stand_ins.find(analysis, fetched) if has_stand_ins else {}
    plan = _plan(analysis, request, fetched, found)
    is_fed = request.session is not None or request.on_zeros or bool(plan.feeds)
    if not (is_fed and plan.stopped and fetched.is_default):
        return fetched, plan, found
    blocked = _blocked(analysis, plan)
    why = _joined(list(plan.stopped.values()))
    kept = [(op, port) for op, port in fetched.ports if op not in blocked]
    outputs = fetches.model_outputs(analysis)
    if kept:
        left_out = fetches.spelled(at for at in fetched.ports if at[0] in blocked)
        note, fewer = f"Left out are the outputs after: {why}.", fetched._replace(ports=kept)
        if is_stored and fetched.ports != outputs.ports:
            note = f"Left out of that step is {left_out}, since {why}."
            fewer = fewer._replace(basis=f"a part of {fetched.basis}")
    else:
        ports = outputs.ports
        blocked = _blocked(analysis, _plan(analysis, request, outputs, found))
        fewer = outputs._replace(ports=[(op, port) for op, port in ports if op not in blocked])
        note = f"The step cannot be run, since {why}."
    if not fewer.ports:
        return fetched, plan, found
    notes.append(note)
    return fewer, _plan(analysis, request, fewer, found), found


def _blocked(analysis: Analysis, plan: run_plan.RunPlan) -> set[Op]:
    """Return the ops that cannot run, and all that waits for them without being fed."""
    fed = {analysis.program.port(name)[0] for name in plan.feeds}
    unfed = (op for op in analysis.program.ops if op not in fed)
    after = grouped((earlier, op) for op in unfed for earlier in flow.needs(op))
    return reach(plan.stopped, after.__getitem__)


def _plan(
    analysis: Analysis, request: ScheduleRequest, fetched: Fetched, found: dict[Port, StandIn]
) -> run_plan.RunPlan:
    """Plan a run for its times. Zeros will do where a file has no values for its variables."""
    feeds = request.feed_dict
    if request.on_zeros:
        feeds = {f"{op.node.live}:{port}": found[op, port].array() for op, port in found}
    given = by_user(analysis, request.session, feeds)
    plan = run_plan.prepare(analysis, [op for op, _ in fetched.ports], given)
    unset = {op: graph_variables.declared(op.proto) or nodes.handled(op.proto) for op in plan.unset}
    for held in analysis.facts.variables if analysis.contents.path else ():
        op = None if held.node is None else analysis.program.top[held.node]
        if op is not None and op in plan.stopped and flow.is_captured_handle(op):
            unset[op] = held.dtype, held.shape
    zeroed = 0
    for op, declared in unset.items():
        dtype, shape = declared or ("", None)
        if shape is not None and None not in shape and dtype != "string":
            plan.variables[op.name] = copies.zeros(shape, dtype)
            plan.stopped.pop(op)
            zeroed += 1
    if zeroed:
        which = f"{zeroed:,} variables, whose values" if zeroed > 1 else "a variable, whose value"
        plan.notes.append(f"Zeros stand in for {which} the file does not hold.")
    return plan


def _joined(reasons: list[str]) -> str:
    return "; ".join(capped(reasons, _MOST_REASONS))


def _why_untimed(analysis: Analysis, request: ScheduleRequest, reasons: list[str]) -> str:
    """Say why there are no times, with the advice that this caller can follow."""
    contents = analysis.contents
    if request.for_times is not None:
        if not _is_given(analysis, request):
            return f"A stored graph is not run unasked. {request.for_times}"
        more = "" if request.on_zeros else f" {request.for_times}"
        return f"There are no times, since {_joined(reasons)}.{more}"
    needs = "example arrays" if contents.traced else "a feed_dict"
    if run_plan.takes_session(contents):
        needs = f"{needs}, and a session" if contents.traced else f"a session and {needs}"
    reasons = reasons or ["a stored graph is run only when given one, even an empty one"]
    return f"For times it needs {needs}: {_joined(reasons)}."
