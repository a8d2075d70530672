"""New and changed NodeDefs, for a private copy of a graph that TensorFlow is about to run."""

from __future__ import annotations

import zlib
from typing import Any, Iterable, Sequence

from visualizable._tensorflow.types import NodeDef

from . import dtypes, nodes, proto_classes, tensor_shapes
from .nodes import controls, data_inputs
from .tensor_names import op_of


def new(name: str, op_type: str, inputs: Iterable[str], **types: str | int | list[Any]) -> NodeDef:
    """Return a NodeDef. Each keyword sets an attribute to a dtype, or to a list of them."""
    node: NodeDef = proto_classes.class_of("NodeDef")(name=name, op=op_type, input=inputs)
    for key, dtype in types.items():
        if isinstance(dtype, (str, int)):
            node.attr[key].type = dtypes.number_of(dtype)
        else:
            node.attr[key].list.SetInParent()
            node.attr[key].list.type.extend(map(dtypes.number_of, dtype))
    return node


def constant(name: str, value: object, dtype: str, controls: Iterable[str] = ()) -> NodeDef:
    """Return the NodeDef of a constant."""
    import tensorflow.compat.v1 as tf

    node = new(name, "Const", controls, dtype=dtype)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.as_dtype(dtype)))
    return node


def table(
    name: str, keys: int, values: int, shape: Sequence[int | None], is_written: bool
) -> NodeDef:
    """Return a NodeDef to stand where a traced function took a lookup table from outside."""
    kind = "MutableHashTableV2" if is_written else "HashTableV2"
    node = new(name, kind, [], key_dtype=keys, value_dtype=values)
    node.attr["shared_name"].s = name.encode()
    if shape:
        node.op = "MutableHashTableOfTensorsV2"
        tensor_shapes.state(node.attr["value_shape"].shape, shape)
    return node


def silence(node: NodeDef, waits_for_data: bool) -> None:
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


def fix_seed(node: NodeDef) -> None:
    """Make a random op without a seed give the same numbers in every new session."""
    has_seeds = any(attr.name == "seed2" for attr in nodes.declared_attributes(node.op))
    if has_seeds and not (nodes.attribute(node, "seed").i or nodes.attribute(node, "seed2").i):
        node.attr["seed"].i, node.attr["seed2"].i = 1, zlib.crc32(node.name.encode()) >> 1


def read_from(node: NodeDef, value: str) -> list[NodeDef]:
    """Make a read of a resource variable take a plain tensor. Return the nodes that it needs."""
    dtype, waits = node.attr["dtype"].type, controls(node)
    if node.op == "ReadVariableOp":
        node.CopyFrom(new(node.name, "Identity", [value, *waits], T=dtype))
        return []
    axis = constant(f"{node.name}/_axis", 0, "int32")
    inputs, indices = [value, node.input[1], axis.name, *waits], node.attr["Tindices"].type
    gather = new(node.name, "GatherV2", inputs, Tparams=dtype, Tindices=indices, Taxis="int32")
    node.CopyFrom(gather)
    return [axis]


def is_plain_read(node: NodeDef) -> bool:
    """Say whether `read_from` can change a node."""
    is_gather = node.op == "ResourceGather" and not nodes.attribute(node, "batch_dims").i
    return is_gather or node.op == "ReadVariableOp"
