"""This module works out what a private copy of a view needs to run, and which ops must not."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping

import numpy as np

from .._analysis import flow
from .._analysis.analysis import Analysis
from .._analysis.program import Op
from .._errors import VisualizableError
from .._tensorflow import copies, graph_variables, nodes, object_graphs, restores, runtime_errors
from .._tensorflow.module_variables import holdings
from .._view.contents import Contents
from .harmless import why_not_run

_TABLE_SETUP = re.compile(r"InitializeTable.*|LookupTableImport(V2)?")
_RANDOM = re.compile(r"Random.*|.*TruncatedNormal|Multinomial|.*CandidateSampler")


@dataclass
class RunPlan:
    """A plan holds the values and the setup for one run, all in the view's names."""

    feeds: dict[str, Any] = field(default_factory=dict)  # The keys are tensors.
    variables: dict[str, Any] = field(default_factory=dict)  # The keys are ops.
    setup: list[str] = field(default_factory=list)  # These initializers run in this order.
    stopped: dict[Op, str] = field(default_factory=dict)  # This says why each op cannot run.
    notes: list[str] = field(default_factory=list)
    unset: list[Op] = field(default_factory=list)  # These variables have no value to start from.


def has_inputs(analysis: Analysis, session: Any, feed_dict: Any) -> bool:
    """Say whether the user gave anything to compute with."""
    traced = analysis.contents.traced
    has_examples = traced is not None and bool(traced.examples or not traced.has_specs)
    is_fed = feed_dict is not None or bool(analysis.contents.arrays)
    return session is not None or is_fed or has_examples


def is_random(op: Op) -> bool:
    """Say whether an op draws random numbers."""
    return _RANDOM.fullmatch(op.type) is not None


def prepare(analysis: Analysis, wanted: Iterable[Op], session: Any, feed_dict: Any) -> RunPlan:
    """Plan a run of `wanted`. This reads the session's variables, and changes nothing there."""
    contents, program = analysis.contents, analysis.program
    plan = RunPlan(_feeds(analysis, feed_dict or {}))
    held = _captured_state(analysis, session)
    for name, value in held.items():
        if program.by_name[name].output(0).dtype != "resource":
            plan.feeds.setdefault(name + ":0", value)
    captured = {variable.name for variable in contents.facts.variables}
    fed = {program.port(name)[0] for name in plan.feeds}
    needed = flow.reach(wanted, lambda op: () if op in fed else flow.needs(op))
    needed |= {op for op in program.ops if op.body and op.top() in needed}
    has_session = session is not None and contents.traced is None
    variables = [op for op in needed if op.type in graph_variables.VARIABLE_OPS]
    if has_session:
        held = _read_session(contents, session, variables)
    elif contents.weights is not None and has_inputs(analysis, session, feed_dict):
        held = _read_weights(contents, contents.weights, variables, plan)
    is_from_file = contents.graph is None
    for op in (op for op in program.ops if op in needed and op not in fed):
        why = why_not_run(op, is_from_file)
        if op.name in held:
            plan.variables[op.name] = held[op.name]
        elif op.type in graph_variables.VARIABLE_OPS:
            why = _initialise(op, plan, has_session, analysis)
        elif op.type in ("Placeholder", "_Arg") and op.body is None:
            is_handle = op.output(0).dtype == "resource" or op.name in captured
            why = "is state that was not given; pass the session" if is_handle else "was not fed"
            plan.unset += [op] if nodes.handled(op.proto) else []
        elif op.type.startswith("HashTable"):
            fillers = (user for user in op.consumers if _TABLE_SETUP.fullmatch(user.type))
            setup = [filler.top() for filler in fillers]
            why = _harm_in(setup, analysis)
            plan.setup += [] if why else [filler.name for filler in setup]
        elif op.name in contents.facts.emptied:
            why = "is a constant that was too large to keep"
        if why is not None:
            plan.stopped[op.top()] = f"{op.name} {why}"
    return plan


