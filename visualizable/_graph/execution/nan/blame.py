"""The unbroken chains of bad values that reach a result or a variable, and where they start."""

from __future__ import annotations

from typing import Hashable, Iterable, Iterator, List, NamedTuple, Tuple

import numpy as np

from visualizable._base.walks import walk
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._tensorflow.protos import op_kinds

from . import bad_elements
from .culprits import SingleOps, culprits, is_elementwise
from .provenance import Element, Provenance

_MOST_LOWS = 16  # A -Inf may be a mask's, so more than one of them is followed from each end.
_Link = Tuple[int, Op, int, Hashable]
_Rank = Tuple[bool, List[Tuple[int, int]]]


class End(NamedTuple):
    """An end is a result, or a variable after the step, with the flags of its bad elements."""

    tensor: Port
    array: np.ndarray
    flags: np.ndarray


class Chain(NamedTuple):
    """The bad elements that lead to an end, from the one that began them."""

    links: list[Element]
    end: Port
    leak: Element | None = None  # This link lets out a bad value that the program meant to hide.

    @property
    def is_given(self) -> bool:
        """Say whether the chain began before the step, as in a feed or a variable."""
        event = self.links[0].event
        return event.time < 0 and not float_inputs(event.op)

    @property
    def ops(self) -> set[Op]:
        """Return the ops that the chain passes through."""
        return {link.event.op for link in self.links}


