"""A label says what a run that `visualizable run` wrote is. This module imports no TensorFlow."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Mapping, NamedTuple

from .._files import files_at

FACTS_FILE = "visualizable.json"
TRAINING = "training"
# The label is the second key of its file, so that a list of runs need not parse large files.
_START = re.compile(r'\{"format":\d+,"run":')
_HEAD_BYTES = 2**13


class Label(NamedTuple):
    """A label describes one run."""

    name: str  # This is the name that the run's folder was given.
    writer: int  # This is the time, in nanoseconds, at which the program that wrote it started.
    kind: str | None = None  # It is "training", "evaluation", "prediction", "export" or unknown.
    place: str | None = None  # This is the `file:line` that made the graph.
    function: str | None = None  # This is TensorFlow's name for the traced function, if it is one.
    ops: int = 0
    is_observed: bool = False  # It holds times or values that a watch saw.

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.kind, self.place and f"made at {self.place}")))


def read(path: str) -> Label | None:
    """Return the label at the start of a stored file, or None if it has none or is unreadable."""
    head = _head(path)
    start = _START.match(head)
    try:
        return _parse(json.JSONDecoder().raw_decode(head, start.end())[0]) if start else None
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None


def of_run(folder: str) -> Label | None:
    """Return the label of the run in a folder, or None if it has none."""
    return read(os.path.join(folder, FACTS_FILE))


def states_its_writer(folder: str) -> bool:
    """Tell whether a folder's view says if `run` or `View.write` stored it. Early ones do not."""
    return _START.match(_head(os.path.join(folder, FACTS_FILE))) is not None


def titled(name: str, label: Label | None) -> str:
    """Return a run's name or path, followed by what its label says."""
    return f"{name} ({label})" if label and str(label) else name


def training_run(labels: Mapping[str, Label | None]) -> str | None:
    """Choose the training run among labelled folders, or return None if there is no clear one.

    Of several in one log directory, it is the latest program's: one that was observed, and else
    the largest.
    """
    training = {run: label for run, label in labels.items() if label and label.kind == TRAINING}
    if len({log_directory(run, label) for run, label in training.items()}) != 1:
        return None
    ranks = {run: (label.writer, label.is_observed, label.ops) for run, label in training.items()}
    return max(sorted(ranks), key=ranks.__getitem__)


def log_directory(folder: str, label: Label) -> str:
    """Return the directory that a run was written into, which is one or two folders up."""
    above, name = os.path.split(files_at(folder).absolute(folder).rstrip("/"))
    return os.path.dirname(above) if name == "visualizable" != label.name else above


def _head(path: str) -> str:
    try:
        return files_at(path).read(path, _HEAD_BYTES).decode("ascii", "replace")
    except OSError:
        return ""


def _parse(stored: Any) -> Label:
    texts = (stored["kind"], stored["place"], stored["function"])
    kind, place, function = (None if text is None else str(text) for text in texts)
    name, writer, ops = str(stored["name"]), int(stored["writer"]), int(stored["ops"])
    return Label(name, writer, kind, place, function, ops, bool(stored.get("is_observed")))
