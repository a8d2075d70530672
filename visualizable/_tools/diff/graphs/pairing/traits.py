"""What only an op's neighbours tell of it: its layer, its use, or that it only spells names."""

from __future__ import annotations

from typing import Hashable, Iterable, Iterator

from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._tensorflow.protos import constants, settings
from visualizable._tensorflow.protos.op_kinds import HANDS_ON_OPERAND, VARIABLES

from .extents import handed_from

_CUSTOM_GRADIENT = "_gradient_op_type"  # `tf.custom_gradient` puts this on an `IdentityN`.
_FUSED_INPUTS = ("scale", "offset", "mean", "variance")
_SUMS = ("Add", "AddV2", "Sub")
_MESSAGES = ("Assert", "Print", "StringJoin", "Select", "SelectV2", "Switch")


def unnamed_gradients(analysis: Analysis) -> dict[Op, Op]:
    """Map each op that a tape made outside its scope to the op it differentiates, or to itself.

    Those are the first gradient, and the ops of a custom gradient such as swish's.
    """
    roles, program = analysis.roles, analysis.program
    positions = grouped(((op.body, op.node.stack), op.position) for op in roles.gradients)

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

    def weightless(op: Op) -> Iterator[Op]:
        return (source for source in flow.producers(op) if source not in of_weights)

    reached = {weight: reach([weight], apart_from_data) for weight in roles.variables}
    of_weights = grouped((op, weight) for weight, ops in reached.items() for op in ops)
    own = {op: weights[0] for op, weights in of_weights.items() if len(weights) == 1}
    # Keras 2 opens a scope for a regularizer, and Keras 3 has it in the weight's settings.
    owners = {}
    for end, weight in own.items():
        is_penalty = weight in stated or "Regularizer" in end.node.original
        if is_penalty and end is not weight and end.output(0).shape == ():
            before = reach([end], lambda op: own.keys() & flow.producers(op)) - roles.variables
            owners.update(dict.fromkeys(reach(before, weightless), weight))
    return owners


def uses_of_weights(analysis: Analysis) -> dict[Op, str]:
    """Map batch norm's weights, and their reads, to "scale", "offset", "mean" or "variance".

    The norm may be one fused op, or spelled out.
    """
    variables, forward = analysis.roles.variables, analysis.roles.forward
    found: dict[Op, str] = {}

    def weights_in(operands: Iterable[Op], use: str) -> dict[Op, str]:
        return dict.fromkeys(handed_from(operands, HANDS_ON_OPERAND) & variables, use)

    def users(ops: set[Op], types: tuple[str, ...]) -> set[Op]:
        through = reach(ops, lambda op: [to for to in op.consumers if to.type in HANDS_ON_OPERAND])
        return {user for op in through for user in op.consumers if user.type in types} & forward

    for op in forward:
        if op.type.startswith("FusedBatchNorm"):
            for (source, _), use in zip(op.inputs[1:], _FUSED_INPUTS):
                found.update(weights_in([source], use))
        elif op.type == "Rsqrt" and op.inputs:
            # This is x * factor + (offset - mean * factor), with factor = scale * rsqrt(variance).
            variances = weights_in(flow.producers(op.inputs[0][0]), "variance")
            products = users({op}, ("Mul",))
            products |= users(products, ("Mul",))
            for product in products if variances else ():
                # Only the product with the mean is added to something before it meets the data.
                is_factor = bool(users({product}, ("Mul",)))
                found.update(weights_in(flow.producers(product), "scale" if is_factor else "mean"))
                for total in () if is_factor else users({product}, _SUMS):
                    found.update(weights_in(flow.producers(total), "offset"))
            found.update(variances)
    return {read: use for weight, use in found.items() for read in flow.with_reads([weight])}


def spelled_names(analysis: Analysis) -> dict[Op, dict[str, Hashable]]:
    """Map the string constants that hold names to settings without those, which no rename changes.

    Such are a Saver's keys, a summary's tag, and an assertion's message.
    """
    keys = {weight.variable.key.encode() for weight in analysis.weights}
    for op in analysis.program.ops:
        if op.type.startswith("Save") and len(op.inputs) > 1:
            keys.update(constants.texts_of(op.inputs[1][0].proto))
        elif op.type in VARIABLES:
            keys.add(op.node.live.encode())
    found: dict[Op, dict[str, Hashable]] = {}
    for op in analysis.program.ops:
        if op.type == "Const" and op.output(0).dtype == "string":
            texts, users = constants.texts_of(op.proto), op.consumers
            are_keys = op not in analysis.roles.forward and texts and keys.issuperset(texts)
            if are_keys or (users and all(_takes_names(user, op) for user in users)):
                found[op] = {"value": "names"}
            elif not users or any(user.type in _MESSAGES for user in users):
                found[op] = {"value": tuple(map(settings.without_tensor_names, texts))}
    return found


def _takes_names(user: Op, constant: Op) -> bool:
    if user.type == "RestoreV2":  # Its slices are sorted by their keys.
        return user.inputs[-1][0] is constant
    return user.type.startswith("Save") or "Summary" in user.type or user.returns is not None
