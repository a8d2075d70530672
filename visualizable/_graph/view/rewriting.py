"""A GraphDef's nodes as a view needs them: listed for hindsight, pruned, and with their shapes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Container, MutableSequence, Sequence

from visualizable._tensorflow.protos import proto_classes
from visualizable._tensorflow.protos.nodes import SHAPES, data_inputs, state_shapes
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import GraphDef, NodeDef

from .facts import Node

if TYPE_CHECKING:
    from visualizable._naming.hindsight.tree import TreeOp


def ops_of(nodes: Sequence[NodeDef]) -> list[TreeOp]:
    """List NodeDefs as hindsight reads them, without control inputs or a function's arguments."""
    from visualizable._naming.hindsight.tree import TreeOp

    positions = {node.name: position for position, node in enumerate(nodes)}
    ops = []
    for node in nodes:
        names = list(map(op_of, data_inputs(node)))
        inputs = [positions[name] for name in names if name in positions]
        ops.append(TreeOp(node.name, node.op, inputs, len(inputs) < len(names)))
    return ops


def remove_nodes(nodes: MutableSequence[NodeDef], names: Container[str]) -> None:
    """Take the NodeDefs with these names out of a GraphDef's nodes."""
    for position in reversed(range(len(nodes))):
        if nodes[position].name in names:
            del nodes[position]


def with_shapes(graph_def: GraphDef, nodes: Sequence[Node]) -> tuple[GraphDef, list[int]]:
    """Copy a GraphDef so that each node states its shapes, and list the nodes that already did."""
    shaped = proto_classes.copied(graph_def)
    with_own_shapes = []
    for position, (proto, node) in enumerate(zip(shaped.node, nodes)):
        if SHAPES in proto.attr:
            with_own_shapes.append(position)
        else:
            state_shapes(proto, [output.shape for output in node.outputs or ()])
    return shaped, with_own_shapes
