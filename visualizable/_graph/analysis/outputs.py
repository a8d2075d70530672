"""The outputs of a whole graph, which it does not state, as its dataflow shows them."""

from __future__ import annotations

import re

from visualizable._base.walks import reach
from visualizable._graph.analysis.costs.formulas import FORMULAS, is_free, is_product
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port, Program
from visualizable._naming.core.scopes import last_part, nearest_path
from visualizable._tensorflow.protos.nodes import ASKED_NAME
from visualizable._tensorflow.protos.op_kinds import HANDS_ON_VARIABLE, LOOPS

from .phases import Phases

REPORTS = re.compile(r".*Summary.*|Print.*")
NO_OUTPUT = "no known way to an output, and are not counted"
_RESULT_NAME = re.compile(r"Identity(_\d+)?")
_NOT_NUMBERS = ("string", "resource", "variant")


def returned(program: Program) -> list[Port]:
    """List what the graph of a traced function returns, if it is one."""
    marked = [port for op in program.top if op.type == "_Retval" for port in op.inputs]
    # Tracing marks a function's arguments, and hands each result through a last `Identity`.
    if marked or not any(ASKED_NAME in op.proto.attr for op in program.top):
        return marked
    handed_out = (op for op in program.top if op.type == "Identity" and not op.consumers)
    named = (op for op in handed_out if _RESULT_NAME.fullmatch(op.node.live))
    return [(op, 0) for op in named if not _is_left_over(op)]


def _is_left_over(identity: Op) -> bool:
    """Keras 2 sums gradients in a `tf.custom_gradient`, which leaves an `Identity` of each behind.

    A result is handed out after all else, so no `IdentityN` goes on with its tensor.
    """
    others = (user for source, _ in identity.inputs for user in source.consumers)
    return any(user.type == "IdentityN" and user.position > identity.position for user in others)


def other_signatures(program: Program, needed: set[Op]) -> dict[Op, set[Op]]:
    """Map the call of each signature that the results leave aside to the ops that it needs."""
    found = {}
    for names in program.facts.signatures.values():
        ports = [program.port(name) for name in names if program.has(name)]
        calls = {op for op, _ in ports if op.returns is not None} - needed
        if len(calls) == 1:
            (call,) = calls
            found[call] = {op for op in flow.feeding(ports) if op.top() is call}
    return found


def last_ops(program: Program, phases: Phases) -> list[Op]:
    """List the ops of the model whose numbers no other op of the model goes on with."""
    reads = flow.with_reads(phases.variables)
    computing = {op for op in program.ops if phases.is_model(op) and not _is_aside(op)}
    # A class's name or an encoded picture is no number, so the op before it is the last.
    waiting = [op for op in computing if _gives_no_numbers(op)]
    while waiting:
        op = waiting.pop()
        if op in computing and _gives_no_numbers(op) and computing.isdisjoint(op.consumers):
            computing.remove(op)
            waiting += flow.producers(op)
    ends = [op for op in program.top if op in computing and op.inputs and op not in reads]
    return [op for op in ends if computing.isdisjoint(op.consumers)]


def _is_aside(op: Op) -> bool:
    return op.type in flow.SHAPE_OPS or REPORTS.fullmatch(op.type) is not None


def _gives_no_numbers(op: Op) -> bool:
    """An op of an unknown type has no known outputs either, but it may well give numbers."""
    has_numbers = any(output.dtype not in _NOT_NUMBERS for output in op.outputs)
    return not has_numbers if op.outputs else is_free(op)


def _working(ops: list[Op], phases: Phases) -> list[Op]:
    """Keep the ops that work on data or are trained, unlike a learning rate or a metric's value.

    A generator's data is noise, so it is known by its products. If no op is left, all are kept.
    """
    idle = [op for op in ops if op not in phases.dependent]
    upstream = flow.feeding((op, 0) for op in idle) - phases.housekeeping
    differentiated = upstream.intersection(op.forward for op in phases.gradients)
    starts = [op for op in upstream if is_product(op.type) or op in differentiated]
    numbers = {op for op in upstream if op.type not in flow.SHAPE_OPS}
    trained = reach(starts, lambda op: numbers.intersection(op.consumers))
    return [op for op in ops if op in phases.dependent or op in trained] or ops


