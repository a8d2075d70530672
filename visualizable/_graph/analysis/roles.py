"""What each op of a program is for, and which of them its results need."""

from __future__ import annotations

from typing import Iterable

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program

from . import outputs
from .phases import Phases

DETAIL, READ = HIDDEN = ("detail", "read")  # These are left out of a first picture.


class Roles(Phases):
    """A program's phases, with its results and all that goes into them."""

    def __init__(self, program: Program, weights: Iterable[Op | None]) -> None:
        super().__init__(program, weights)
        ends, stated = outputs.last_ops(program, self), program.results or outputs.returned(program)
        #: The results are what the view was asked for, or else the model's last tensors.
        self.results = stated or outputs.choose(ends, self)
        self.has_stated_results = bool(stated)
        #: This is the whole forward computation, also where the results need only a part of it.
        self.forward = set(filter(self.is_model, outputs.forward_ops(ends, stated, self)))
        #: These are the updates and whatever only they need, such as a decaying rate.
        self.stepping = reach(self.updates, self._before_update)
        #: These go into the results, and into the writes of a training step.
        self.needed = flow.feeding(self.results + outputs.effects(program, self, self.results))
        #: Each of a saved model's other signatures has FLOPs of its own, outside the total.
        self.other_signatures = outputs.other_signatures(program, self.needed)

    def _before_update(self, op: Op) -> set[Op]:
        return set(flow.producers(op)) - self.forward - self.gradients
