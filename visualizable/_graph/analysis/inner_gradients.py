"""Gradients that are a step of the model, as in a PDE's residual, a gradient penalty or MAML."""

from __future__ import annotations

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port

_SUMS = ("AddN", "Identity")  # A tape leaves these outside its scope.


def find_inner(gradients: set[Op], stated: list[Port]) -> tuple[set[Op], set[Op]]:
    """Return the gradients that the forward pass goes on from, and its ops that follow from them.

    Those ops lead to something that is differentiated in turn. Where no gradient is applied, there
    is no optimizer that they could belong to, so it is enough that they lead to a `stated` result.
    """
    after = flow.fed_by(gradients)
    if not after:
        return set(), set()
    differentiated = {op.forward for op in gradients if op.forward}
    ends = [(op, port) for op in differentiated for port in range(len(op.outputs))]
    writes = set(filter(flow.is_write, after))
    ends += [] if writes else [(op, port) for op, port in stated if port >= 0]

    def earlier(at: Port) -> list[Port]:
        """`tf.recompute_grad` makes its pass wait for a gradient by way of a condition."""
        op, port = at
        return [] if op in writes or op.output(port).dtype == "bool" else op.sources(port)

    before = {op for op, _ in reach(ends, earlier)} - writes
    inner = before & gradients
    resumed = before & after & flow.fed_by(inner)
    for op in sorted(resumed, key=lambda op: op.position):
        if op.type in _SUMS and inner.issuperset(flow.producers(op)):
            inner.add(op)
    return inner, resumed - inner