def _harm_in(setup: list[Op], analysis: Analysis) -> str | None:
    """Return why the ops that set up some state must not run, or None if they may."""
    needed = flow.reach(setup, flow.needs)
    if any(op.returns is not None for op in needed):
        needed |= {op for op in analysis.program.ops if op.body and op.top() in needed}
    for op in sorted(needed, key=lambda op: op.position):
        why = why_not_run(op, is_from_file=analysis.contents.graph is None)
        if why is not None:
            return f"is set up by {op.name}, which {why}"
    return None


def _read_weights(
    contents: Contents, prefix: str, variables: list[Op], plan: RunPlan
) -> dict[str, Any]:
    """Return the values that a file's checkpoint has for some variables, by op."""
    entries = object_graphs.checkpoint_entries(contents.graph_def)
    wanted = {op.name: entries[op.name] for op in variables if op.name in entries}
    try:
        found = restores.read(prefix, wanted)
    except (VisualizableError, runtime_errors.OpError) as error:
        cause = runtime_errors.cause_of(error)
        raise VisualizableError(f"{prefix}: the weights cannot be read: {cause}") from None
    plan.notes += ["The variables hold the weights that are stored with the graph."] * bool(found)
    return found


def _feeds(analysis: Analysis, feed_dict: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the example arguments and the user's feeds, by the view's names of their tensors."""
    contents, program, feeds = analysis.contents, analysis.program, dict(analysis.contents.arrays)
    for live, value in (contents.traced.examples if contents.traced else {}).items():
        feeds[contents.index("live")[live].node.name + ":0"] = value
    for key, value in copies.flat_feeds(feed_dict):
        if isinstance(key, str):
            found = contents.find_name(key, ("live", "original", "name"))[0]
            name = f"{found.node.name}:{key.partition(':')[2] or 0}"
        else:
            name = contents.name_of(key)
        op, port = program.port(name)
        shape, given = op.output(port).shape, np.shape(value)
        differs = any(size not in (None, fed) for size, fed in zip(shape or (), given))
        if shape is not None and (len(given) != len(shape) or differs):
            raise VisualizableError(f"{name}: has shape {shape}, and was fed one of {given}")
        feeds[name] = value
    return feeds


def _captured_state(analysis: Analysis, session: Any) -> dict[str, Any]:
    """Return the values that a traced function takes from outside, by op."""
    traced, graph = analysis.contents.traced, analysis.contents.live_graph
    if graph is None or not graph.building_function:
        return {}
    known = [held.variable for held in holdings(traced and traced.target).values()]
    names = {op.node.live: op.name for op in analysis.program.top}
    captured = copies.captured_values(graph, known, session)
    return {names[live]: value for live, value in captured.items()}


def _read_session(contents: Contents, session: Any, variables: list[Op]) -> dict[str, Any]:
    if contents.graph is not None and contents.live_graph is not session.graph:
        raise VisualizableError("the session runs another graph than the one to look at")
    try:
        ops = {op.name: session.graph.get_operation_by_name(op.node.live) for op in variables}
    except KeyError as error:
        raise VisualizableError(f"the session's graph lacks a variable: {error}") from None
    return copies.read(session, {name: copies.existing_read(op) for name, op in ops.items()})


def _initialise(variable: Op, plan: RunPlan, has_session: bool, analysis: Analysis) -> str | None:
    """Add a variable's initializer to the plan, or return why that cannot be done."""
    if has_session:
        return "is not initialised in the session"
    writes = [op for op in variable.consumers if op.type in ("Assign", "AssignVariableOp")]
    for write in writes[:1]:
        sources = flow.reach([write], flow.needs)
        is_fed = any(flow.is_input(op) or op.type.startswith("Restore") for op in sources)
        if write.body is None and not is_fed and not _harm_in([write], analysis):
            note = "The variables hold fresh initial values, since no session gave theirs."
            if analysis.contents.weights is not None:
                note = "Variables that the checkpoint lacks hold fresh initial values."
            plan.notes += [note] if note not in plan.notes else []
            plan.setup.append(write.name)
            return None
    plan.unset.append(variable)
    return "has no initializer; pass a session"
