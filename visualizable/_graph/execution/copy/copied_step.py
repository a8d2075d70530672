"""One run of some results on a private copy, from the values that it was given."""

from __future__ import annotations

import contextlib
from typing import Iterable, Iterator, Mapping, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Port
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.live.user_state import Table
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import ConfigProto, GraphDef

from . import run_plan
from .start import CannotRun
from .step_graph import StepGraph


def with_effects(analysis: Analysis, results: Sequence[Port]) -> list[Port]:
    """Add to the results of a function's graph the ops that every call of it runs."""
    live = {op.name for op in getattr(analysis.contents.live_graph, "control_outputs", ())}
    return [*results, *((op, -1) for op in analysis.program.top if op.node.live in live)]


@contextlib.contextmanager
def failures() -> Iterator[None]:
    """Turn the failure of an op on a copy into `CannotRun`."""
    try:
        yield
    except runtime_errors.OpError as error:
        raise CannotRun(f"the step failed on a copy: {runtime_errors.cause_of(error)}") from None
    except VisualizableError as error:
        raise CannotRun(str(error)) from None


class CopiedStep:
    """Holds the graph and the plan for some results, and opens copies that can run them."""

    def __init__(self, graph: StepGraph, results: Iterable[Port]) -> None:
        self.graph, self.analysis, self.given = graph, graph.analysis, graph.given
        #: The copy's name of each result, but for the ops that a feed replaces.
        self.fetches = {at: name for at in results for name in [graph.fetch(at)] if name}
        self.needed = graph.needed(self.fetches.values())
        self.plan = run_plan.plan_for(graph.analysis, self.needed, self.given, graph.holder)

    def blocked(self) -> dict[str, str]:
        """Map the name of each node that cannot run to the reason."""
        found: dict[str, str] = {}
        followers = self.graph.followers() if self.plan.stopped else {}
        for op, why in self.plan.stopped.items():
            after = reach([op.name], lambda name: () if name in found else followers[name])
            found.update(dict.fromkeys(after - found.keys(), why))
        return found

    def require_all(self) -> None:
        """Raise `CannotRun` unless every result can be computed."""
        reasons = list(self.plan.stopped.values())
        # What is wrong with an op says more than that its handle cannot be copied.
        reasons.sort(key=lambda why: why.endswith(run_plan.NOT_COPIED))
        if reasons:
            raise CannotRun("; ".join(reasons[:3]))

    def fix_initial_values(self) -> None:
        """Run the variables' initializers once, so that every later run starts alike."""
        ops, plan = self.analysis.program.by_name, self.plan
        writes = [name for name in plan.setup if flow.is_write(ops[name])]
        if writes:
            plan.setup = [name for name in plan.setup if name not in writes]
            copy = self.open(self.graph.graph_def(writes), copies.unoptimised(self.given.session))
            with copy.session:
                self.load(copy, plan.variables)
                plan.variables.update(copy.initialise(writes))

    def graph_def(self, fetches: Iterable[str] | None = None) -> GraphDef:
        """Return a GraphDef with all that the results or some `fetches` need, tables included."""
        fetches = self.fetches.values() if fetches is None else fetches
        return self.graph.graph_def([*fetches, *self.plan.setup])

    def open(self, graph_def: GraphDef, config: ConfigProto) -> copies.Copy:
        """Return a copy whose tables are filled. Its caller closes its session."""
        copy = copies.Copy(graph_def, config)
        with contextlib.ExitStack() as stack:
            stack.callback(copy.session.close)
            held = self.plan.variables.items()
            tables = {name: value for name, value in held if isinstance(value, Table)}
            copy.load({name: value for name, value in tables.items() if name in copy.names})
            copy.initialise([name for name in self.plan.setup if name in copy.names])
            stack.pop_all()
        return copy

    def load(self, copy: copies.Copy, held: Mapping[str, object]) -> list[str]:
        """Set those of some variables that a copy has, and list their names."""
        names = [name for name in held if name in copy.names and not isinstance(held[name], Table)]
        copy.load({name: held[name] for name in names})
        return names

    def feeds(self, copy: copies.Copy, values: Mapping[str, object]) -> dict[str, object]:
        """Return those of some values that a copy takes, by its names for the tensors."""
        renamed = {self.graph.tensor(name): value for name, value in values.items()}
        return {name: renamed[name] for name in renamed if op_of(name) in copy.names}