def forward_ops(ends: list[Op], stated: list[Port], phases: Phases) -> set[Op]:
    """Return all that the model's last ops and the stated results are computed from."""
    # A function may return only gradients, and then no last op leads to its forward pass.
    inner = {op.forward for op in phases.gradients if op.forward and op.forward.body}
    working = [
        *_working([*ends, *(op for op, _ in stated)], phases),
        *filter(phases.is_model, inner),
    ]
    return flow.feeding((op, port) for op in working for port in range(len(op.outputs) or 1))


def choose(ends: list[Op], phases: Phases) -> list[Port]:
    """Return the outputs among a model's last ops. A statistic for a summary is none."""
    ends = _working(ends, phases)
    differentiated = {op.forward for op in phases.gradients}
    reported = {
        op
        for op in ends
        if op not in differentiated and phases.gradients.isdisjoint(op.consumers)
        if any(REPORTS.fullmatch(user.type) for user in op.consumers)
    }
    # A loss may feed nothing but a summary, and be the only way to a part of the model.
    covered = flow.feeding((op, 0) for op in ends if op not in reported)
    beyond = reach(phases.variables - covered, lambda op: op.consumers)
    kept = [op for op in ends if op not in reported or op in beyond] or ends
    return [(op, port) for op in kept for port in range(len(op.outputs) if op.returns else 1)]


def loose_ends(ends: set[Op], forward: set[Op], phases: Phases) -> set[Op]:
    """Pick the last ops that only mark a branch, or that a recurrent layer makes on the side.

    Such a layer makes its states and its whole sequence, even if the model takes only one output.
    """
    conditions = (op.node.original.rpartition("/")[0] for op in forward if op.type == "LoopCond")
    loops = [*conditions, *(op.node.original for op in forward if op.type in LOOPS and not op.body)]
    layers = {loop.rpartition("/")[0] for loop in loops} - {""}

    def layer_of(op: Op) -> str:
        return nearest_path(op.top().node.original, layers)

    passed = {
        layer_of(source)
        for op in (forward if layers else ())
        for source in phases.dependent.intersection(flow.producers(op))
        if layer_of(source) != layer_of(op)
    } - {""}
    unnamed = (op for op in ends if last_part(op.name) != op.node.variable)
    return {op for op in unnamed if layer_of(op) in passed or _marks_branch(op)}


def _marks_branch(op: Op) -> bool:
    """A `cond` of TensorFlow 1 switches its condition on itself, for its branches to wait for."""
    switch = op.inputs[0][0] if op.type == "Identity" and op.inputs else op
    return switch.type == "Switch" and len(set(switch.inputs)) == 1


def effects(program: Program, phases: Phases, results: list[Port]) -> list[Port]:
    """List the writes that come with a training step, or else those that the results read back."""
    writes = [op for op in program.ops if flow.is_write(op)]
    # A function runs all its writes. Its graph is known by the variables that it captures.
    if not any(flow.needs_feeding(op) for op in phases.variables):
        run = reach((op for op, _ in program.results), flow.needs)
        writes = [op for op in writes if op.top() in run]
    is_step = not phases.updates.isdisjoint(writes)
    return [(op, -1) for op in (writes if is_step else _read_back(program, results))]


def _read_back(program: Program, results: list[Port]) -> set[Op]:
    """A metric adds to its variables and then reads them, so all its data goes through writes."""

    def awaited(op: Op) -> list[Op]:
        writes = filter(flow.is_write, op.controls)
        return [write for write in writes if write.inputs[:1] == op.inputs[:1]]

    waiting = (op for op in program.ops if op.type in HANDS_ON_VARIABLE and op.controls)
    reads = set(filter(awaited, waiting))
    if reads:  # Most graphs have none, and are spared a second walk from their results.
        reads &= flow.feeding(results)
    return reach(reads, awaited) - reads


def doubts(program: Program, phases: Phases, needed: set[Op]) -> frozenset[str]:
    """Say why results that were not stated may not be all that the graph computes."""
    if not all(map(is_free, needed)):
        return frozenset()
    loose = not all(map(is_free, phases.dependent - phases.gradients - phases.updates))
    # Nothing was found to count. That is a true 0 only if there is nothing to find.
    laid_out = {op.proto.name for op in program.ops if op.body}
    functions = program.graph_def.library.function
    unseen = (node.op for body in functions for node in body.node_def if node.name not in laid_out)
    is_hiding = loose or any(kind in FORMULAS for kind in unseen)
    return frozenset([NO_OUTPUT] if is_hiding else [])
