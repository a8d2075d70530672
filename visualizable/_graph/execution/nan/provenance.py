"""The run of an op that computed a bad element, past all that only handed it on."""

from __future__ import annotations

from typing import Iterable, NamedTuple

import numpy as np

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.dataflow.running_order import handed_on
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import constants, dtypes, op_kinds

from . import bad_elements
from .bad_elements import Index
from .probing import STORES, Event, only_passes

_MERGES = op_kinds.MERGES | {op_kinds.LOOP_VARIABLE}
_CONTAINERS = ("TensorArrayV3", "TensorArrayV2", "StackV2", "Stack")
_FILLS = ("TensorArrayWrite", "TensorArrayScatter", "TensorArraySplit", "StackPush")


class Element(NamedTuple):
    """One bad element of one output of an event."""

    event: Event
    port: int
    at: Index

    @property
    def kind(self) -> str:
        """Return "NaN", "Inf" or "-Inf"."""
        return bad_elements.kind_of(self.event.outputs[self.port][self.at])


class Provenance:
    """The graph says which ops a value may come from, and the values say from which run of them."""

    def __init__(self, step: CopiedStep, events: dict[Op, list[Event]]) -> None:
        self._step, self._events = step, events
        self._writes = state.writes_by_variable(step.needed)
        self._makers: dict[Port, tuple[list[tuple[Event, int]], bool]] = {}

    def maker(self, tensor: Port, array: np.ndarray, index: Index, time: float) -> Element | None:
        """Return where an element came from, given the array that a tensor held at some time."""
        if tensor not in self._makers:
            self._makers[tensor] = self._candidates(tensor)
        candidates, is_stored = self._makers[tensor]
        earlier = [(event, port) for event, port in candidates if event.time < time]
        # Of equal values, a tensor holds the latest. A container may hold any, so the first counts.
        earlier = earlier if is_stored else earlier[::-1]
        for axes in range(array.ndim, -1, -1):
            for event, port in earlier:
                found = bad_elements.matching(array, index, event.outputs[port], axes)
                if found is not None:
                    return Element(event, port, found)
        # An array of gradients adds up what is written to it, so none need be equal.
        return _worst(*earlier[0]) if earlier else None

    def last_bad(self, tensor: Port, time: float) -> Element | None:
        """Return a bad element that a tensor held last before some time, if it held any."""
        earlier = [made for made in self._candidates(tensor)[0] if made[0].time < time]
        return _worst(*earlier[-1]) if earlier else None

    def _candidates(self, tensor: Port) -> tuple[list[tuple[Event, int]], bool]:
        """List the bad outputs that a tensor may hold, and say whether a container lies between."""
        passed = reach([tensor], self._handed_from)
        found = []
        for op, port in passed:
            is_given = self._step.graph.is_fed((op, port)) or not op.inputs
            if is_given:
                found.append((Event(op, -1, [], {port: self._given(op, port)}), port))
            # The events of a write are listed by its inputs, and reached through the variable.
            is_variable = is_given or state.changed_inputs(op)
            makers = self._writes.get(op, []) if is_variable else [(op, port)]
            found += [(event, at) for maker, at in makers for event in self._events.get(maker, ())]
        found = [(event, at) for event, at in found if bad_elements.has_bad(event.outputs.get(at))]
        found.sort(key=lambda candidate: (candidate[0].time, candidate[0].op.position))
        kinds = {op.type for op, _ in passed} - {"ResourceGather", "ResourceGatherNd"}
        return found, any(map(STORES.fullmatch, kinds))

    def _given(self, op: Op, port: int) -> object:
        """Return the array of a feed, a constant or a variable before the step, or else None."""
        plan, dtype = self._step.plan, op.output(port).dtype
        if f"{op.name}:{port}" in plan.feeds:
            return copies.as_array(plan.feeds[f"{op.name}:{port}"], dtype)
        if op.type == "Const":
            return constants.value_of(op.proto)
        value = plan.variables.get(op.name)
        return np.asarray(value) if hasattr(value, "dtype") else None

    def _handed_from(self, tensor: Port) -> Iterable[Port]:
        """List the tensors whose values this one may hold, or nothing if its op computes it."""
        op, port = tensor
        if self._step.graph.is_fed(tensor):
            return []
        if op.type in _CONTAINERS:
            return _put_into(op)
        is_container = op.output(port).dtype == "variant" or STORES.fullmatch(op.type)
        handed = handed_on(op)
        if op.type in _MERGES or (is_container and handed is None):
            return [at for at in op.inputs if _may_hold_floats(at)]
        if handed is not None:
            return sum(handed[port : port + 1], [])
        return op.inputs[:1] if only_passes(op) or state.changed_inputs(op) else []


def _worst(event: Event, port: int) -> Element:
    return Element(event, port, bad_elements.worst(event.outputs[port]))


def _may_hold_floats(tensor: Port) -> bool:
    dtype = tensor[0].output(tensor[1]).dtype
    return flow.is_float(dtype) or dtype in dtypes.HANDLES


def _put_into(container: Op) -> list[Port]:
    """List the tensors that are written to a stack or an array, or to its array of gradients."""

    def holding(op: Op) -> Iterable[Op]:
        return (user for user in op.consumers if user.output(0).dtype == "resource")

    users = {user for op in reach([container], holding) for user in op.consumers}
    fills = (user for user in users if user.type.startswith(_FILLS))
    return [tensor for fill in fills for tensor in fill.inputs[1:] if _may_hold_floats(tensor)]
