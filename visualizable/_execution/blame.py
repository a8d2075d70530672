"""The op to blame starts the unbroken chain of bad values that reaches a result or a variable."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Tuple

import numpy as np

from .._analysis.analysis import Analysis
from .._analysis.control import Key
from .._analysis.program import Op, Port
from .._tensorflow.probes import SingleOps
from . import bad_elements
from .culprits import culprits, is_elementwise
from .provenance import Element, Provenance

_MOST_LOWS = 16  # A -Inf may be a mask's, so more than one of them is followed from each end.
_Link = Tuple[int, Op, int, Any]


class End(NamedTuple):
    """An end is a result, or a variable after the step, with the flags of its bad elements."""

    tensor: Port
    array: Any
    flags: Any


class Chains:
    """This follows bad elements back from the ends of a step to where they began."""

    def __init__(self, analysis: Analysis, provenance: Provenance, single_ops: SingleOps) -> None:
        self._analysis, self._provenance, self._single_ops = analysis, provenance, single_ops
        self._trainable = set(_trainable_ops(analysis))
        self._loop_starts: dict[Key, int] = {}
        for op, regions in analysis.control.regions.items():
            for key, _ in regions:
                self._loop_starts[key] = min(op.position, self._loop_starts.get(key, op.position))

    def blame(self, ends: Iterable[End]) -> Element | None:
        """Return the element that began the chain which matters most, or None if all are masks."""
        last: list[tuple[Op, Element]] = []
        for tensor, array, flags in ends:
            nans, highs, lows = (flags & kind for kind in bad_elements.by_kind(array))
            followed = bad_elements.spread(nans, 1) + bad_elements.spread(highs, 1)
            for index in followed + bad_elements.spread(lows, _MOST_LOWS):
                made = self._provenance.maker(tensor, array, index, np.inf)
                last += [(tensor[0], made)] if made else []
        starts = self._starts([element for _, element in last])
        differentiated = {op.forward for op in self._analysis.roles.gradients}
        found = []
        for end, element in last:
            start = starts[_link(element)]
            if start is not None:
                is_trained = end in self._trainable or start.event.op in differentiated
                found.append((not is_trained, self._order(start), start))
        return min(found, key=lambda ranked: ranked[:2])[2] if found else None

    def _starts(self, last: list[Element]) -> dict[_Link, Element | None]:
        """Map each link of the chains to the element that began it, or to None for a mask's."""
        links: dict[_Link, tuple[Element, list[Element]]] = {}
        waiting = last[::-1]
        while waiting:
            element = waiting.pop()
            if _link(element) not in links:
                links[_link(element)] = element, self._causes(element)
                waiting += links[_link(element)][1]
        starts: dict[_Link, Element | None] = {}
        for link in sorted(links, key=lambda link: link[0]):
            element, causes = links[link]
            earlier = list(filter(None, (starts[_link(cause)] for cause in causes)))
            if earlier:
                starts[link] = min(earlier, key=self._order)
            else:
                starts[link] = None if self._is_mask(element, causes) else element
        return starts

    def _causes(self, element: Element) -> list[Element]:
        event = element.event
        makers = (
            self._provenance.maker(event.op.inputs[at], event.inputs[at], index, event.time)
            for at, index in culprits(element, self._single_ops).items()
        )
        causes = list(filter(None, makers))
        test = event.op.inputs[0][0] if event.op.type.startswith("Select") else None
        if test is None or test.type not in ("IsFinite", "IsNan", "IsInf"):
            return causes
        # Code such as `clip_by_global_norm` answers a bad value with a constant NaN.
        is_constant = [cause.event.op.type for cause in causes] == ["Const"]
        tested = self._provenance.last_bad(test.inputs[0], event.time) if is_constant else None
        return [tested] if tested else causes

    def _is_mask(self, element: Element, causes: list[Element]) -> bool:
        """Say whether an element is an infinity that was meant, given that its causes are."""
        event, port, _ = element
        if causes:
            return element.kind in ("-Inf", *(cause.kind for cause in causes))
        if event.op.type == "Const":
            return element.kind != "NaN"
        if event.time >= 0 or event.op in self._trainable:
            return False
        array = bad_elements.as_numbers(event.outputs[port])
        return bool((array == 0).any() and ((array == 0) | (array == -np.inf)).all())

    def _order(self, element: Element) -> tuple[Any, ...]:
        """Rank what was given first, and then the ops as they were written, turn by turn."""
        event = element.event
        loops = [(self._loop_starts[loop.key], turn) for loop, turn in event.turns]
        return (event.time >= 0, *loops, (event.op.position, 0))


def _trainable_ops(analysis: Analysis) -> list[Op]:
    """List the ops of the variables that are trained."""
    variables, top = analysis.facts.variables, analysis.program.top
    return [top[held.node] for held in variables if held.trainable and held.node is not None]


def _link(element: Element) -> _Link:
    """Return what stands for an element in a chain. Those of one kind mostly share one link."""
    event, port, index = element
    is_own = element.kind == "-Inf" and is_elementwise(event)
    return event.time, event.op, port, index if is_own else element.kind
