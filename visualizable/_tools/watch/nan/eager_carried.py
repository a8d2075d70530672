"""Follows a bad feed back into the eager step before, which has computed it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Mapping, Sequence

from visualizable._graph.execution.copy.given import LiveOps
from visualizable._graph.execution.nan import nan_search
from visualizable._graph.execution.nan.bad_value import noted
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_ops import EagerOp, EagerPort, EagerStep, with_earlier

from .coverage import Coverage
from .eager_cases import EagerCase
from .judge import Ending
from .replays import live_analysis
from .spoiled import ResultFilter

CaseOf = Callable[[Sequence[EagerOp], Mapping[EagerPort, Any]], EagerCase]


class Carried:
    """Holds the graph of the bad tensors that the last step has left, as its ops are forgotten."""

    def __init__(self) -> None:
        self._filter = ResultFilter(Coverage())
        self._made: dict[int, Ending] = {}  # by the id of a tensor

    def keep(self, step: EagerStep, number: int, case_of: CaseOf) -> None:
        """Note what a step has left that is bad in a new way."""
        left = {f"{hash(at[0].site)}:{at[1]}": at for at in step.left}
        bad = self._filter.among(self, {name: step.left[at] for name, at in left.items()})
        self._made = {}
        for port in (left[str(one.key)] for one in bad):
            tensor: Any = step.left[port]
            case = case_of(with_earlier([port[0]]), {port: tensor})
            self._made[tensor._id] = Ending(case.graph, number, case.start({}), None)

    def first_cause(self, ending: Ending) -> Ending:
        """Return where a feed that is blamed went bad, if that is known, and else the ending."""
        graph, blamed = ending.graph, ending.found
        if not (self._made and blamed and isinstance(graph, EagerGraph)):
            return ending
        names = LiveOps(live_analysis(graph))
        for (op, number), feed in graph.inputs_for.items():
            made = self._made.get(op.tensor_id or getattr(op.values.get(number), "_id", 0))
            if made and made.graph and made.start and names.port(feed.name)[0].name == blamed.name:
                for cause in nan_search.search(live_analysis(made.graph), made.start).findings[:1]:
                    found = replace(cause.value, step=made.number)
                    taken = f"Step {ending.number} takes it as {blamed.name}."
                    return made._replace(found=noted(found, taken))
        return ending
