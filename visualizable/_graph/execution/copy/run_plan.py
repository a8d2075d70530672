"""What a private copy of a view needs to run, and which of its ops must not."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Callable, Iterable, Mapping

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.view.contents import Contents
from visualizable._tensorflow.formats import checkpoint_files, object_graphs, runtime_errors
from visualizable._tensorflow.live import live_values, user_state
from visualizable._tensorflow.protos import nodes, op_kinds
from visualizable._tensorflow.types import Session

from .given import Given
from .harmless import why_not_run

NOT_COPIED = "is a resource that cannot be copied"
_TABLE_SETUP = re.compile(r"InitializeTable.*|LookupTableImport(V2)?")


@dataclass
class RunPlan:
    """A plan holds the values and the setup for one run, all in the view's names."""

    feeds: dict[str, object] = field(default_factory=dict)  # The keys are tensors.
    variables: dict[str, object] = field(default_factory=dict)  # The keys are ops.
    setup: list[str] = field(default_factory=list)  # These initializers run in this order.
    stopped: dict[Op, str] = field(default_factory=dict)  # This says why each op cannot run.
    notes: list[str] = field(default_factory=list)
    unset: list[Op] = field(default_factory=list)  # These variables have no value to start from.


def is_random(op: Op) -> bool:
    """Say whether an op gives random values."""
    return op_kinds.RANDOM.fullmatch(op.type) is not None


def prepare(analysis: Analysis, wanted: Iterable[Op], given: Given) -> RunPlan:
    """Plan a run of `wanted`. This reads the session's variables, and changes nothing there."""
    program = analysis.program
    fed = {program.port(name)[0] for name in given.feeds}
    needed = reach(wanted, lambda op: () if op in fed else flow.needs(op))
    needed |= {op for op in program.ops if op.body and op.top() in needed}
    return plan_for(analysis, needed - fed, given, Op.top)


def plan_for(
    analysis: Analysis, needed: set[Op], given: Given, holder: Callable[[Op], Op]
) -> RunPlan:
    """Plan a run of exactly the `needed` ops. One that cannot run stops its `holder`."""
    contents, plan, held = analysis.contents, RunPlan(dict(given.feeds)), dict(given.held)
    captured = {variable.name for variable in contents.facts.variables}
    has_session = given.is_complete or (given.session is not None and contents.traced is None)
    variables = [op for op in needed if op.type in op_kinds.VARIABLES and op.name not in held]
    if given.session is not None and has_session and not given.is_complete:
        held.update(_read_session(contents, given.session, variables))
    elif contents.weights is not None and given.has_inputs and not given.is_complete:
        held.update(_read_weights(contents, contents.weights, variables, plan))
    for op in sorted(needed, key=lambda op: op.position):
        why = why_not_run(op, is_from_file=contents.graph is None)
        value = held[op.name] if op.name in held else _read_table(op, given, contents)
        if value is not None:
            plan.variables[op.name], why = value, None
        elif op.name in given.resources:
            why = NOT_COPIED
        elif op.type in op_kinds.VARIABLES:
            why = _initialise(op, plan, has_session, analysis)
        elif flow.needs_feeding(op) and op.body is None:
            is_handle = op.output(0).dtype == "resource" or op.name in captured
            why = _missing_state(contents) if is_handle else "was not fed"
            plan.unset += [op] if nodes.handled(op.proto) else []
        elif op.type.startswith("HashTable"):
            fillers = (user for user in op.consumers if _TABLE_SETUP.fullmatch(user.type))
            setup = [filler.top() for filler in fillers]
            why = _harm_in(setup, analysis)
            plan.setup += [] if why else [filler.name for filler in setup]
        elif op.name in contents.facts.emptied:
            why = "is a constant whose values the graph does not hold"
        if why is not None:
            plan.stopped[holder(op)] = f"{op.name} {why}"
    return plan


