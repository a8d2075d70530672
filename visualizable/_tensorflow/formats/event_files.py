"""TensorBoard's event files, and the graphs in them."""

from __future__ import annotations

import itertools
import os
import time
from dataclasses import dataclass, field
from typing import Any, Iterator

from google.protobuf.message import DecodeError

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at
from visualizable._tensorflow.protos import proto_classes
from visualizable._tensorflow.types import GraphDef

from . import wire_format

_GRAPH_FIELD = 4  # An event keeps its GraphDef under this number.
_FRAMING = 16  # Each record has this many bytes of length and checksums around it.
# `tf.summary.trace_export` writes the second of these when the profiler was on too.
_TRACE_PLUGINS = ("graph_run_metadata_graph", "graph_run_metadata")
_KERAS_PLUGIN = "graph_keras_model"


@dataclass
class Logged:
    """The last graph of each kind that an event file has. It is false if it has none."""

    graph: bytes = b""  # a serialized GraphDef or MetaGraphDef
    traces: dict[str, list[bytes]] = field(default_factory=dict)  # serialized GraphDefs, by tag
    keras_model: bytes = b""  # the JSON of a Keras model's configuration

    def __bool__(self) -> bool:
        return bool(self.graph or self.traces or self.keras_model)


def is_event_file(name: str) -> bool:
    return "tfevents" in name


def starts_like_events(head: bytes) -> bool:
    """Tell whether a file's first bytes are an event file's, whatever its name is."""
    return b"brain.Event:" in head[12:48]


def read_logged(path: str, most_records: int | None = None) -> Logged:
    """Return the graphs that an event file holds, looking no further than `most_records`."""
    logged = Logged()
    for event in _events(path, logged, most_records):
        if event.graph_def or event.meta_graph_def:
            logged.graph, logged.traces = event.graph_def or event.meta_graph_def, {}
        for value in event.summary.value:
            plugin = value.metadata.plugin_data.plugin_name
            if plugin == _KERAS_PLUGIN:
                logged.keras_model = b"".join(value.tensor.string_val)
            elif plugin in _TRACE_PLUGINS:
                functions = _traced_functions(b"".join(value.tensor.string_val))
                logged.traces.update({value.tag: functions} if functions else {})
    return logged


def unchecked_graphs(path: str) -> Iterator[memoryview]:
    """Yield the serialized GraphDef of each event, for a caller that has a checksum of its own.

    TensorBoard's reader would import TensorFlow, or else take a second for each megabyte.
    """
    records = wire_format.records(files_at(path).read(path))
    return (wire_format.first(record, _GRAPH_FIELD) for record in records)


def write_graph(path: str, graph: bytes) -> None:
    """Write an event file that holds one serialized GraphDef."""
    import tensorflow.compat.v1 as tf

    now = time.time()
    try:
        with tf.io.TFRecordWriter(path) as writer:
            writer.write(tf.Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
            writer.write(tf.Event(wall_time=now, graph_def=graph).SerializeToString())
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def _events(path: str, logged: Logged, most_records: int | None) -> Iterator[Any]:
    """Yield the events of a file, up to the first record that is cut off or damaged.

    That record is an error only if the caller has `logged` no graph by then, because the file may
    still be being written.
    """
    from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
    from tensorboard.compat import tf

    unread = files_at(path).size(path)
    try:
        for record in itertools.islice(RawEventFileLoader(os.fsencode(path)).Load(), most_records):
            unread -= len(record) + _FRAMING
            yield proto_classes.class_of("Event").FromString(record)
    except DecodeError:
        if not logged:
            raise VisualizableError(f"{path}: is not a TensorBoard event file") from None
    except (tf.errors.OpError, MemoryError) as error:
        if not logged:
            raise OSError(getattr(error, "message", "a record is too large to read")) from None
    if unread > 0 and not logged and most_records is None:
        causes = "is cut off, does not match its checksums, or is not a TensorBoard event file"
        raise VisualizableError(f"{path}: {causes}")


def _traced_functions(run_metadata: bytes) -> list[bytes]:
    try:
        functions = proto_classes.class_of("RunMetadata").FromString(run_metadata).function_graphs
    except DecodeError:
        return []
    graphs = (
        _with_variable_shapes(function.pre_optimization_graph, function.post_optimization_graph)
        for function in functions
    )
    return [graph.SerializeToString() for graph in graphs if graph.node]


def _with_variable_shapes(traced: GraphDef, optimised: GraphDef) -> GraphDef:
    """Return a function's graph as it was traced. The optimised one gives its variables."""
    later = {node.name: node for node in optimised.node}
    for node in traced.node:
        if node.op == "_Arg" and node.name in later:
            stated = later[node.name].attr
            for name in {"_handle_dtypes", "_handle_shapes"}.intersection(stated):
                node.attr[name].CopyFrom(stated[name])
    return traced
