"""Writes each call out in the graph, so that its ops can be fetched or differentiated."""

from __future__ import annotations

from typing import Any

from .._tensorflow import nodes
from .program import CALLS, Op, Port, Program


def is_inlined(op: Op) -> bool:
    """Whether an op lies in the graph itself, once calls are written out."""
    return op.body is None or (op.body.caller.type in CALLS and is_inlined(op.body.caller))


def inline_calls(graph_def: Any, program: Program) -> None:
    by_name = {node.name: node for node in graph_def.node}
    library = {function.signature.name: function for function in graph_def.library.function}
    bodies: dict[Op, dict[str, Op]] = {}
    for op in filter(is_inlined, program.ops):
        node = by_name.get(op.name)
        if op.body is not None:
            bodies.setdefault(op.body.caller, {})[op.proto.name] = op
            node = graph_def.node.add(name=op.name, op=op.type, attr=op.proto.attr)
            node.input.extend([*map(_reference, op.inputs), *_waits(op)])
            node.attr.pop("_class", None)
        if op.type in CALLS and op.returns is not None:
            assert node is not None
            effects = library[op.proto.attr["f"].func.name].control_ret.values()
            types = list(nodes.attribute(op.proto, "Tout").list.type)
            node.ClearField("attr")
            node.op = "IdentityN" if types else "NoOp"
            if types:
                node.attr["T"].list.type.extend(types)
            node.input[:] = [_reference(port) for sources in op.returns for port in sources]
            node.input.extend([*_waits(op), *(f"^{bodies[op][name].name}" for name in effects)])


def state_shapes(graph_def: Any, program: Program) -> None:
    """Importing infers less than building did, unless each node says what was known."""
    for node in graph_def.node:
        outputs = program.by_name[node.name].outputs
        if nodes.SHAPES not in node.attr and all(one.dtype != "resource" for one in outputs):
            nodes.state_shapes(node, [one.shape for one in outputs])


def _reference(at: Port) -> str:
    return f"{at[0].name}:{at[1]}"


def _waits(op: Op) -> list[str]:
    """An op in a body also waits for all that its call waited for."""
    return [f"^{one.name}" for one in op.controls] + (_waits(op.body.caller) if op.body else [])
