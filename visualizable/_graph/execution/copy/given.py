"""The feeds and variables that a user or a watched step gives a copy to run with."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

import numpy as np

from visualizable._base.errors import ArgumentError
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.inlining import is_inlined
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._graph.view.tracing.module_variables import holdings
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.live import copies, user_state
from visualizable._tensorflow.protos import tensor_names, tensor_shapes
from visualizable._tensorflow.types import Session

from .start import CannotRun, Start

Feeds = Mapping[Any, object]  # The keys are as for `Session.run`.


class Given(NamedTuple):
    """What there is to run a copy with, in the view's names."""

    feeds: dict[str, object]  # The keys are tensors.
    held: dict[str, object]  # These are the values of variables and tables, by op.
    resources: dict[str, object]  # These are the eager handles that a function takes, by op.
    session: Session | None  # This is the session itself, without whatever runs its hooks.
    is_complete: bool  # No other variable's value is to be looked for.
    has_inputs: bool = True


def has_inputs(analysis: Analysis, session: object, feed_dict: object) -> bool:
    """Say whether there is a session, a feed or an example argument to compute with."""
    return session is not None or feed_dict is not None or analysis.contents.has_inputs


def by_user(analysis: Analysis, session: Session | None, feed_dict: Feeds | None) -> Given:
    """Gather the feeds, the example arguments, and what a traced function takes from outside."""
    traced, graph = analysis.contents.traced, analysis.contents.live_graph
    if feed_dict is not None and not hasattr(feed_dict, "items"):
        raise ArgumentError(f"feed_dict maps tensors to values, and cannot be {feed_dict!r:.60}.")
    session, feeds = user_state.bare_session(session), _feeds(analysis, feed_dict or {})
    given = Given(feeds, {}, {}, session, False, has_inputs(analysis, session, feed_dict))
    if graph is None or not graph.building_function:
        return given
    known = [held.variable for held in holdings(traced and traced.target).values()]
    ops = {op.node.live: op for op in analysis.program.top}
    values = user_state.captured_values(graph, known, session)
    values.update(graph.first_values if isinstance(graph, EagerGraph) else {})
    for live, value in values.items():
        if ops[live].output(0).dtype == "resource":
            given.held[ops[live].name] = value
        else:
            feeds.setdefault(ops[live].name + ":0", value)
    handles = user_state.captured_handles(graph)
    given.resources.update({ops[live].name: handles[live] for live in handles.keys() & ops.keys()})
    return given


def _feeds(analysis: Analysis, feed_dict: Feeds) -> dict[str, object]:
    """Return the example arguments and the user's feeds, by the view's names of their tensors."""
    contents, program, feeds = analysis.contents, analysis.program, dict(analysis.contents.arrays)
    for live, value in (contents.traced.examples if contents.traced else {}).items():
        feeds[contents.find_name(live, ["live"])[0].node.name + ":0"] = value
    if isinstance(contents.live_graph, EagerGraph):
        feeds.update(LiveOps(analysis).feeds(contents.live_graph.feeds))
    for key, value in copies.flat_feeds(feed_dict):
        if isinstance(key, str):
            found = contents.find_name(key, ("live", "original", "name"))[0]
            name = f"{found.node.name}:{tensor_names.port_of(key)}"
        else:
            name = contents.name_of(key)
        op, port = program.port(name)
        shape, given = op.output(port).shape, np.shape(value)
        if not tensor_shapes.are_compatible(shape, given):
            raise ArgumentError(f"{name}: has shape {shape}, and was fed one of {given}")
        feeds[name] = value
    return feeds


class LiveOps:
    """Finds a view's ops by the names that a `Start` has for them."""

    def __init__(self, analysis: Analysis) -> None:
        self._names = ProgramNames(analysis.program, live=True)

    def _op(self, live: str) -> Op | None:
        op = self._names.at_path(live)
        return op if op is not None and is_inlined(op) else None

    def port(self, live: str) -> Port:
        """Look up a live tensor. The name of an op alone gives the port -1."""
        name, port, *_ = tensor_names.parse(live)
        op = self._op(name)
        if op is None:
            raise CannotRun(f"{name} is not in the copy of the graph")
        return op, -1 if port is None else port

    def _by_op(self, values: Mapping[str, object]) -> dict[str, object]:
        """Return values by the view's names of their ops, but for those of no op in the view."""
        return {op.name: values[live] for live, op in zip(values, map(self._op, values)) if op}

    def feeds(self, values: Mapping[str, object]) -> dict[str, object]:
        """Return the values of some tensors by their names in the view."""
        ports = {self.port(live): value for live, value in values.items()}
        return {f"{op.name}:{max(port, 0)}": value for (op, port), value in ports.items()}

    def of_start(self, start: Start) -> tuple[list[Port], Given]:
        """Return what a step fetched and what it started from, in the view's names."""
        feeds = self.feeds(start.feeds)
        held, resources = self._by_op(start.variables), self._by_op(start.resources)
        given = Given(feeds, held, resources, start.session, is_complete=True)
        return list(map(self.port, start.fetches)), given
