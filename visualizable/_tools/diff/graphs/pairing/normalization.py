"""Batch norm's four weights, told apart by their use, whether it is fused or spelled out."""

from __future__ import annotations

from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._tensorflow.protos.op_kinds import HANDS_ON_OPERAND

from .extents import handed_from

_FUSED_INPUTS = ("scale", "offset", "mean", "variance")
_SUMS = ("Add", "AddV2", "Sub")


def uses_of_weights(analysis: Analysis) -> dict[Op, str]:
    """Map each such weight, and its reads, to "scale", "offset", "mean" or "variance"."""
    variables, forward, found = analysis.roles.variables, analysis.roles.forward, {}

    def weights_in(op: Op) -> set[Op]:
        return handed_from(flow.producers(op), HANDS_ON_OPERAND) & variables

    def users(ops: set[Op], types: tuple[str, ...]) -> set[Op]:
        through = reach(
            ops, lambda op: (one for one in op.consumers if one.type in HANDS_ON_OPERAND)
        )
        return {user for op in through for user in op.consumers if user.type in types} & forward

    for op in forward:
        if op.type.startswith("FusedBatchNorm"):
            for (source, _), use in zip(op.inputs[1:], _FUSED_INPUTS):
                found.update(
                    dict.fromkeys(handed_from([source], HANDS_ON_OPERAND) & variables, use)
                )
        elif op.type == "Rsqrt" and op.inputs:
            # This is x * factor + (offset - mean * factor), with factor = scale * rsqrt(variance).
            variances = weights_in(op.inputs[0][0])
            products = users({op}, ("Mul",))
            products |= users(products, ("Mul",))
            for product in products if variances else ():
                # Only the product with the mean is added to something before it meets the data.
                is_factor = bool(users({product}, ("Mul",)))
                found.update(dict.fromkeys(weights_in(product), "scale" if is_factor else "mean"))
                for total in () if is_factor else users({product}, _SUMS):
                    found.update(dict.fromkeys(weights_in(total), "offset"))
            found.update(dict.fromkeys(variances, "variance"))
    return {read: use for weight, use in found.items() for read in flow.with_reads([weight])}
