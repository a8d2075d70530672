"""This module lists the runs of a log directory that have a graph. It imports no TensorFlow."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator

from .._errors import VisualizableError
from .._files import files_at, has_scheme
from .._tensorflow import event_files

_OURS = "visualizable.json"
_FIRST_RECORDS = 20  # A graph is written at the start of its file.


def find(logdir: str) -> dict[str, str]:
    """Map the name of each run to its folder. Runs with source lines come first."""
    return {run: folder for _, run, folder in sorted(walk(logdir))}


def walk(logdir: str) -> Iterator[tuple[bool, str, str]]:
    """Yield, for each run, whether another program wrote it, its name and its folder."""
    for label, root in _roots(logdir):
        for folder, names in _folders(root):
            events = filter(event_files.is_event_file, names)
            if _OURS in names or any(_has_graph(os.path.join(folder, name)) for name in events):
                run = os.path.normpath(os.path.join(label, os.path.relpath(folder, root)))
                yield _OURS not in names, run, folder


def _roots(logdir: str) -> list[tuple[str, str]]:
    """Return the label and folder of each root that `--logdir` or `--logdir_spec` gives."""
    if os.path.isdir(os.path.expanduser(logdir)):
        return [("", os.path.expanduser(logdir))]
    if has_scheme(logdir) and "," not in logdir:
        return [("", logdir)]
    return [_root(part) for part in logdir.split(",") if part]


def _root(part: str) -> tuple[str, str]:
    """Split `label:path` at its first colon, as TensorBoard does. A bare path is its own label."""
    label, colon, path = part.partition(":")
    if not colon or has_scheme(part) or os.path.isabs(part):
        label = path = part
    return label, os.path.expanduser(path)


def _folders(root: str) -> Iterator[tuple[str, list[str]]]:
    with contextlib.suppress(OSError):  # A root that cannot be read has no runs.
        yield from files_at(root).walk(root)


def stamp(folder: str) -> list[tuple[str, int, int]]:
    """Return a value that changes whenever one of a run's files does."""
    files = files_at(folder)
    paths = filter(files.is_file, (os.path.join(folder, name) for name in files.names(folder)))
    return [(path, files.size(path), files.changed_at(path)) for path in paths]


def _has_graph(path: str) -> bool:
    try:
        return bool(event_files.read_logged(path, _FIRST_RECORDS))
    except (OSError, VisualizableError):
        return False
