"""This module reads event files with TensorBoard's reader. Importing it imports no TensorFlow."""

from __future__ import annotations

import itertools
import os
from typing import Any, Iterator

from google.protobuf.message import DecodeError
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat import tf
from tensorboard.compat.proto import config_pb2, event_pb2, meta_graph_pb2

from .._errors import VisualizableError

_FRAMING = 16  # Each record has this many bytes of length and checksums around it.


def is_event_file(name: str) -> bool:
    return "tfevents" in name


def read_graphs(path: str, most_records: int | None = None) -> Iterator[bytes]:
    """Yield the serialised GraphDefs of an event file, in order.

    Reading ends at the first record that is cut off or fails its checksum. That is an error only
    if no graph came before, because the file may still be being written.
    """
    unread, has_graph = os.path.getsize(path), False
    try:
        for record in itertools.islice(RawEventFileLoader(os.fsencode(path)).Load(), most_records):
            unread -= len(record) + _FRAMING
            for graph in _graphs_in_event(event_pb2.Event.FromString(record)):
                has_graph = True
                yield graph
    except DecodeError:
        raise VisualizableError(f"{path}: is not a TensorBoard event file") from None
    except tf.errors.OpError as error:
        raise OSError(error.message) from None
    if unread > 0 and not has_graph and most_records is None:
        causes = "is cut off, does not match its checksums, or is not a TensorBoard event file"
        raise VisualizableError(f"{path}: {causes}")


def _graphs_in_event(event: Any) -> Iterator[bytes]:
    if event.graph_def:
        yield event.graph_def
    elif event.meta_graph_def:
        meta_graph = meta_graph_pb2.MetaGraphDef.FromString(event.meta_graph_def)
        yield meta_graph.graph_def.SerializeToString()
    for value in event.summary.value:  # `tf.summary.trace_export` keeps its graph in a summary.
        if value.metadata.plugin_data.plugin_name == "graph_run_metadata_graph":
            metadata = config_pb2.RunMetadata.FromString(value.tensor.string_val[0])
            for traced in metadata.function_graphs:
                yield traced.pre_optimization_graph.SerializeToString()
