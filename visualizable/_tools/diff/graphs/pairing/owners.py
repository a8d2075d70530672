"""The layer that an op belongs to, where Keras or a tape makes it at another statement."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterator

from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op

_CUSTOM_GRADIENT = "_gradient_op_type"  # `tf.custom_gradient` puts this on an `IdentityN`.


def unnamed_gradients(analysis: Analysis) -> dict[Op, Op]:
    """Map each op that a tape made outside its scope to the op it differentiates, or to itself.

    Those are the first gradient, and the ops of a custom gradient such as swish's.
    """
    roles, program = analysis.roles, analysis.program
    positions = defaultdict(list)
    for op in roles.gradients:
        positions[op.body, op.node.stack].append(op.position)

    def may_be_one(op: Op) -> bool:
        is_there = op.node.stack is not None and (op.body, op.node.stack) in positions
        return is_there and op not in roles.variables

    def earlier(op: Op) -> Iterator[Op]:
        return filter(may_be_one, set(flow.producers(op)) - roles.forward)

    found = reach(roles.gradients, earlier)
    customs = [op for op in roles.forward if _CUSTOM_GRADIENT in op.proto.attr]
    for (_, row), at in positions.items() if customs else ():  # Some of their results go unused.
        between = program.ops[min(at) : max(at)]
        found.update(op for op in between if may_be_one(op) and op.node.stack == row)
    found -= roles.gradients
    owners = {op: op for op in found}

    def neighbours(op: Op) -> set[Op]:
        return found.intersection((*flow.producers(op), *op.consumers))

    for custom in sorted(customs, key=lambda op: op.position):
        readers = (user for source, _ in custom.inputs for user in source.consumers)
        owners.update(dict.fromkeys(reach(found.intersection(readers), neighbours), custom))
    return owners


def penalties(analysis: Analysis) -> dict[Op, Op]:
    """Map the ops of each Keras regularizer to its weight."""
    roles, top = analysis.roles, analysis.program.top
    stated = {
        top[own.node]
        for own in analysis.facts.settings or ()
        if own.node is not None and own.values.get("regularizer", "None") != "None"
    }

    def apart_from_data(op: Op) -> Iterator[Op]:
        users = (user for user in op.consumers if user not in roles.dependent)
        return (user for user in users if roles.is_model(user) and user.returns is None)

    def constants(op: Op) -> Iterator[Op]:
        return (source for source in flow.producers(op) if source not in of_weights)

    of_weights: dict[Op, list[Op]] = defaultdict(list)
    for weight in roles.variables:
        for op in reach([weight], apart_from_data):
            of_weights[op].append(weight)
    own = {op: weights[0] for op, weights in of_weights.items() if len(weights) == 1}
    # Keras 2 opens a scope for a regularizer, and Keras 3 has it in the weight's settings.
    ends = [
        op
        for op, weight in own.items()
        if op is not weight and op.output(0).shape == ()
        if weight in stated or "Regularizer" in op.node.original
    ]
    owners = {}
    for end in ends:
        before = reach([end], lambda op: own.keys() & flow.producers(op)) - roles.variables
        owners.update(dict.fromkeys(reach(before, constants), own[end]))
    return owners
