"""The runs of a log directory that have a graph. Imports no TensorFlow."""

from __future__ import annotations

import os
from typing import Iterator

from .._errors import VisualizableError
from .._tensorflow import event_files

_OURS = "visualizable.json"
_FIRST_RECORDS = 20  # a graph is written at the start


def find(logdir: str) -> dict[str, str]:
    """Run name -> folder. Those with source lines come first."""
    return {run: folder for _, run, folder in sorted(walk(logdir))}


def walk(logdir: str) -> Iterator[tuple[bool, str, str]]:
    """For each run: whether another program wrote it, its name, and its folder."""
    for label, root in _roots(logdir):
        for folder, _, names in os.walk(root):
            events = (
                os.path.join(folder, name) for name in filter(event_files.is_event_file, names)
            )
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
    try:
        return any(event_files.read_graphs(path, _FIRST_RECORDS))
    except (OSError, VisualizableError):
        return False
