"""Replays of the user's steps on a private copy, with the user's own optimisations."""

from __future__ import annotations

from visualizable._graph.analysis.analysis import Analysis
from visualizable._tensorflow.live import copies

from .copied_step import CopiedStep, failures, with_effects
from .given import LiveOps
from .start import Start
from .step_graph import StepGraph


class Replay:
    """Runs steps of one graph from the values that each started with. It is a context."""

    def __init__(self, analysis: Analysis, start: Start) -> None:
        self._analysis, self._live = analysis, LiveOps(analysis)
        self._config = copies.config_of(start.session, analysis.contents.is_function)
        # Each choice of fetches and feeds has its own part of the graph.
        self._opened: dict[tuple[object, ...], tuple[CopiedStep, copies.Copy]] = {}

    def __enter__(self) -> Replay:
        return self

    def __exit__(self, *error: object) -> None:
        for _, copy in self._opened.values():
            copy.session.close()
        self._opened.clear()

    @failures()
    def step(self, start: Start) -> tuple[list[object], dict[str, object]]:
        """Run a step, and return its tensors' values and then all its variables by live name.

        A summary comes back empty, and a handle as None.

        Raises:
            CannotRun: The step needs something that must not or cannot run on a copy.
        """
        results, given = self._live.of_start(start)
        key = (tuple(start.fetches), frozenset(start.feeds))
        if key not in self._opened:
            graph = StepGraph(self._analysis, given)
            step = CopiedStep(graph, with_effects(self._analysis, results))
            step.require_all()
            self._opened[key] = step, step.open(step.graph_def(), self._config)
        step, copy = self._opened[key]
        loaded = step.load(copy, given.held)
        values = copy.run([*step.fetches.values()], step.feeds(copy, given.feeds))
        found = dict(zip(step.fetches, values))
        ops, after = self._analysis.program.by_name, copy.read(loaded)
        variables = {**start.variables, **{ops[name].node.live: after[name] for name in after}}
        return [found[op, port] for op, port in results if port >= 0], variables
