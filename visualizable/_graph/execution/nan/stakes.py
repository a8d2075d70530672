"""What a chain of bad values spoils: the model, gradients that may be skipped, or only a metric."""

from __future__ import annotations

import enum
import re
from typing import Callable, Iterable

from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.variable_kinds import BATCH_STAT, PARAM
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.hooks import call_parts
from visualizable._tensorflow.protos import dtypes
from visualizable._tensorflow.protos.tensor_names import op_of

from . import bad_elements, loss_scaling
from .blame import Chain
from .probing import only_passes

_SUMS = ("Add", "AddV2", "AddN", "Sub", "Identity")  # A tape makes no gradient op for these.
_CHOOSES = re.compile("Softmax|Multinomial|ArgMax")
_NEAR = 4  # A masked choice lies within so many ops of its mask.
_STEPWISE = ("Round", "Rint", "Floor", "Ceil", "Sign", "OnesLike", "ZerosLike")


class Stake(enum.IntEnum):
    """What is spoiled, from the gravest to the least."""

    MODEL = 1  # A weight, the optimizer's state, a loss or a prediction.
    DATA = 2  # The result of a call that uses no weight, or an eager one beside the model.
    GRADIENT = 3  # Gradients that a loss scaler may skip.
    METRIC = 4  # A value that trains nothing.
    NOTHING = 5  # The call only hands on what it was given, such as a batch or a best loss of Inf.


def weights_of(analysis: Analysis) -> set[Op]:
    """Return the ops of the variables that make up the model: its parameters and statistics."""
    return {at.op for at in analysis.variables if at.op and at.kind in (PARAM, BATCH_STAT)}


def trainable_of(analysis: Analysis) -> set[Op]:
    """Return the ops of the trainable variables, but for Keras 2's metrics, which are marked so."""
    roles, marked = analysis.roles, (at for at in analysis.variables if at.variable.trainable)
    found = {at.op for at in marked if at.op and not at.variable.of_optimizer}
    return found.intersection(state.writes_by_variable(roles.updates)) if roles.trains else found


def is_loss_finite(analysis: Analysis, bad: Iterable[str]) -> bool | None:
    """Say whether the result that a function calls "loss" is not among some live tensors or ops.

    Return None if it has no such result.
    """
    keys = call_parts.result_keys(analysis.contents.live_graph)
    if "loss" not in keys.values():
        return None
    return all(keys.get(op_of(name)) != "loss" for name in bad)


def is_metric(analysis: Analysis, end: Op) -> bool:
    """Say whether the dataflow alone shows that a result or a variable is no part of the model."""
    roles, weights = analysis.roles, weights_of(analysis)
    writes = state.writes_by_variable(analysis.program.ops)

    def behind(passes: Callable[[Op], bool]) -> set[Op]:
        def earlier(at: Port) -> list[Port]:
            stores = () if at[0] in weights else writes.get(at[0], ())
            stored = [value for write, _ in stores for value in write.inputs[1:]]
            return _sources(at) + stored if passes(at[0]) else []

        return {op for op, _ in reach(((end, at) for at in range(len(end.outputs))), earlier)}

    if not weights or (state.is_variable(end) and end not in writes):
        return False
    differentiated = {op.forward for op in roles.gradients if op.forward is not None}
    if not (differentiated and state.is_variable(end)):
        return behind(_is_smooth).isdisjoint(weights)
    # The total of a metric may come smoothly from the predictions, so long as not from the loss.
    losses = differentiated - flow.feeding(at for op in differentiated for at in op.sources())
    return bool(losses) and behind(lambda op: True).isdisjoint(losses | roles.gradients)


def _sources(at: Port) -> list[Port]:
    """List what a tensor is computed from. AutoGraph's `for` reduces what a scan gives."""
    op, port = at
    if op.type != "ReduceDataset":
        return op.sources(port)
    loops = reach([op], lambda dataset: [source for source, _ in dataset.inputs[:1]])
    results = (ends for loop in loops for ends in loop.iteration_results[port : port + 1])
    return sum(results, [])


