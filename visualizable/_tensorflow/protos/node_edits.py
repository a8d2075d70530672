"""This module makes and changes the NodeDefs of a private copy of a graph."""

from __future__ import annotations

import zlib
from typing import Any, Iterable, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live.graph_names import op_of

from . import nodes


def new(name: str, op_type: str, inputs: Iterable[str], **dtypes: Any) -> Any:
    """Return a NodeDef. Each keyword sets an attribute to a dtype, or to a list of them."""
    node = tf.NodeDef(name=name, op=op_type, input=inputs)
    for key, dtype in dtypes.items():
        if isinstance(dtype, list):
            node.attr[key].list.SetInParent()
            node.attr[key].list.type.extend(tf.as_dtype(kind).as_datatype_enum for kind in dtype)
        else:
            node.attr[key].type = tf.as_dtype(dtype).as_datatype_enum
    return node


def constant(name: str, value: Any, dtype: str, controls: Iterable[str] = ()) -> Any:
    """Return the NodeDef of a constant."""
    node = new(name, "Const", controls, dtype=dtype)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.as_dtype(dtype)))
    return node


def table(name: str, keys: int, values: int, shape: Sequence[Any], is_written: bool) -> Any:
    """Return a NodeDef to stand where a traced function took a lookup table from outside."""
    kind = "MutableHashTableV2" if is_written else "HashTableV2"
    node = new(name, kind, [], key_dtype=keys, value_dtype=values)
    node.attr["shared_name"].s = name.encode()
    if shape:
        node.op = "MutableHashTableOfTensorsV2"
        node.attr["value_shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return node


def data_inputs(node: Any) -> list[str]:
    """List a node's inputs, but for those that it only waits for."""
    return [reference for reference in node.input if reference[0] != "^"]


def controls(node: Any) -> list[str]:
    """List the inputs that a node only waits for."""
    return [reference for reference in node.input if reference[0] == "^"]


def silence(node: Any, waits_for_data: bool) -> None:
    """Make a node that only reports or checks do nothing, but keep its place in the order."""
    data = data_inputs(node)
    outputs = [dtype for _, dtype in nodes.output_types(node)]
    waits = controls(node) + [f"^{op_of(name)}" for name in data if waits_for_data]
    if not outputs:
        node.CopyFrom(new(node.name, "NoOp", waits))
    elif "Summary" in node.op:
        node.CopyFrom(constant(node.name, b"", "string", waits))
    else:
        node.CopyFrom(new(node.name, "Identity", [data[0], *controls(node)], T=outputs[0]))


def fix_seed(node: Any) -> None:
    """Make a random op without a seed draw the same numbers in every new session."""
    has_seeds = any(attr.name == "seed2" for attr in getattr(nodes.definition(node.op), "attr", ()))
    if has_seeds and not (nodes.attribute(node, "seed").i or nodes.attribute(node, "seed2").i):
        node.attr["seed"].i, node.attr["seed2"].i = 1, zlib.crc32(node.name.encode()) >> 1


def read_from(node: Any, value: str) -> list[Any]:
    """Make a read of a resource variable take a plain tensor. Return the nodes that it needs."""
    dtype, waits = node.attr["dtype"].type, controls(node)
    if node.op == "ReadVariableOp":
        node.CopyFrom(new(node.name, "Identity", [value, *waits], T=dtype))
        return []
    axis = constant(f"{node.name}/_axis", 0, "int32")
    inputs, indices = [value, node.input[1], axis.name, *waits], node.attr["Tindices"].type
    node.CopyFrom(
        new(node.name, "GatherV2", inputs, Tparams=dtype, Tindices=indices, Taxis="int32")
    )
    return [axis]


def is_plain_read(node: Any) -> bool:
    """Say whether `read_from` can change a node."""
    is_gather = node.op == "ResourceGather" and not nodes.attribute(node, "batch_dims").i
    return is_gather or node.op == "ReadVariableOp"
