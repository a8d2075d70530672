"""This module lists the runs of a log directory that have a graph. It imports no TensorFlow."""

from __future__ import annotations

import os
from typing import Iterator

from .._errors import VisualizableError
from .._tensorflow import event_files

_OURS = "visualizable.json"
_FIRST_RECORDS = 20  # A graph is written at the start of its file.


def find(logdir: str) -> dict[str, str]:
    """Map the name of each run to its folder. Runs with source lines come first."""
    return {run: folder for _, run, folder in sorted(walk(logdir))}


def walk(logdir: str) -> Iterator[tuple[bool, str, str]]:
    """Yield, for each run, whether another program wrote it, its name and its folder."""
    for label, root in _roots(logdir):
        for folder, _, names in os.walk(root):
            events = filter(event_files.is_event_file, names)
            if _OURS in names or any(_has_graph(os.path.join(folder, name)) for name in events):
                run = os.path.normpath(os.path.join(label, os.path.relpath(folder, root)))
                yield _OURS not in names, run, folder


def _roots(logdir: str) -> list[tuple[str, str]]:
    """Return the label and folder of each root that `--logdir` or `--logdir_spec` gives."""
    if os.path.isdir(os.path.expanduser(logdir)):
        return [("", os.path.expanduser(logdir))]
    pairs = (part.rpartition(":") for part in logdir.split(",") if part)
    return [(label or path, os.path.expanduser(path)) for label, _, path in pairs]


def _has_graph(path: str) -> bool:
    try:
        return any(event_files.read_graphs(path, _FIRST_RECORDS))
    except (OSError, VisualizableError):
        return False
