"""The parts of a loss scaler in a graph: its scale, and its tests of whether to skip an update."""

from __future__ import annotations

from typing import Iterable

from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._tensorflow.protos import op_kinds


def tested_tensors(analysis: Analysis) -> list[Port]:
    """List the tensors on whose being finite a branch depends."""

    def earlier(at: Port) -> Iterable[Port]:
        op, port = at
        dtype, shape = op.output(port)
        is_verdict = not flow.is_float(dtype) or shape == ()
        is_source = op.type in op_kinds.FINITE_TESTS or op.type in flow.SHAPE_OPS
        return op.sources(port) if is_verdict and not is_source else ()

    ops = analysis.program.ops
    predicates = [at for op in ops for at in (op.inputs[1:] if op.type == "Switch" else op.guards)]
    tests = {op for op, _ in reach(predicates, earlier) if op.type in op_kinds.FINITE_TESTS}
    return [test.inputs[0] for test in sorted(tests, key=lambda op: op.position)]


def scales(analysis: Analysis) -> list[Op]:
    """List the untrained scalar variables that multiply the first gradient."""

    def earlier(op: Op) -> Iterable[Op]:
        return (source for source, port in op.sources() if source.output(port).shape in ((), None))

    products = (op for op in analysis.roles.gradients if op.type == "Mul")
    factors = reach((op for op in products if op.output(0).shape == ()), earlier)
    floats = (at for at in analysis.variables if flow.is_float(at.variable.dtype))
    scalars = (at for at in floats if at.variable.shape == () and not at.variable.trainable)
    return [at.op for at in scalars if at.op is not None and at.op in factors]


def expects_overflow(analysis: Analysis) -> bool:
    """Say whether a graph's gradients may be meant to overflow, for a loss scaler to skip."""
    is_half = any(op.output(0).dtype == "float16" for op in analysis.roles.gradients)
    return is_half or bool(scales(analysis) or tested_tensors(analysis))
