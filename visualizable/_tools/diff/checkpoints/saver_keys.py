"""The keys that a graph's savers ask a checkpoint for."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterable, NamedTuple

import tensorflow.compat.v1 as tf
from tensorflow.core.framework.variable_pb2 import VariableDef

from visualizable._tensorflow.formats.checkpoint_index import TensorType
from visualizable._tensorflow.protos.restores import RestoreOp, restore_ops
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph, GraphDef, MetaGraphDef, Variable


class Asked(NamedTuple):
    """One key that a restore reads."""

    key: str
    op: str | None  # This names the op of its variable. A table or an iterator has none.
    type: TensorType | None  # This is None if it is that of the variable.


def keys_of_savers(graph_def: GraphDef) -> dict[str, list[Asked]]:
    """List the keys of each `Saver`, under the name of the op that takes the checkpoint's path."""
    # A saver also writes to its path, which tells it from the initializer of a warm start.
    others = (node for node in graph_def.node if node.op != "RestoreV2")
    paths = {name for node in others for name in node.input[:1]}
    return {path: asked for path, asked in keys_by_path(graph_def).items() if path in paths}


def keys_by_path(graph_def: GraphDef) -> dict[str, list[Asked]]:
    """List the keys of all restore ops, under the name of the op that gives them their path."""
    savers: dict[str, list[Asked]] = defaultdict(list)
    for restore in restore_ops(graph_def.node):
        savers[restore.path_op] += keys_of_op(restore)
    return dict(savers)


def keys_of_op(restore: RestoreOp) -> list[Asked]:
    """List the keys that one restore op reads."""
    return [
        Asked(place.key, variables[-1] if variables else None, TensorType(dtype, place.whole_shape))
        for place, dtype, variables in restore.tensors
        if place.key
    ]


def default_keys(graph: Graph | None, meta_graphs: Iterable[MetaGraphDef]) -> list[Asked] | None:
    """List the keys of a `Saver()` by the live names, or return None if no collection says them."""
    collection = tf.GraphKeys.GLOBAL_VARIABLES
    if graph is not None and not graph.building_function:
        return keys_of_variables(graph.get_collection(collection), graph)
    for meta_graph in meta_graphs:
        if collection in meta_graph.collection_def:
            listed = meta_graph.collection_def[collection].bytes_list.value
            return [_asked_for(VariableDef.FromString(data)) for data in listed]
    return None


def keys_of_variables(variables: Iterable[Variable], graph: Graph) -> list[Asked]:
    """List the keys that a `Saver` gives to some variables of a live graph."""
    with graph.as_default():
        return [_asked_for(variable.to_proto()) for variable in variables]


def _asked_for(variable: VariableDef) -> Asked:
    op, part = op_of(variable.variable_name), variable.save_slice_info_def
    if part.full_name:
        return Asked(part.full_name, op, TensorType("", tuple(part.full_shape)))
    return Asked(op, op, None)
