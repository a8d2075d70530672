"""What an eager step has left bad after its update: the next step's feed, or a mere figure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Mapping, Sequence

from visualizable._graph.execution.copy.given import LiveOps
from visualizable._graph.execution.nan import nan_search
from visualizable._graph.execution.nan.bad_value import BadValue, noted
from visualizable._graph.execution.nan.stakes import Stake
from visualizable._tensorflow.eager import passes
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_ops import EagerOp, EagerPort, EagerStep, with_earlier

from . import searched_ops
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
        self._unused: list[Ending] = []  # No pass has these as results, and no step has taken them.

    def keep(self, step: EagerStep, number: int, case_of: CaseOf) -> None:
        """Note what a step has left that is bad in a new way."""
        left = {f"{hash(at[0].site)}:{at[1]}": at for at in step.left}
        bad = self._filter.among(self, {name: step.left[at] for name, at in left.items()})
        self._made, figures = {}, _figures_of(step) if bad else {}
        for port in (left[str(one.key)] for one in bad):
            tensor: Any = step.left[port]
            case = case_of(with_earlier([port[0]]), {port: tensor})
            self._made[tensor._id] = Ending(case.graph, number, case.start({}), None)
            if port in figures:
                self._unused.append(self._made[tensor._id])

    @property
    def has_unused(self) -> bool:
        """Say whether `take_unused` has anything to search."""
        return bool(self._unused)

    def take_unused(self) -> list[BadValue]:
        """Say, once, where the tensors went bad that have spoiled no step."""
        unused, self._unused = self._unused, []
        causes = ((made.number, cause) for made in unused for cause in _causes(made))
        return [replace(at.value, step=step) for step, at in causes if at.stake < Stake.NOTHING]

    def first_cause(self, ending: Ending) -> Ending:
        """Return where a feed that is blamed went bad, if that is known, and else the ending."""
        graph, blamed = ending.graph, ending.found
        if not (self._made and blamed and isinstance(graph, EagerGraph)):
            return ending
        names = LiveOps(live_analysis(graph))
        for (op, number), feed in graph.inputs_for.items():
            made = self._made.get(op.tensor_id or getattr(op.values.get(number), "_id", 0))
            if made and names.port(feed.name)[0].name == blamed.name:
                for cause in _causes(made):
                    found = replace(cause.value, step=made.number)
                    taken = f"Step {ending.number} takes it as {blamed.name}."
                    return made._replace(found=noted(found, taken))
        return ending


def _causes(made: Ending) -> Sequence[nan_search.Cause]:
    if made.graph is None or made.start is None:
        return ()
    return nan_search.search(live_analysis(made.graph), made.start).findings[:1]


def _figures_of(step: EagerStep) -> Mapping[EagerPort, Any]:
    """Return the bad floats that a step has made of its results. A pass has its own check."""
    later = (op for op in step.ops if op.serial > step.updates[-1].serial)
    of_pass = searched_ops.fed_by_weights(searched_ops.users_among(later))
    left = {at: one for at, one in passes.of_weights(step.left).items() if at[0] not in of_pass}
    return searched_ops.bad_among(left, step.ops)
