"""This module parses and writes TensorFlow's graph files. It imports and runs no graph."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from . import graph_variables


class Saved(NamedTuple):
    graph_def: Any
    trainable: set[str] | None = None  # These are op names, or None if the file does not say.
    results: tuple[str, ...] = ()  # These are the outputs of the serving signature.


def write_event_file(path: str, graph: bytes) -> None:
    now = time.time()
    try:
        with tf.io.TFRecordWriter(path) as writer:
            writer.write(tf.Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
            writer.write(tf.Event(wall_time=now, graph_def=graph).SerializeToString())
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def parse_graph(data: bytes, is_text: bool = False, only_graph: bool = False) -> Saved | None:
    """Return the graph in a GraphDef, MetaGraphDef or SavedModel, or None for other data."""
    kinds = [tf.GraphDef, tf.MetaGraphDef, saved_model_pb2.SavedModel]
    for kind in kinds[:1] if only_graph else kinds:
        try:
            message = text_format.Parse(data, kind()) if is_text else kind.FromString(data)
        except (DecodeError, text_format.ParseError, UnicodeDecodeError):
            continue
        metas = getattr(message, "meta_graphs", [message])
        graph = getattr(metas[0], "graph_def", message) if metas else None
        if graph is not None and graph.node and all(node.name and node.op for node in graph.node):
            if graph is message:
                return Saved(graph)
            return Saved(graph, graph_variables.saved_trainable_ops(metas[0]), _served(metas[0]))
    return None


def _served(meta_graph: Any) -> tuple[str, ...]:
    keys = sorted(key for key in meta_graph.signature_def if not key.startswith("__"))
    keys.sort(key=lambda key: key != tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY)
    outputs = meta_graph.signature_def[keys[0]].outputs if keys else {}
    return tuple(outputs[key].name for key in sorted(outputs) if outputs[key].name)


def empty_graph() -> Any:
    return tf.GraphDef()
