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
from .._tensorflow import copies, graph_variables
from .._tensorflow.module_variables import holdings
from .._view.contents import Contents

_NEVER_RUN = {
    r"Iterator.*|OneShotIterator|MultiDeviceIterator.*|.*Queue.*|Reader.*|.*Dataset.*|.*Stage.*"
    r"|Unstage|Barrier.*": "reads an input pipeline, which is not consumed; feed it",
    r"PyFunc|EagerPyFunc": "calls Python code that may change something; feed it",
    r"Save(V2|Slices)?|Restore.*|MergeV2Checkpoints|WriteFile|Write.*Summary|.*SummaryWriter"
    r"|Create.*Writer": "works on files",
    r"Mutable.*Table.*|Collective.*|_?Send|_?Recv|Abort": "has state that cannot be copied",
}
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
    return session is not None or feed_dict is not None or has_examples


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
    if has_session:
        variables = [op for op in needed if op.type in graph_variables.VARIABLE_OPS]
        held = _read_session(contents, session, variables)
    for op in (op for op in program.ops if op in needed and op not in fed):
        why = next((text for kind, text in _NEVER_RUN.items() if re.fullmatch(kind, op.type)), None)
        if op.name in held:
            plan.variables[op.name] = held[op.name]
        elif op.type in graph_variables.VARIABLE_OPS:
            why = _initialise(op, plan, has_session)
        elif op.type == "Placeholder" and op.body is None:
            is_handle = op.output(0).dtype == "resource" or op.name in captured
            why = "is state that was not given; pass the session" if is_handle else "was not fed"
        elif op.type.startswith("HashTable"):
            fillers = (user for user in op.consumers if _TABLE_SETUP.fullmatch(user.type))
            plan.setup += [filler.top().name for filler in fillers]
        elif op.name in contents.facts.emptied:
            why = "is a constant that was too large to keep"
        if why is not None:
            plan.stopped[op.top()] = f"{op.name} {why}"
    return plan


def _feeds(analysis: Analysis, feed_dict: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the example arguments and the user's feeds, by the view's names of their tensors."""
    contents, program, feeds = analysis.contents, analysis.program, {}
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


def _initialise(variable: Op, plan: RunPlan, has_session: bool) -> str | None:
    """Add a variable's initializer to the plan, or return why that cannot be done."""
    if has_session:
        return "is not initialised in the session"
    writes = [op for op in variable.consumers if op.type in ("Assign", "AssignVariableOp")]
    for write in writes[:1]:
        sources = flow.reach([write], flow.needs)
        is_fed = any(flow.is_input(op) or op.type.startswith("Restore") for op in sources)
        if write.body is None and not is_fed:
            note = "The variables hold fresh initial values, since no session gave theirs."
            plan.notes += [note] if note not in plan.notes else []
            plan.setup.append(write.name)
            return None
    plan.unset.append(variable)
    return "has no initializer; pass a session"
