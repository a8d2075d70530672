"""This module describes the variables of a graph as plain data, and reads no value."""

from __future__ import annotations

import re
from typing import Any, Iterator, NamedTuple

import tensorflow.compat.v1 as tf
from tensorflow.core.framework import variable_pb2

from . import values

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
_READS = ("Identity", "ReadVariableOp")
_REPLICA = re.compile(r"/replica_\d+$")


class Described(NamedTuple):
    key: str
    dtype: str
    shape: tuple[int | None, ...] | None
    trainable: bool


def declared(node: Any) -> tuple[str, tuple[int | None, ...] | None] | None:
    """Return the type and shape of a variable's node, or None for another node."""
    if node.op not in VARIABLE_OPS or "dtype" not in node.attr or "shape" not in node.attr:
        return None
    return dtype_name(node.attr["dtype"].type), sizes(node.attr["shape"].shape)


def dtype_name(number: int) -> str:
    """Return the name of a dtype's number, or "?" if it is unset or newer than this TensorFlow."""
    try:
        return str(tf.as_dtype(number).base_dtype.name)
    except (KeyError, TypeError):
        return "?"


def is_replica(key: str) -> bool:
    """Tell whether a key is that of another device's copy of a mirrored variable."""
    return _REPLICA.search(key) is not None


def sizes(shape: Any) -> tuple[int | None, ...] | None:
    """Return the sizes in a TensorShapeProto, with None for a size or rank that is unknown."""
    stated = (dimension.size if dimension.size >= 0 else None for dimension in shape.dim)
    return None if shape.unknown_rank else tuple(stated)


def trainable_ops(graph: Any) -> set[str]:
    variables = graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)
    return {op.name for op in map(values.op_of, variables) if op is not None}


def saved_trainable_ops(meta_graph: Any) -> set[str] | None:
    """Return the ops of a MetaGraphDef's trainable variables, or None if it does not say."""
    collections = meta_graph.collection_def
    if tf.GraphKeys.GLOBAL_VARIABLES in collections:
        stored = collections[tf.GraphKeys.TRAINABLE_VARIABLES].bytes_list.value
        definitions = map(variable_pb2.VariableDef.FromString, stored)
        return {definition.variable_name.partition(":")[0] for definition in definitions}
    objects = meta_graph.object_graph_def.nodes
    saved = [node.variable for node in objects if node.HasField("variable")]
    if not saved:
        return None
    # Several variables may share a name. The graph then numbers them, in the reverse order.
    by_key: dict[str, list[Any]] = {}
    for variable in saved:
        by_key.setdefault(variable.name, []).append(variable)
    found = set()
    for node in reversed(meta_graph.graph_def.node):
        key = node.attr["shared_name"].s.decode() if node.op == "VarHandleOp" else ""
        twins = by_key.get(key) or by_key.get(re.sub(r"_\d+$", "", key)) or []
        shape = sizes(node.attr["shape"].shape) if twins else None
        twin = next((other for other in twins if sizes(other.shape) == shape), None)
        if twin is not None:
            twins.remove(twin)
            found |= {node.name} if twin.trainable else set()
    return found


def captured(graph: Any, also: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield each variable that a function's graph captures, with the op that stands for it."""
    if not graph.building_function:
        return
    known = [*getattr(graph, "variables", ()), *also]
    known += getattr(getattr(graph, "outer_graph", None), "_collections", {}).get("variables", [])
    by_identity = {identity(variable): variable for variable in reversed(known)}
    for outside, inside in getattr(graph, "captures", ()):
        op = values.op_of(outside)
        while op is not None and op.type in _READS:
            op = op.inputs[0].op
        variable = by_identity.get(id(outside if op is None else op))
        if variable is not None:
            yield variable, inside.op


def identity(variable: Any) -> int:
    """Return a number that a variable shares with what Keras or a strategy wraps around it."""
    variable = plain(variable)
    op = values.op_of(variable)
    return id(getattr(variable, "_handle", variable) if op is None else op)


def plain(variable: Any) -> Any:
    if not values.is_variable(variable):
        variable = getattr(variable, "_value", variable)
    return getattr(variable, "_primary", variable)


def describe(variable: Any) -> Described:
    shape = tf.TensorShape(variable.shape)
    return Described(
        str(getattr(variable, "path", variable.name)).partition(":")[0],
        tf.as_dtype(plain(variable).dtype).base_dtype.name,
        None if shape.ndims is None else tuple(shape.as_list()),
        bool(variable.trainable),
    )
