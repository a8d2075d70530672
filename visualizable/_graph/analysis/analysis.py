"""`Analysis` answers every question about a view, once, so that no two features can disagree."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from visualizable._graph.analysis.costs import backward, one_example
from visualizable._graph.analysis.costs.flops import Counted
from visualizable._graph.analysis.dataflow import flow, shapes
from visualizable._graph.analysis.dataflow.control import Control
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.structure import placement
from visualizable._graph.analysis.structure.layers import Layer, find_layers
from visualizable._graph.analysis.structure.method_names import shown_types
from visualizable._graph.analysis.structure.repeats import Run, find_repeats
from visualizable._graph.analysis.structure.scope_tree import ScopeTree
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Frame
from visualizable._graph.view.view import View, contents_of

from . import outputs
from .roles import Roles, label_ops
from .updates import Updated, find_updated
from .weights import find_weights

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.7 lacks the one in `functools`."""

        def __init__(self, compute: Any) -> None:
            self._compute = compute

        def __get__(self, analysis: Any, owner: Any = None) -> Any:
            return vars(analysis).setdefault(self._compute.__name__, self._compute(analysis))


_analyses: weakref.WeakKeyDictionary[View, Analysis] = weakref.WeakKeyDictionary()


def analysis_of(view: View) -> Analysis:
    """Return the one analysis of a view. It lives as long as the view does."""
    if view not in _analyses:
        _analyses[view] = Analysis(contents_of(view))
    return _analyses[view]


class Analysis:
    """What is known about one view. The costlier answers are worked out when first asked for."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        #: The linked ops, with each function's body laid out where it is called.
        self.program = Program(contents.graph_def, contents.facts)
        #: The view's facts, with the stacks that its functions' ops have at each call.
        self.facts = self.program.facts
        shapes.infer(self.program, contents.graph_def)
        #: The variables, and what a function or a frozen graph has in their place.
        self.weights = find_weights(self.program, is_file=contents.is_saved_without_source)
        #: Which ops are the model, its gradients, updates or upkeep, and which are its results.
        self.roles = Roles(self.program, (weight.op for weight in self.weights))
        #: The ops whose values go into the results, and into the writes of a training step.
        self.needed = flow.feeding(self.roles.results + outputs.effects(self.program, self.roles))
        #: Each of a saved model's other signatures has FLOPs of its own, outside the total.
        self.other_signatures = outputs.other_signatures(self.program, self.needed)

    @cached_property
    def control(self) -> Control:
        """Tell which branches and loops lie around each op."""
        return Control(self.program)

    @cached_property
    def variables(self) -> list[placement.PlacedVariable]:
        """List each variable once, with its kind and its place in the tree."""
        return placement.place_variables(self)

    @cached_property
    def updated(self) -> dict[Op, Updated]:
        """Tell which weight each op of an optimizer works on, if it is only one."""
        return find_updated(self)

    @cached_property
    def labels(self) -> dict[Op, str]:
        """Give each op's role in one word."""
        return label_ops(self)

    @cached_property
    def flops(self) -> Counted:
        """Count what the results cost. These are the FLOPs of the table and of the page."""
        wanted = self.needed.union(*self.other_signatures.values())
        counted = self._count([op for op in self.program.ops if op in wanted])
        return counted._replace(doubts=outputs.doubts(self))

    @cached_property
    def spare_flops(self) -> Counted:
        """Count what the results do not need, such as the gradients beside a model."""
        counted = self.needed.union(self.roles.upkeep, *self.other_signatures.values())
        return self._count([op for op in self.program.ops if op not in counted])

    def _count(self, ops: list[Op]) -> Counted:
        graph_def, results = self.contents.graph_def, self.roles.results
        return one_example.count(self.program, graph_def, self.control, ops, results)

    @cached_property
    def backward_flops(self) -> Counted:
        """Count what differentiating the results would cost, by forward op."""
        return backward.count(self)

    @cached_property
    def tree(self) -> ScopeTree:
        """Arrange the ops and variables in scopes, with their totals."""
        return ScopeTree(self)

    @cached_property
    def repeats(self) -> list[Run]:
        """List the runs of the tree's parts that repeat. Outer runs come first."""
        return find_repeats(self, self.tree.inside_out, self.tree.flops)[::-1]

    @cached_property
    def layers(self) -> Layer:
        """Pick the scopes that are steps of the model, and return the outermost."""
        return find_layers(self)

    @cached_property
    def shown_types(self) -> dict[str, str]:
        """Name the function, method or class of each box, by its path."""
        return shown_types(self)

    def source_of(self, op: Op) -> int | None:
        """Return the row of `facts.stacks` that an op leads back to.

        A gradient op leads to its forward op, and an op in an unrecorded function to the call.
        """
        # In a gradient's function, an op has its forward op's stack. Older logs lack that.
        if op.node.forward is not None or op.node.stack is None or not self.facts.traced_at:
            op = op.leading_back()
        if op.node.stack is None and op.body is not None:
            return self.source_of(op.body.caller)
        return op.node.stack

    def stack_of(self, op: Op) -> tuple[Frame, ...]:
        """Return the statements that an op leads back to, outermost first."""
        return self.facts.stack(self.source_of(op))
