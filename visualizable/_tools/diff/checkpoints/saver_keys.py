"""This module finds the keys that a graph's savers ask a checkpoint for."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterable, NamedTuple

import tensorflow.compat.v1 as tf
from tensorflow.core.framework.variable_pb2 import VariableDef

from visualizable._tensorflow.formats.checkpoint_index import TensorType
from visualizable._tensorflow.protos import graph_variables, restores


class Asked(NamedTuple):
    """This is one key that a restore reads."""

    key: str
    op: str | None  # This names the op of its variable. A table or an iterator has none.
    type: TensorType | None  # This is None if it is that of the variable.


def keys_of_savers(graph_def: Any) -> dict[str, list[Asked]]:
    """List the keys of each `Saver`, under the name of the op that takes the checkpoint's path."""
    # A saver also writes to its path, which tells it from the initializer of a warm start.
    others = (node for node in graph_def.node if node.op != "RestoreV2")
    paths = {name for node in others for name in node.input[:1]}
    return {path: asked for path, asked in keys_by_path(graph_def).items() if path in paths}


def keys_by_path(graph_def: Any) -> dict[str, list[Asked]]:
    """List the keys of all restore ops, under the name of the op that gives them their path."""
    by_name = {node.name: node for node in graph_def.node}
    reads = [node for node in graph_def.node if node.op == "RestoreV2" and len(node.input) > 2]
    variables = {
        (source.name, port): node.input[0].partition(":")[0]
        for node in filter(restores.is_assignment, graph_def.node)
        for source, port in [restores.source_of(node.input[1], by_name)]
        if source is not None
    }
    savers: dict[str, list[Asked]] = defaultdict(list)
    for read in reads:
        keys, parts = (restores.source_of(name, by_name)[0] for name in read.input[1:3])
        for port, number in enumerate(read.attr["dtypes"].list.type):
            key, part = restores.text_at(keys, port), restores.text_at(parts, port)
            op = variables.get((read.name, port))
            whole = tuple(map(int, part.split()[:-1])) if part else None
            stated = TensorType(graph_variables.dtype_name(number), whole)
            savers[read.input[0]] += [Asked(key, op, stated)] * bool(key)
    return dict(savers)


def default_keys(graph: Any, meta_graphs: Iterable[Any]) -> list[Asked] | None:
    """List the keys of a `Saver()` by the live names, or return None if no collection says them."""
    collection = tf.GraphKeys.GLOBAL_VARIABLES
    if graph is not None and not graph.building_function:
        return keys_of_variables(graph.get_collection(collection), graph)
    for meta_graph in meta_graphs:
        if collection in meta_graph.collection_def:
            listed = meta_graph.collection_def[collection].bytes_list.value
            return [_asked_for(VariableDef.FromString(data)) for data in listed]
    return None


def keys_of_variables(variables: Iterable[Any], graph: Any) -> list[Asked]:
    """List the keys that a `Saver` gives to some variables of a live graph."""
    with graph.as_default():
        return [_asked_for(variable.to_proto()) for variable in variables]


def _asked_for(variable: Any) -> Asked:
    op, part = variable.variable_name.partition(":")[0], variable.save_slice_info_def
    if part.full_name:
        return Asked(part.full_name, op, TensorType("", tuple(part.full_shape)))
    return Asked(op, op, None)
