"""The ops that TensorFlow adds to a loop or a branch to keep its tensors for the gradient."""

from __future__ import annotations

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow.program import Op, Port, Program
from visualizable._tensorflow.protos.op_kinds import LOOP_VARIABLE

_STORES = ("TensorListPushBack", "OptionalFromValue")
_CARRIES = (*_STORES, "EmptyTensorList", "OptionalNone", "Identity", LOOP_VARIABLE)


def find_intermediates(program: Program, gradients: set[Op]) -> set[Op]:
    """Return the ops that make, fill and hand on a list or an optional that no model op reads.

    A loop's empty list is named as a gradient is, although the forward loop takes it.
    """
    if not any(op.type in _STORES for op in program.ops):
        return set()
    carriers = {op for op in program.ops if op.type in _CARRIES and _is_container((op, 0))}
    forward = carriers - gradients
    firsts = [op.inputs[0][0] for op in forward if op.type == LOOP_VARIABLE]
    forward.update(op for op in firsts if op.type == "EmptyTensorList")

    def before(at: Port) -> list[Port]:
        op, port = at
        return op.sources(port) if op in forward or op.returns is not None else []

    others = (op for op in program.ops if op not in carriers and op not in gradients)
    read = [at for op in others if op.returns is None for at in op.inputs if _is_container(at)]
    unread = forward - {op for op, _ in reach([*read, *program.results], before)}
    sizes = (at[0] for op in unread if op.type == "EmptyTensorList" for at in op.inputs)
    return unread | gradients.intersection(sizes)


def _is_container(at: Port) -> bool:
    return at[0].output(at[1]).dtype == "variant"
