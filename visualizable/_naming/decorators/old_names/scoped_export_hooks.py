"""A hook that lets `export_meta_graph` and `copy_scoped_meta_graph` take an old scope.

The ops of an old scope may now lie in several, and TensorFlow strips one prefix from all that it
exports. So it is given a copy of the graph that has the original names.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks.interception import Arguments
from visualizable._tensorflow.live import graph_names
from visualizable._tensorflow.live.graph_names import GraphNames
from visualizable._tensorflow.protos.tensor_names import renamed
from visualizable._tensorflow.types import Graph, GraphDef, MetaGraphDef, Variable


def export_scope(
    real: Callable[..., tuple[MetaGraphDef, dict[str, Variable]]], arguments: Arguments
) -> object:
    """Export what the plain program would, unless only new names lie in the scope."""
    scope, graph = arguments["export_scope"], arguments["graph"]
    if not scope or (tf.executing_eagerly() and None in (graph, arguments["graph_def"])):
        return real(**arguments)
    graph = graph or tf.get_default_graph()
    names = graph_names.of_graph(graph)
    if names is None or not names.renamed or _is_only_new(scope, names):
        return real(**arguments)

    unbound_key = arguments["unbound_inputs_col_name"]
    whole = graph_names.with_original_names(graph.as_graph_def(add_shapes=True), names)
    copy = _plain_copy(graph, whole, names, {unbound_key, "unbound_inputs"})
    given, saver_def = arguments["graph_def"], arguments["saver_def"]
    graph_def = graph_names.with_original_names(given, names) if given else whole
    if saver_def is not None:
        saver_def = type(saver_def).FromString(saver_def.SerializeToString())
        _swap_fields(saver_def, names.originals)
    with copy.as_default():
        exported, variables = real(
            **{**arguments, "graph": copy, "graph_def": graph_def, "saver_def": saver_def}
        )

    if unbound_key:
        graph.get_collection_ref(unbound_key)[:] = copy.get_collection(unbound_key)
    live = graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    by_original = {names.original(variable.name): variable for variable in live}
    return exported, {key: by_original[variable.name] for key, variable in variables.items()}


def _is_only_new(scope: str, names: GraphNames) -> bool:
    def has_any(ops: Iterable[str]) -> bool:
        return any(op.startswith(scope.rstrip("/") + "/") for op in ops)

    return has_any(names.ops) and not has_any(map(names.original, names.ops))


def _plain_copy(graph: Graph, graph_def: GraphDef, names: GraphNames, left_out: set[str]) -> Graph:
    """Return a graph of `graph_def`, with the collections of `graph` under their original names."""
    stored = tf.MetaGraphDef(graph_def=graph_def)
    for key in graph.get_all_collection_keys():
        if key not in left_out:
            private.meta_graph.add_collection_def(stored, key, graph=graph)
    swaps = {**names.loops, **names.originals}
    for key, collection in stored.collection_def.items():
        proto_type = private.collection_proto_type(key)
        if collection.HasField("node_list"):
            _swap_fields(collection.node_list, swaps)
        elif proto_type is not None and collection.HasField("bytes_list"):
            items = [proto_type.FromString(item) for item in collection.bytes_list.value]
            for item in items:
                _swap_fields(item, swaps)
            collection.bytes_list.value[:] = [item.SerializeToString() for item in items]
    copy: Graph = tf.Graph()
    with copy.as_default():
        private.meta_graph.import_scoped_meta_graph(stored)
    return copy


def _swap_fields(message: Any, swaps: Mapping[str, str]) -> None:
    """Swap each name in the description of a variable, a saver, a queue runner or control flow."""
    for field, value in message.ListFields():
        if isinstance(value, str):
            setattr(message, field.name, renamed(value, swaps))
        elif isinstance(value, Mapping):
            pairs = {renamed(key, swaps): renamed(value[key], swaps) for key in value}
            message.ClearField(field.name)
            getattr(message, field.name).update(pairs)
        elif field.type == field.TYPE_STRING:
            value[:] = [renamed(name, swaps) for name in value]
        elif field.type == field.TYPE_MESSAGE:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _swap_fields(inner, swaps)