class Chains:
    """Follows bad elements back from the ends of a step to where they began."""

    def __init__(self, step: CopiedStep, provenance: Provenance, single_ops: SingleOps) -> None:
        self._step, self._provenance, self._single_ops = step, provenance, single_ops
        self._analysis = analysis = step.analysis
        trainable = (held.node for held in analysis.facts.variables if held.trainable)
        self._trainable = {analysis.program.top[at] for at in trainable if at is not None}
        regions, backwards = analysis.control.regions, reversed(analysis.program.ops)
        self._loop_starts = {key: op.position for op in backwards for key, _ in regions.get(op, ())}

    def follow(self, ends: Iterable[End]) -> list[Chain]:
        """List the chains that no mask explains. Those of training, and early ones, come first."""
        last: list[tuple[Port, Element]] = []
        for tensor, array, flags in ends:
            nans, highs, lows = (flags & kind for kind in bad_elements.by_kind(array))
            followed = bad_elements.spread(nans, 1) + bad_elements.spread(highs, 1)
            for index in followed + bad_elements.spread(lows, _MOST_LOWS):
                made = self._provenance.maker(tensor, array, index, np.inf)
                last += [(tensor, made)] if made else []
        causes = self._first_causes([element for _, element in last])
        chains = []
        for end, element in last:
            if _link(element) in causes:
                links, cause = [element], causes[_link(element)]
                while cause is not None:
                    links.append(cause)
                    cause = causes[_link(cause)]
                chains.append(Chain(links[::-1], end))
        differentiated = {op.forward for op in self._analysis.roles.gradients}

        def rank(chain: Chain) -> tuple[bool, _Rank]:
            start = chain.links[0]
            is_trained = chain.end[0] in self._trainable or start.event.op in differentiated
            return not is_trained, self._order(start)

        return list(self._with_leaks(sorted(chains, key=rank)))

    def _with_leaks(self, chains: list[Chain]) -> Iterator[Chain]:
        """Yield the chains, with the leak of each that begins in a feed which the program masks.

        Such a NaN was given on purpose, as an unknown label is, and gets past what hides it.
        """
        starts = {chain.links[0].event.op for chain in chains if chain.is_given}
        feeds = starts - self._analysis.roles.variables
        masked = {op: flow.fed_by(self._conditions(op)) for op in feeds}
        for chain in chains:
            after = masked.get(chain.links[0].event.op, ())
            leaks = (link for link in chain.links if link.event.op in after)
            yield chain._replace(leak=next(leaks, None))

    def _conditions(self, given: Op) -> set[Op]:
        """Return the forward ops that tell the program which elements of `given` to leave out."""

        def is_bad(tensor: Port) -> bool:
            return self._provenance.last_bad(tensor, np.inf) is not None

        derived, found = flow.fed_by({given}), set()
        for op in filter(self._analysis.roles.is_model, derived):
            if op.type in op_kinds.FINITE_TESTS and is_bad(op.inputs[0]):
                found.add(op)
            elif op.type.startswith("Select") and op.inputs[0][0] not in derived:
                # A step that fetches no loss may run only the gradient of a `where`.
                is_reached = op not in self._step.needed or any(map(is_bad, op.inputs[1:]))
                if is_reached and not is_bad((op, 0)) and flow.shape_at(op.inputs[0]) != ():
                    found.add(op.inputs[0][0])
        return found

    def _first_causes(self, last: list[Element]) -> dict[_Link, Element | None]:
        """Map each link to the cause that began earliest, or to None. Leave out those of masks."""
        causes_of: dict[_Link, list[Element]] = {}

        def causes_noted(element: Element) -> list[Element]:
            return causes_of.setdefault(_link(element), self._causes(element))

        first: dict[_Link, Element | None] = {}
        began: dict[_Link, _Rank] = {}
        for element in sorted(walk(last, causes_noted, key=_link), key=lambda at: at.event.time):
            link = _link(element)
            causes = causes_of[link]
            real = [cause for cause in causes if _link(cause) in first]
            if real:
                first[link] = cause = min(real, key=lambda cause: began[_link(cause)])
                began[link] = began[_link(cause)]
            elif not self._is_mask(element, causes):
                first[link], began[link] = None, self._order(element)
        return first

    def _causes(self, element: Element) -> list[Element]:
        event = element.event
        makers = (
            self._provenance.maker(event.op.inputs[at], event.inputs[at], index, event.time)
            for at, index in culprits(element, self._single_ops).items()
        )
        causes = list(filter(None, makers))
        test = event.op.inputs[0][0] if event.op.type.startswith("Select") else None
        if test is None or test.type not in op_kinds.FINITE_TESTS:
            return causes
        # Code such as `clip_by_global_norm` answers a bad value with a constant NaN.
        is_constant = [cause.event.op.type for cause in causes] == ["Const"]
        tested = self._provenance.last_bad(test.inputs[0], event.time) if is_constant else None
        return [tested] if tested else causes

    def _is_mask(self, element: Element, causes: list[Element]) -> bool:
        """Say whether an element is an infinity that was meant, given that its causes are."""
        event, port, _ = element
        is_write = state.changed_inputs(event.op)
        if is_write and self._trainable.intersection(state.variables_behind(event.op.inputs[port])):
            return False
        if causes:
            return element.kind in ("-Inf", *(cause.kind for cause in causes))
        if event.op.type == "Const":
            return element.kind != "NaN"
        is_given = event.time < 0 and event.op not in self._trainable
        return is_given and bad_elements.is_mask(event.outputs[port])

    def _order(self, element: Element) -> _Rank:
        """Rank what was given first, and then the ops as they were written, by iteration."""
        event = element.event
        loops = [(self._loop_starts[loop.key], number) for loop, number in event.iterations]
        return event.time >= 0, [*loops, (event.op.position, 0)]


def float_inputs(op: Op) -> list[Port]:
    """List the inputs of floating point of an op whose outputs are kept from the real step."""
    inputs = op.inputs if op_kinds.is_unrepeatable(op.type) else []
    return [(source, port) for source, port in inputs if flow.is_float(source.output(port).dtype)]


def _link(element: Element) -> _Link:
    """Return what stands for an element in a chain. Those of one kind mostly share one link."""
    event, port, index = element
    is_own = element.kind == "-Inf" and is_elementwise(event)
    return event.time, event.op, port, index if is_own else element.kind
