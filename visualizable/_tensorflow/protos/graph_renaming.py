"""The renamer of ops in a GraphDef or FunctionDef, along with all that refers to them."""

from __future__ import annotations

from typing import Mapping, Sequence

from visualizable._tensorflow.types import FunctionDef, GraphDef, NodeDef

from . import proto_classes
from .tensor_names import renamed

_COLOCATED = "loc:@"
_FRAME = "frame_name"  # Each Enter of a v1 loop holds the name of the loop, `scope/while_context`.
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


def renamed_graph(
    graph_def: GraphDef, names: Mapping[str, str], loops: Mapping[str, str] | None = None
) -> GraphDef:
    """Return a copy of a GraphDef with `rename_nodes` applied. Its functions stay as they are."""
    copy = proto_classes.copied(graph_def)
    rename_nodes(copy.node, names, loops)
    return copy


def rename_function(function: FunctionDef, names: Mapping[str, str]) -> None:
    """Rename the ops of a FunctionDef in place, along with its references to its results."""
    rename_nodes(function.node_def, names)
    for outputs in (function.ret, function.control_ret):
        for key, reference in list(outputs.items()):
            outputs[key] = renamed(reference, names)


def rename_nodes(
    nodes: Sequence[NodeDef], names: Mapping[str, str], loops: Mapping[str, str] | None = None
) -> None:
    """Rename NodeDefs in place, along with their inputs and the attributes that name ops.

    Args:
        nodes: The nodes of one graph or function.
        names: The new name of each op. One that is not listed keeps its name.
        loops: The new name of each v1 loop. A loop is no op, and so by default keeps its name.
    """
    for node in nodes:
        node.name = names.get(node.name, node.name)
        node.input[:] = [renamed(reference, names) for reference in node.input]
        if "_class" in node.attr:
            groups = node.attr["_class"].list.s
            groups[:] = [_renamed_text(group, names, _COLOCATED) for group in groups]
        for key, new_names in ((_NAME_ATTRIBUTES.get(node.op), names), (_FRAME, loops or {})):
            if key and key in node.attr:
                node.attr[key].s = _renamed_text(node.attr[key].s, new_names)


def loops_in(nodes: Sequence[NodeDef]) -> set[str]:
    """Return the names of the v1 loops among some nodes."""
    return {_text(node.attr[_FRAME].s) for node in nodes if _FRAME in node.attr}


def _renamed_text(stored: bytes, names: Mapping[str, str], start: str = "") -> bytes:
    text = _text(stored)
    if not text.startswith(start):
        return stored
    return (start + renamed(text[len(start) :], names)).encode(errors="surrogateescape")


def _text(stored: bytes) -> str:
    return stored.decode(errors="surrogateescape")
