"""Which op a `GradientTape` is differentiating."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import Any

from . import private, values

DIFFERENTIATE: CodeType = private.gradient_function.__code__


def forward_op(frame: FrameType, graph: Any) -> Any:
    """For a frame of `DIFFERENTIATE`. None unless exactly one op fits what the tape kept."""
    local = frame.f_locals
    kind, scope = local["op_name"], local.get("forward_pass_name_scope") or ""
    for op in map(values.op_of, local["outputs"] or ()):
        if op is not None and op.type == kind and op.graph is graph:
            return op
    kept = [(i, one) for i, one in enumerate(local["inputs"] or ()) if values.op_of(one)]
    candidates = kept[0][1].consumers() if kept else _named_after(graph, scope, kind)
    fitting = {
        op.name: op
        for op in candidates
        if op.type == kind
        and op.graph is graph
        and all(position < len(op.inputs) and op.inputs[position] is one for position, one in kept)
    }
    return fitting.popitem()[1] if len(fitting) == 1 else None


def _named_after(graph: Any, scope: str, kind: str) -> list[Any]:
    """An op has the name of the scope that was open, or its type's in that scope."""
    inside = f"{scope}/{kind}" if scope else kind
    found = []
    for name in (scope, inside, inside + "_1"):
        try:
            found.append(graph.get_operation_by_name(name))
        except (KeyError, ValueError):
            continue
    return found
