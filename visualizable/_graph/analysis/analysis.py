"""`Analysis`: every answer about a view, worked out once, so that no two features disagree."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Iterable

from visualizable._graph.analysis.costs import one_example
from visualizable._graph.analysis.costs.flops import Counted
from visualizable._graph.analysis.dataflow import inlining, shapes
from visualizable._graph.analysis.dataflow.control import Control
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.structure import placement, titles
from visualizable._graph.analysis.structure.layers import Layer, find_layers
from visualizable._graph.analysis.structure.part_kinds import find_kinds
from visualizable._graph.analysis.structure.repeats import Repetition, find_repeats
from visualizable._graph.analysis.structure.scope_tree import Part, ScopeTree
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Frame
from visualizable._graph.view.view import View, contents_of
from visualizable._tensorflow import installation
from visualizable._tensorflow.types import GraphDef

from . import outputs
from .op_labels import label_ops
from .roles import Roles
from .updates import Updated, find_updated
from .variable_kinds import PARAM
from .weights import find_weights

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.7 lacks the one in `functools`."""

        def __init__(self, compute):
            self._compute = compute

        def __get__(self, analysis, owner=None):
            return vars(analysis).setdefault(self._compute.__name__, self._compute(analysis))


_analyses: weakref.WeakKeyDictionary[View, Analysis] = weakref.WeakKeyDictionary()


def analysis_of(view: View) -> Analysis:
    """Return the one analysis of a view. It lives as long as the view does."""
    if view not in _analyses:
        _analyses[view] = Analysis(contents_of(view))
    elif installation.is_imported():
        _analyses[view].use_tensorflow()
    return _analyses[view]


class Analysis:
    """What is known about one view. The costlier answers are worked out when first asked for."""

    def __init__(self, contents: Contents) -> None:
        if installation.is_imported():
            contents.use_tensorflow()
        self.contents = contents
        #: The linked ops, with each function's body laid out where it is called.
        self.program = Program(contents.graph_def, contents.facts)
        #: The view's facts, with the stacks that its functions' ops have at each call.
        self.facts = self.program.facts
        shapes.infer(self.program, contents.shape_answers)
        #: The variables, and what a function or a frozen graph has in their place.
        self.weights = find_weights(self.program, is_file=contents.is_saved_without_source)
        #: What each op is for, and which are the results.
        self.roles = Roles(self.program, (weight.op for weight in self.weights))
        self.needed, self.other_signatures = self.roles.needed, self.roles.other_signatures
        self.source_of = self.program.source_of

    def use_tensorflow(self, needed_for: str = "") -> None:
        """Import TensorFlow, and make the graph and its ops' NodeDefs ones that it takes."""
        self.contents.use_tensorflow(needed_for)
        self.program.adopt(self.contents.graph_def)

    @cached_property
    def control(self) -> Control:
        """Tell which branches and loops lie around each op."""
        return Control(self.program)

    @cached_property
    def variables(self) -> list[placement.PlacedVariable]:
        """List each variable once, with its kind and its place in the tree."""
        return placement.place_variables(self.program, self.roles, self.weights)

    @cached_property
    def updated(self) -> dict[Op, Updated]:
        """Tell which weight each op of an optimizer works on, if it is only one."""
        return find_updated(self.roles, self.variables)

    @cached_property
    def labels(self) -> dict[Op, str]:
        """Give each op's role in one word."""
        return label_ops(self.program, self.roles, self.variables)

    @cached_property
    def flops(self) -> Counted:
        """Count what the results cost. These are the FLOPs of the table and of the page."""
        wanted = self.needed.union(*self.other_signatures.values())
        counted = self._count([op for op in self.program.ops if op in wanted])
        if self.roles.has_stated_results:
            return counted
        return counted._replace(doubts=outputs.doubts(self.program, self.roles, self.needed))

    @cached_property
    def spare_flops(self) -> Counted:
        """Count what the results do not need, such as the gradients beside a model."""
        counted = self.needed.union(self.roles.housekeeping, *self.other_signatures.values())
        return self._count([op for op in self.program.ops if op not in counted])

    def _count(self, ops: list[Op]) -> Counted:
        results, answers = self.roles.results, self.contents.shape_answers
        return one_example.count(self.program, self.control, ops, results, answers)

    @cached_property
    def backward_flops(self) -> Counted:
        """Count what differentiating the results would cost, by forward op."""
        self.use_tensorflow("backward FLOPs")
        from visualizable._graph.analysis.costs import backward

        weights = [placed.op for placed in self.variables if placed.op and placed.kind == PARAM]
        return backward.count(self.contents, self.program, self.roles, weights, self.flops.doubts)

    @cached_property
    def tree(self) -> ScopeTree:
        """Arrange the ops and variables in scopes, with their totals."""
        return ScopeTree(self.program, self.roles, self.variables, self.labels, self.flops)

    @cached_property
    def repeats(self) -> list[Repetition]:
        """List the runs of the tree's parts that repeat. Outer runs come first."""
        return find_repeats(self.tree, self.labels, self.facts.emptied)

    @cached_property
    def layers(self) -> Layer:
        """Pick the scopes that are steps of the model, and return the outermost."""
        return find_layers(self.tree, self.roles)

    @cached_property
    def kinds(self) -> dict[Part, str]:
        """Tell which scopes are a layer, a loss, a metric or an optimizer."""
        return find_kinds(self.tree, self.roles, self.layers, self.facts)

    @cached_property
    def shown_types(self) -> dict[str, str]:
        """Name the function, method or class of each box, by its path."""
        return titles.shown_types(self.program, self.tree, self.layers)

    @property
    def title(self) -> str:
        """Return the name of the model, or else of its code, its script or its file."""
        return titles.title(self.contents, self.tree, self.roles)

    def runnable_graph(self, only: Iterable[Op] | None = None) -> GraphDef:
        """Copy the graph, or `only` some ops with all that they need, for TensorFlow to run."""
        self.use_tensorflow("running a graph")
        return inlining.runnable_copy(self.program, only)

    def stack_of(self, op: Op) -> tuple[Frame, ...]:
        """Return the statements that an op leads back to, outermost first."""
        return self.facts.stack(self.source_of(op))
