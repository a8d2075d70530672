"""What a watch saw, kept with the graph so that it reaches the views and the log."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator

from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.execution.nan.bad_value import BadValue, report_of
from visualizable._graph.execution.observed_ops import numbering_of
from visualizable._graph.view import observations
from visualizable._graph.view.building.building import facts_as_named
from visualizable._graph.view.observations import Blame, Times, Values
from visualizable._tensorflow.types import Graph

_listeners: list[Callable[[Graph], None]] = []


@contextlib.contextmanager
def reported(listener: Callable[[Graph], None]) -> Iterator[None]:
    """Report each graph of which something is noted, until the context ends."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def note(
    graph: Graph,
    *,
    times: Times | None = None,
    values: dict[str, object] | None = None,
    bad_value: BadValue | None = None,
    step: int | None = None,
) -> None:
    """Keep what was seen of a live graph, and have `run` write the graph again.

    Args:
        graph: The graph that ran. A function's is that of its trace.
        times: The times and the memory of a profile.
        values: What `TensorValues.pack` returned for a view of the whole graph as it is now.
        bad_value: The `BadValue` that was found.
        step: The number of the step that `values` and `bad_value` are of.
    """
    observed = observations.kept_on(graph)
    if times is not None:
        observed = observed._replace(times=times)
    if values is not None:
        numbering = numbering_of(Program(*facts_as_named(graph, ())))
        observed = observed._replace(values=Values(numbering, step, values))
    if bad_value is not None:
        blame = Blame(bad_value.name, bad_value.kind, step, report_of(bad_value))
        observed = observed._replace(blame=blame)
    observations.keep_on(graph, observed)
    for listener in _listeners[::-1]:  # A profile adds its times before the log writes.
        listener(graph)
