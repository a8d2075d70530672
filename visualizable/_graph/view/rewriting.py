"""This module reads and rewrites the names and stated shapes in a GraphDef."""

from __future__ import annotations

from typing import Any, Container, Mapping, Sequence

from visualizable._naming.hindsight.tree import TreeOp
from visualizable._tensorflow.protos.nodes import SHAPES, state_shapes

from .facts import Node

_COLOCATED = b"loc:@"
# Ops of these types hold the name of another op or tensor in this attribute.
_NAME_ATTRIBUTES = {
    "Copy": "tensor_name",
    "CopyHost": "tensor_name",
    "DebugIdentity": "tensor_name",
    "DebugIdentityV2": "op_name",
    "DebugIdentityV3": "tensor_name",
    "DebugNanCount": "tensor_name",
    "DebugNumericSummary": "tensor_name",
    # A temporary variable goes by its op's name unless it is given one, so both ends must follow.
    "DestroyTemporaryVariable": "var_name",
    "TemporaryVariable": "var_name",
}


def ops_of(nodes: Sequence[Any]) -> list[TreeOp]:
    """List NodeDefs as hindsight reads them, without control inputs or a function's arguments."""
    positions = {node.name: position for position, node in enumerate(nodes)}
    ops = []
    for node in nodes:
        names = (text.partition(":")[0] for text in node.input)
        inputs = [positions[name] for name in names if name in positions]
        ops.append(TreeOp(node.name, node.op, inputs))
    return ops


def renamed(reference: str, names: Mapping[str, str]) -> str:
    """Rename the op in a reference of the form `op`, `op:1`, `op:out:0` or `^op`."""
    if reference.startswith("^"):
        return "^" + names.get(reference[1:], reference[1:])
    name, colon, port = reference.partition(":")
    return names.get(name, name) + colon + port


def rename_nodes(nodes: Sequence[Any], names: Mapping[str, str]) -> None:
    """Rename NodeDefs in place, along with their inputs and the attributes that name ops."""
    for node in nodes:
        node.name = names[node.name]
        node.input[:] = [renamed(reference, names) for reference in node.input]
        if "_class" in node.attr:
            groups = node.attr["_class"].list.s
            groups[:] = [_renamed_group(group, names) for group in groups]
        if node.op in _NAME_ATTRIBUTES and _NAME_ATTRIBUTES[node.op] in node.attr:
            held = node.attr[_NAME_ATTRIBUTES[node.op]]
            text = renamed(held.s.decode(errors="surrogateescape"), names)
            held.s = text.encode(errors="surrogateescape")


def remove_nodes(nodes: Any, names: Container[str]) -> None:
    """Take the NodeDefs with these names out of a GraphDef's nodes."""
    for position in reversed(range(len(nodes))):
        if nodes[position].name in names:
            del nodes[position]


def rename_function(function: Any, names: Mapping[str, str]) -> None:
    """Rename the ops of a FunctionDef in place, along with its references to its results."""
    rename_nodes(function.node_def, names)
    for outputs in (function.ret, function.control_ret):
        for key, reference in list(outputs.items()):
            outputs[key] = renamed(reference, names)


def with_shapes(graph_def: Any, nodes: Sequence[Node]) -> tuple[Any, list[int]]:
    """Copy a GraphDef so that each node states its shapes, and list the nodes that already did."""
    shaped = type(graph_def)()
    shaped.CopyFrom(graph_def)
    with_own_shapes = []
    for position, (proto, node) in enumerate(zip(shaped.node, nodes)):
        if SHAPES in proto.attr:
            with_own_shapes.append(position)
        else:
            state_shapes(proto, [output.shape for output in node.outputs or ()])
    return shaped, with_own_shapes


def _renamed_group(group: bytes, names: Mapping[str, str]) -> bytes:
    if not group.startswith(_COLOCATED):
        return group
    return _COLOCATED + renamed(group[len(_COLOCATED) :].decode(), names).encode()
