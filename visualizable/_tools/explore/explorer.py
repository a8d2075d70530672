"""This module holds `explore`, and the `Explorer` that it returns."""

from __future__ import annotations

from typing import Any, Mapping

from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.copy import run_plan
from visualizable._graph.execution.values.tensor_values import TensorValues
from visualizable._graph.view.facts import Facts
from visualizable._graph.view.sharing.sharing import Shared
from visualizable._graph.view.targets import takes_callables, view
from visualizable._tools.page import graph_data, run_data, source_data
from visualizable._tools.page.page import Page


class Explorer(Page):
    """An explorer shows a graph with its source and values. It displays itself in a notebook."""

    def __init__(self, graph_def: Any, facts: Facts, packed: dict[str, Any]) -> None:
        super().__init__(
            lambda source: source_data.added_to(packed, facts, Shared(graph_def, facts, source))
        )
        self._ops = len(facts.nodes)

    def __repr__(self) -> str:
        return f"<Explorer of {self._ops:,} ops: call .show() or .save(path)>"


@takes_callables
def explore(
    target: Any,
    *args: Any,
    session: Any = None,
    feed_dict: Mapping[Any, Any] | None = None,
    **kwargs: Any,
) -> Explorer:
    """Return an interactive page with a graph, its source code and its values side by side.

    Values come from a private copy of the graph, so no variable or input pipeline changes.

    Args:
        target: Anything that `view` takes.
        args: For a callable, example arguments. Arrays and tensors give values; specs give none.
        session: The session whose variables to compute values with.
        feed_dict: What to feed, as for `Session.run`.
        kwargs: Example arguments by keyword, or `inputs`, `signature` and `tags` as for `view`.
    """
    analysis = analysis_of(view(target, *args, **kwargs))
    packed = graph_data.pack(analysis)
    if run_plan.has_inputs(analysis, session, feed_dict):
        packed["values"] = TensorValues.of(analysis, session, feed_dict).pack()
    else:
        run_data.add_values(packed, analysis)
    run_data.add_profile(packed, analysis)
    return Explorer(analysis.contents.graph_def, analysis.facts, packed)