def _harm_in(setup: list[Op], analysis: Analysis) -> str | None:
    """Return why the ops that set up some state must not run, or None if they may."""
    needed = reach(setup, flow.needs)
    if any(op.returns is not None for op in needed):
        needed |= {op for op in analysis.program.ops if op.body and op.top() in needed}
    for op in sorted(needed, key=lambda op: op.position):
        why = why_not_run(op, is_from_file=analysis.contents.graph is None)
        if op.type == "Placeholder" and not flow.is_captured_handle(op):
            why = "is a placeholder"
        if why is not None:
            return f"is set up by {op.name}, which {why}"
    return None


def _read_weights(
    contents: Contents, prefix: str, variables: list[Op], plan: RunPlan
) -> Mapping[str, object]:
    """Return the values that a file's checkpoint has for some variables, by op."""
    entries = object_graphs.checkpoint_entries(contents.graph_def)
    wanted = {op.name: entries[op.name] for op in variables if op.name in entries}
    try:
        found = checkpoint_files.read_variables(prefix, wanted)
    except (VisualizableError, runtime_errors.OpError) as error:
        cause = runtime_errors.cause_of(error)
        raise VisualizableError(f"{prefix}: the weights cannot be read: {cause}") from None
    if found:
        plan.notes.append("The variables hold the weights that are stored with the graph.")
    return found


def _read_table(op: Op, given: Given, contents: Contents) -> user_state.Table | None:
    """Return the entries of a table that no op of the graph fills, or None for any other op."""
    if op.name in given.resources:
        table = state.captured_table(op)
        return table and user_state.exported(given.resources[op.name], table)
    is_own_table = op.type.startswith("Mutable") and not op.body
    if not is_own_table or given.session is None or given.session.graph is not contents.live_graph:
        return None
    export = user_state.existing_export(given.session.graph.get_operation_by_name(op.node.live))
    return user_state.read(given.session, {op.name: export}).get(op.name)


def _read_session(contents: Contents, session: Session, variables: list[Op]) -> dict[str, object]:
    if contents.graph is not None and contents.live_graph is not session.graph:
        raise ArgumentError("the session runs another graph than the one to look at")
    try:
        ops = {op.name: session.graph.get_operation_by_name(op.node.live) for op in variables}
    except KeyError as error:
        raise VisualizableError(f"the session's graph lacks a variable: {error}") from None
    reads = {name: user_state.existing_read(op) for name, op in ops.items()}
    return user_state.read(session, reads)


def _initialise(variable: Op, plan: RunPlan, has_session: bool, analysis: Analysis) -> str | None:
    """Add a variable's initializer to the plan, or return why that cannot be done."""
    if has_session:
        return "is not initialised in the session"
    writes = [op for op in variable.consumers if op.type in op_kinds.ASSIGNMENTS]
    for write in writes[:1]:
        sources = reach([write], flow.needs)
        is_fed = any(flow.is_input(op) or op.type.startswith("Restore") for op in sources)
        if write.body is None and not is_fed and not _harm_in([write], analysis):
            note = _fresh_variables(analysis.contents)
            plan.notes += [note] if note not in plan.notes else []
            plan.setup.append(write.name)
            return None
    plan.unset.append(variable)
    return "has no initializer" + ("; pass a session" if takes_session(analysis.contents) else "")


def takes_session(contents: Contents) -> bool:
    """Say whether a session holds a view's state. Only then is the caller asked for one.

    None does for a file, or for eager code.
    """
    graph = contents.live_graph
    if graph is None or contents.path is not None:
        return False
    if not graph.building_function:
        return contents.traced is None
    captured = (outside for outside, _ in getattr(graph, "captures", ()))
    return any(live_values.op_of(outside) is not None for outside in captured)


def _missing_state(contents: Contents) -> str:
    """Return the rest of a sentence about a variable, table or iterator that has no value."""
    if takes_session(contents):
        return "is state that was not given; pass the session"
    return "is state that " + ("the file does not hold" if contents.path else "cannot be copied")


def _fresh_variables(contents: Contents) -> str:
    """Return the note that the variables were initialised anew, with the cause."""
    if contents.weights is not None:
        return "Variables that the checkpoint lacks hold fresh initial values."
    cause = ", since the file holds no weights" if contents.path else ""
    cause = ", since no session gave theirs" if takes_session(contents) else cause
    return f"The variables hold fresh initial values{cause}."
