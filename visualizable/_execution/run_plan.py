"""What a private copy of a view needs in order to run, and which of its ops must not."""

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
    """All by view name."""

    feeds: dict[str, Any] = field(default_factory=dict)  # by tensor
    variables: dict[str, Any] = field(default_factory=dict)  # by op
    setup: list[str] = field(default_factory=list)  # initializers, to run in this order
    stopped: dict[Op, str] = field(default_factory=dict)  # ops that cannot run, and why
    notes: list[str] = field(default_factory=list)
    unset: list[Op] = field(default_factory=list)  # variables with no session and no initializer


def has_inputs(analysis: Analysis, session: Any, feed_dict: Any) -> bool:
    """Whether the user gave anything to compute with."""
    traced = analysis.contents.traced
    has_examples = traced is not None and bool(traced.examples or not traced.has_specs)
    return session is not None or feed_dict is not None or has_examples


def is_random(op: Op) -> bool:
    return _RANDOM.fullmatch(op.type) is not None


def prepare(
    analysis: Analysis,
    wanted: Iterable[Op],
    session: Any,
    feed_dict: Mapping[Any, Any] | None,
) -> RunPlan:
    """For running `wanted`. It reads the session's variables, and changes nothing there."""
    view, program = analysis.contents, analysis.program
    plan = RunPlan(_feeds(analysis, feed_dict or {}))
    held = _state(analysis, session)
    for name, value in held.items():
        if program.by_name[name].output(0).dtype != "resource":
            plan.feeds.setdefault(name + ":0", value)
    captured = {variable.name for variable in view.facts.variables}
    fed = {program.port(name)[0] for name in plan.feeds}
    needed = flow.reach(wanted, lambda op: () if op in fed else flow.needs(op))
    needed |= {op for op in program.ops if op.body and op.top() in needed}
    has_session = session is not None and view.traced is None
    if has_session:
        held = _read_session(
            view, session, [op for op in needed if op.type in graph_variables.VARIABLE_OPS]
        )
    for op in (one for one in program.ops if one in needed and one not in fed):
        why = next((text for kind, text in _NEVER_RUN.items() if re.fullmatch(kind, op.type)), None)
        if op.name in held:
            plan.variables[op.name] = held[op.name]
        elif op.type in graph_variables.VARIABLE_OPS:
            why = _initialise(op, plan, has_session)
        elif op.type == "Placeholder" and op.body is None:
            is_handle = op.output(0).dtype == "resource" or op.name in captured
            why = "is state that was not given; pass the session" if is_handle else "was not fed"
        elif op.type.startswith("HashTable"):
            plan.setup += [
                one.top().name for one in op.consumers if _TABLE_SETUP.fullmatch(one.type)
            ]
        elif op.name in view.facts.emptied:
            why = "is a constant that was too large to keep"
        if why is not None:
            plan.stopped[op.top()] = f"{op.name} {why}"
    return plan


def _feeds(analysis: Analysis, feed_dict: Mapping[Any, Any]) -> dict[str, Any]:
    view, program, feeds = analysis.contents, analysis.program, {}
    for live, value in (view.traced.examples if view.traced else {}).items():
        feeds[view.index("live")[live].node.name + ":0"] = value
    for key, value in copies.flat_feeds(feed_dict):
        if isinstance(key, str):
            found = view.find_name(key, ("live", "original", "name"))[0]
            name = f"{found.node.name}:{key.partition(':')[2] or 0}"
        else:
            name = view.name_of(key)
        op, port = program.port(name)
        dtype, shape = op.output(port)
        given = np.shape(value)
        if shape is not None and (
            len(given) != len(shape) or any(a not in (None, b) for a, b in zip(shape, given))
        ):
            raise VisualizableError(f"{name}: has shape {shape}, and was fed one of {given}")
        feeds[name] = value
    return feeds


def _state(analysis: Analysis, session: Any) -> dict[str, Any]:
    """What a traced function takes from outside."""
    view, program, graph = analysis.contents, analysis.program, analysis.contents.live_graph
    if graph is None or not graph.building_function:
        return {}
    known = [one.variable for one in holdings(view.traced and view.traced.target).values()]
    names = {op.node.live: op.name for op in program.top}
    return {names[live]: one for live, one in copies.captured_values(graph, known, session).items()}


def _read_session(view: Contents, session: Any, variables: list[Op]) -> dict[str, Any]:
    if view.graph is not None and view.live_graph is not session.graph:
        raise VisualizableError("the session runs another graph than the one to look at")
    try:
        ops = {op.name: session.graph.get_operation_by_name(op.node.live) for op in variables}
    except KeyError as error:
        raise VisualizableError(f"the session's graph lacks a variable: {error}") from None
    return copies.read(session, {name: copies.existing_read(op) for name, op in ops.items()})


def _initialise(variable: Op, plan: RunPlan, has_session: bool) -> str | None:
    """Returns why that cannot be done, if so."""
    if has_session:
        return "is not initialised in the session"
    writes = [op for op in variable.consumers if op.type in ("Assign", "AssignVariableOp")]
    for write in writes[:1]:
        sources = flow.reach([write], flow.needs)
        if write.body is None and not any(
            flow.is_input(op) or op.type.startswith("Restore") for op in sources
        ):
            note = "The variables hold fresh initial values, since no session gave theirs."
            plan.notes += [note] if note not in plan.notes else []
            plan.setup.append(write.name)
            return None
    plan.unset.append(variable)
    return "has no initializer; pass a session"
