"""TensorFlow's file formats. Reading parses data and nothing else: no graph is imported or run."""

from __future__ import annotations

import os
import struct
import time
from typing import Any, Iterator, NamedTuple

import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from .._errors import VisualizableError
from . import graph_variables

_HEADER = struct.Struct("<QI")  # a record's length, and a checksum of that
_FOOTER = 4


class Saved(NamedTuple):
    graph_def: Any
    trainable: set[str] | None = None  # op names; None if the file does not say
    results: tuple[str, ...] = ()  # the outputs of its serving signature


def is_event_file(name: str) -> bool:
    return "tfevents" in name


def write_event_file(path: str, graph: bytes) -> None:
    now = time.time()
    try:
        with tf.io.TFRecordWriter(path) as writer:
            writer.write(tf.Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
            writer.write(tf.Event(wall_time=now, graph_def=graph).SerializeToString())
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def graphs_in_event_file(path: str) -> list[bytes]:
    """The serialised GraphDefs, in order. A file that is still being written may end early."""
    graphs, is_whole = [], True
    try:
        for record in _records(path):
            graphs += _graphs_in_event(tf.Event.FromString(record))
    except EOFError:
        is_whole = False
    except DecodeError:
        raise VisualizableError(f"{path}: is not a TensorBoard event file") from None
    if not graphs and not is_whole:
        raise VisualizableError(f"{path}: is cut off, or is not a TensorBoard event file")
    return graphs


def _records(path: str) -> Iterator[bytes]:
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        while file.tell() < size:
            header = file.read(_HEADER.size)
            length = _HEADER.unpack(header)[0] if len(header) == _HEADER.size else size
            if file.tell() + length + _FOOTER > size:
                raise EOFError
            yield file.read(length)
            file.read(_FOOTER)


def _graphs_in_event(event: Any) -> list[bytes]:
    if event.graph_def:
        return [event.graph_def]
    if event.meta_graph_def:
        return [tf.MetaGraphDef.FromString(event.meta_graph_def).graph_def.SerializeToString()]
    # tf.summary.trace_export keeps its graph in a summary.
    return [
        traced.pre_optimization_graph.SerializeToString()
        for value in event.summary.value
        if value.metadata.plugin_data.plugin_name == "graph_run_metadata_graph"
        for traced in tf.RunMetadata.FromString(value.tensor.string_val[0]).function_graphs
    ]


def parse_graph(data: bytes, is_text: bool = False, only_graph: bool = False) -> Saved | None:
    """The graph in a GraphDef, MetaGraphDef or SavedModel; None if `data` is none of them."""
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
