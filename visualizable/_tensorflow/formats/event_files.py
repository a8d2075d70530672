"""This module reads event files with TensorBoard's reader. Importing it imports no TensorFlow."""

from __future__ import annotations

import itertools
import os
from dataclasses import dataclass, field
from typing import Any, Iterator

from google.protobuf.message import DecodeError
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat import tf
from tensorboard.compat.proto import config_pb2, event_pb2

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at

from . import wire_format

_FRAMING = 16  # Each record has this many bytes of length and checksums around it.
# `tf.summary.trace_export` writes the second of these when the profiler was on too.
_TRACE_PLUGINS = ("graph_run_metadata_graph", "graph_run_metadata")
_KERAS_PLUGIN = "graph_keras_model"


@dataclass
class Logged:
    """This holds the last graph of each kind that an event file has. It is false if it has none."""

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


def read_graphs(path: str) -> Iterator[bytes]:
    """Yield the serialized GraphDefs that an event file's own events hold, in order."""
    logged = Logged()
    for event in _events(path, logged):
        if event.graph_def or event.meta_graph_def:
            logged.graph = event.graph_def or bytes(wire_format.first(event.meta_graph_def, 2))
            yield logged.graph


def _events(path: str, logged: Logged, most_records: int | None = None) -> Iterator[Any]:
    """Yield the events of a file, up to the first record that is cut off or damaged.

    That record is an error only if the caller has `logged` no graph by then, because the file may
    still be being written.
    """
    unread = files_at(path).size(path)
    try:
        for record in itertools.islice(RawEventFileLoader(os.fsencode(path)).Load(), most_records):
            unread -= len(record) + _FRAMING
            yield event_pb2.Event.FromString(record)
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
        functions = config_pb2.RunMetadata.FromString(run_metadata).function_graphs
    except DecodeError:
        return []
    graphs = map(_with_variable_shapes, functions)
    return [graph.SerializeToString() for graph in graphs if graph.node]


def _with_variable_shapes(function: Any) -> Any:
    """Return a function's graph as it was traced. The optimised one gives its variables."""
    optimised = {node.name: node for node in function.post_optimization_graph.node}
    for node in function.pre_optimization_graph.node:
        if node.op == "_Arg" and node.name in optimised:
            stated = optimised[node.name].attr
            for name in {"_handle_dtypes", "_handle_shapes"}.intersection(stated):
                node.attr[name].CopyFrom(stated[name])
    return function.pre_optimization_graph