class Stakes:
    """Judges the chains of one step, given the `results` that it returns and its `bad` ends."""

    def __init__(self, step: CopiedStep, results: Iterable[Port], bad: set[Port]) -> None:
        analysis, needed, roles = step.analysis, step.needed, step.analysis.roles
        self._analysis, self._needed, self._bad = analysis, needed, bad
        self._scalars = {at for at in results if at[1] >= 0 and flow.shape_at(at) == ()}
        self._written = set(state.writes_by_variable(needed))
        self._trained = trainable_of(analysis) & self._written
        self._weights = weights_of(analysis)
        forward = (op.forward for op in roles.gradients if op.forward is not None)
        differentiated = {op for op in forward if op in needed and not only_passes(op)}
        self._loss = reach(differentiated, _sums_of) - roles.gradients

    def of(self, chain: Chain) -> Stake:
        """Return what a chain spoils. Without evidence that it is less, that is the model."""
        end, start, roles = chain.end[0], chain.links[0], self._analysis.roles
        if self._is_mask(chain):
            return Stake.NOTHING
        if end in self._weights or end in self._trained or not chain.ops.isdisjoint(self._loss):
            return Stake.MODEL
        is_meant = start.kind != "NaN" or start.event.op not in roles.variables
        if chain.is_given and is_meant and len(chain.links) == 1:
            return Stake.NOTHING
        in_gradients = not chain.ops.isdisjoint(roles.gradients)
        if in_gradients and loss_scaling.expects_overflow(self._analysis):
            return Stake.GRADIENT
        if in_gradients or not chain.ops.isdisjoint(roles.updates):
            # Beside an update that stayed finite, a result such as the gradient's norm is a metric.
            is_applied = state.is_variable(end) or self._weights.isdisjoint(self._written)
            return Stake.MODEL if is_applied else Stake.METRIC
        return Stake.METRIC if self._loss else self._without_gradients(chain)

    def _is_mask(self, chain: Chain) -> bool:
        """Tell a -Inf that spoils nothing else: a weight's from before the step, or a log's."""
        start, end = chain.links[0].event, chain.end[0]
        if any(link.kind != "-Inf" for link in chain.links) or self._bad & self._scalars:
            return False
        if chain.is_given and start.op in self._weights:
            return end is start.op or not state.is_variable(end)
        is_log = start.op.type == "Log" and bad_elements.is_mask(start.outputs[0])
        return is_log and not state.is_variable(end) and self._masks_logits(start.op)

    def _masks_logits(self, log: Op) -> bool:
        """Tell `logits + log(legal)` by its truth values or the choice that it is used for."""
        near = flow.within([log], lambda op: op.consumers, _NEAR)
        source = log.inputs[0][0]
        is_of_flags = source.type == "Cast" and source.inputs[0][0].output(0).dtype == "bool"
        return (
            (is_of_flags or any(_CHOOSES.search(op.type) for op in near))
            and all(user.type in ("Add", "AddV2", *flow.SHAPE_OPS) for user in log.consumers)
            and log not in flow.fed_by(self._weights)
        )

    def _without_gradients(self, chain: Chain) -> Stake:
        """Judge a chain of a call that shares no op with training, such as Keras's evaluation."""
        is_finite = is_loss_finite(self._analysis, (op.node.live for op, _ in self._bad))
        if is_finite is not None:
            return Stake.METRIC if is_finite else Stake.MODEL
        used = self._weights & self._needed
        if not used:
            return Stake.DATA
        smooth = reach(used, lambda op: filter(_is_smooth, op.consumers))
        # A test step that returns a finite loss keeps its metrics in variables.
        has_loss = any(op in smooth for op, _ in self._scalars)
        is_beside = has_loss and all(state.is_variable(op) for op, _ in self._bad)
        if is_beside or chain.ops.isdisjoint(smooth):
            return Stake.METRIC
        graph = self._analysis.contents.live_graph
        is_pass = isinstance(graph, EagerGraph) and graph.is_pass
        return Stake.DATA if is_pass and self._is_no_output(chain) else Stake.MODEL

    def _is_no_output(self, chain: Chain) -> bool:
        """Say whether an eager result is neither a prediction nor a loss, as nobody asked for it.

        That is a statistic of the variables, or an array that labels spoil after the last layer.
        """
        variables = self._analysis.roles.variables | self._weights
        learned = flow.fed_by(variables) & flow.feeding([chain.end])
        if not any(_takes_data(op, learned) for op in learned):
            return not state.is_variable(chain.end[0])
        if not chain.is_given or chain.end in self._scalars or state.is_variable(chain.end[0]):
            return False
        of_weights = reach(self._weights, lambda op: filter(only_passes, op.consumers))
        return not any(at in of_weights for op in chain.ops for at, _ in op.sources())


def _takes_data(op: Op, learned: set[Op]) -> bool:
    """Say whether an op looks rows up, or takes an array of numbers that no variable went into."""
    others = (at for at in op.sources() if at[0] not in learned and flow.shape_at(at) != ())
    return "Gather" in op.type or any(flow.is_float(at.output(port).dtype) for at, port in others)


def _sums_of(op: Op) -> Iterable[Op]:
    return (user for user in op.consumers if user.type in _SUMS and user.output(0).shape == ())


def _is_smooth(op: Op) -> bool:
    """Say whether a gradient could pass back through an op, as it cannot through a count."""
    has_floats = any(flow.is_float(dtype) or dtype in dtypes.HANDLES for dtype, _ in op.outputs)
    return (has_floats or flow.is_write(op)) and op.type not in _STEPWISE
