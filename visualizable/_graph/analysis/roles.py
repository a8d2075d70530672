"""What each op of a program is for, and which of them its results need."""

from __future__ import annotations

from typing import Iterable

from visualizable._base.walks import reach
from visualizable._graph.analysis.costs.formulas import is_product
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port, Program

from . import outputs
from .followers import find_followers
from .left_overs import find_left_overs
from .phases import Phases

DETAIL, READ = HIDDEN = ("detail", "read")  # These are left out of a first picture.


class Roles(Phases):
    """A program's phases, with its results and all that goes into them."""

    def __init__(self, program: Program, weights: Iterable[Op | None]) -> None:
        stated = program.results or outputs.returned(program)
        super().__init__(program, weights, stated)
        #: Keras made these only to build a model that it then nested.
        self.left_overs = set() if stated else find_left_overs(program, self)
        self.housekeeping |= self.left_overs
        ends = outputs.last_ops(program, self)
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
        #: These writes keep something that a run computes, as a metric's do.
        self.tallies = self._tallies(program)
        #: Only those need these, such as a loss that is reported. They are no housekeeping.
        self.tallied = reach(self.tallies, self._before_tally) - self.tallies
        self.housekeeping -= self.tallied
        #: These updates take no gradient. Only a picture tells them from housekeeping.
        self.followers = list(find_followers(self, self.forward, self.needed))
        self.following = {op for follower in self.followers for op in follower.ops}
        if not stated:
            self._go_on_to_tallies()

    def shown_results(self) -> list[Port]:
        """List the results that a reader is told of. Guessed ones include some loose ends."""
        if self.has_stated_results:
            return self.results
        loose = outputs.loose_ends({op for op, _ in self.results}, self.forward, self)
        if self.resumed:  # A tensor of which the model takes only the gradient is no result.
            taken = {op.forward for op in self.gradients} - flow.fed_by(self.inner_gradients)
            loose.update(at[0] for at in self.results if at[0] in taken and flow.shape_at(at) != ())
        return [at for at in self.results if at[0] not in loose]

    def _tallies(self, program: Program) -> set[Op]:
        """Find the writes of the data or the model's work that are needed, or are of one number."""
        writes = [op for op in self.housekeeping if flow.is_write(op) and len(op.inputs) > 1]
        kept = [op for op in writes if op in self.needed or flow.shape_at(op.inputs[-1]) == ()]
        # A generator's data is noise, so it is known by its products.
        products = (op for op in self.forward if is_product(op.type))
        computed = self.dependent | reach(products, self._after_product)
        restores = (op for op in program.ops if op.type.startswith("Restore"))
        computed -= reach(restores, lambda op: op.consumers)
        values = {op: op.inputs[-1][0] for op in kept}
        is_set = {op for op in kept if op not in self.needed and flow.is_input(values[op])}
        return {op for op in kept if values[op] in computed} - is_set

    def _go_on_to_tallies(self) -> None:
        """A layer's tensor that goes on into a loss is no result, but the loss that is kept is."""
        passed = [at for at in self.results if not self.tallied.isdisjoint(at[0].consumers)]
        passed = [at for at in passed if flow.shape_at(at) != ()]
        if passed:
            self.results = [at for at in self.results if at not in passed]
            covered = flow.feeding(self.results)
            after = reach((op for op, _ in passed), lambda op: self.tallied & set(op.consumers))
            writes = sorted(self.tallies, key=lambda op: op.position)
            kept = dict.fromkeys(op.inputs[-1] for op in writes)
            self.results += [at for at in kept if at[0] in after and at[0] not in covered]
            self.needed |= flow.feeding(self.results)

    def _after_product(self, op: Op) -> list[Op]:
        return [] if op.type in flow.SHAPE_OPS else op.consumers

    def _before_tally(self, op: Op) -> set[Op]:
        earlier = self.housekeeping.intersection(flow.producers(op))
        return {source for source in earlier if not flow.is_write(source)}

    def _before_update(self, op: Op) -> set[Op]:
        return set(flow.producers(op)) - self.forward - self.gradients
