"""The op that a `GradientTape` is differentiating."""

from __future__ import annotations

import contextlib
from types import CodeType, FrameType

from visualizable._tensorflow import private
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.types import Graph, Operation

DIFFERENTIATE: CodeType = private.gradient_function.__code__


def forward_op(frame: FrameType, graph: Graph) -> Operation | None:
    """Return the op that a frame of `DIFFERENTIATE` works on, or None unless exactly one fits."""
    local = frame.f_locals
    kind, scope = local["op_name"], local.get("forward_pass_name_scope") or ""
    makers: list[Operation | None] = list(map(live_values.op_of, local["outputs"] or ()))
    for op in makers:
        if op is not None and op.type == kind and op.graph is graph:
            return op
    kept = [pair for pair in enumerate(local["inputs"] or ()) if live_values.op_of(pair[1])]
    candidates = kept[0][1].consumers() if kept else _named_after(graph, scope, kind)
    fitting: dict[str, Operation] = {
        op.name: op
        for op in candidates
        if op.type == kind
        and op.graph is graph
        and all(at < len(op.inputs) and op.inputs[at] is tensor for at, tensor in kept)
    }
    return fitting.popitem()[1] if len(fitting) == 1 else None


def _named_after(graph: Graph, scope: str, kind: str) -> list[Operation]:
    """Return the ops that have the name of a scope, or that of their type in that scope."""
    inside = f"{scope}/{kind}" if scope else kind
    found = []
    for name in (scope, inside, inside + "_1"):
        with contextlib.suppress(KeyError, ValueError):
            found.append(graph.get_operation_by_name(name))
    return found
