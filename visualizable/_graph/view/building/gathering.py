"""The facts of ops and boxes, made of what hindsight found in a graph or in a function."""

from __future__ import annotations

from typing import Sequence

from visualizable._graph.view.facts import Box, Node, Output
from visualizable._naming.core.scopes import last_part
from visualizable._naming.hindsight.renaming import NamedOp
from visualizable._naming.record.openers import PlannedBox
from visualizable._tensorflow.live import export
from visualizable._tensorflow.types import NodeDef, Operation

from .stacks import StackTable


def boxes_of(planned: dict[str, PlannedBox], stacks: StackTable) -> dict[str, Box]:
    """Gather the facts of each box, by its path."""
    boxes = {}
    for path, box in planned.items():
        tensors = (box.call.arguments, box.call.returned) if box.call else (None, None)
        boxes[path] = Box(box.kind, box.type, stacks.add_expression(box.expression), *tensors)
    return boxes


def modules_of(planned: dict[str, PlannedBox]) -> dict[int, str]:
    """Return the path of each module's first box, by the module's id."""
    return {box.module: path for path, box in reversed([*planned.items()]) if box.module}


def input_keys(
    protos: Sequence[NodeDef], named_ops: Sequence[NamedOp], nodes: Sequence[Node]
) -> dict[str, str]:
    """Return the tensor of each input by the name to show for it, if hindsight has named some."""
    keys: dict[str, str] = {}
    for proto, named, node in zip(protos, named_ops, nodes):
        outputs = node.outputs or ()
        if len(outputs) > 1:
            for port, name in named.inputs.items():
                tensor = f"{node.name}:{port}"
                keys[tensor if name in keys else str(name)] = tensor
        elif proto.op == "Placeholder" or named.inputs:
            if outputs and outputs[0].dtype != "resource":
                short = last_part(node.name) if named.inputs else node.live
                keys[node.name if short in keys else short] = f"{node.name}:0"
    return keys if any(named.inputs for named in named_ops) else {}


def node_of(
    named: NamedOp, live: str, original: str, stack: int | None, op: Operation | None
) -> Node:
    """Gather the facts of one op. `op` is the live op, or None where there is none."""
    outputs = None if op is None else tuple(Output(*output) for output in export.outputs(op))
    return Node(
        named.name, live, original, named.variable, stack, named.forward, outputs, named.passed_to
    )
