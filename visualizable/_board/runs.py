"""The runs of a log directory that have a graph. Imports no TensorFlow."""

from __future__ import annotations

import os
import struct
from typing import Iterator

_OURS = "visualizable.json"
_HEADER = struct.Struct("<QI")  # a record's length, and a checksum of that
_FIRST_RECORDS = 20  # a graph is written at the start


def find(logdir: str) -> dict[str, str]:
    """Run name -> folder. Those with source lines come first."""
    return {run: folder for _, run, folder in sorted(walk(logdir))}


def walk(logdir: str) -> Iterator[tuple[bool, str, str]]:
    """For each run: whether another program wrote it, its name, and its folder."""
    for label, root in _roots(logdir):
        for folder, _, names in os.walk(root):
            events = (os.path.join(folder, name) for name in names if "tfevents" in name)
            if _OURS in names or any(map(_has_graph, events)):
                run = os.path.normpath(os.path.join(label, os.path.relpath(folder, root)))
                yield _OURS not in names, run, folder


def _roots(logdir: str) -> list[tuple[str, str]]:
    """For `--logdir` or `--logdir_spec`."""
    if os.path.isdir(os.path.expanduser(logdir)):
        return [("", os.path.expanduser(logdir))]
    pairs = (part.rpartition(":") for part in logdir.split(",") if part)
    return [(label or path, os.path.expanduser(path)) for label, _, path in pairs]


def _has_graph(path: str) -> bool:
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    try:
        with open(path, "rb") as file:
            for _ in range(_FIRST_RECORDS):
                length = _HEADER.unpack(file.read(_HEADER.size))[0]
                event = Event.FromString(file.read(min(length, os.path.getsize(path))))
                plugins = [one.metadata.plugin_data.plugin_name for one in event.summary.value]
                if event.graph_def or event.meta_graph_def or "graph_run_metadata_graph" in plugins:
                    return True
                file.read(4)
    except (OSError, struct.error, DecodeError):
        pass
    return False
