"""Labels, which say what each run that `visualizable run` wrote is, and which is the default."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Mapping, NamedTuple

from visualizable._base.files import files_at
from visualizable._base.text import first_few

FACTS_FILE = "visualizable.json"
TRAINING = "training"
NAN, PROFILE = "NaN", "profile"
# Reading parsed JSON raises one of these if it has other keys or types than it should.
DAMAGE = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)
# The label is the second key of its file, so that a list of runs need not parse large files.
_START = re.compile(r'\{"format":\d+,"run":')
_HEAD_BYTES = 2**13
_MOST_LISTED = 4


class Label(NamedTuple):
    """What one run is, and which program wrote it."""

    name: str  # This is the name that the run's folder was given.
    writer: int  # This is the time, in nanoseconds, at which the program that wrote it started.
    kind: str | None = None  # It is "training", "evaluation", "prediction", "export" or unknown.
    place: str | None = None  # This is the `file:line` that made the graph.
    function: str | None = None  # This is TensorFlow's name for the traced function, if it is one.
    ops: int = 0
    is_observed: bool = False  # It holds times or values that a watch saw.
    script: str | None = None  # This is the name of the script or module that wrote it.
    script_id: str | None = None  # This tells that script from others of its name.
    findings: tuple[str, ...] = ()  # It holds a NAN, a PROFILE, both or neither.

    def __str__(self) -> str:
        found = " and ".join(f"a {finding}" for finding in self.findings)
        parts = (self.kind, self.place and f"made at {self.place}", found and f"with {found}")
        return ", ".join(filter(None, parts))


def read(path: str) -> Label | None:
    """Return the label at the start of a stored file, or None if it has none or is unreadable."""
    try:
        head = files_at(path).read(path, _HEAD_BYTES).decode("ascii", "replace")
        start = _START.match(head)
        return _parse(json.JSONDecoder().raw_decode(head, start.end())[0]) if start else None
    except (OSError, *DAMAGE):
        return None


def of_run(folder: str) -> Label | None:
    """Return the label of the run in a folder, or None if it has none."""
    return read(os.path.join(folder, FACTS_FILE))


def findings_of(nan: object, profile: object) -> tuple[str, ...]:
    """List the kinds of finding whose argument is true."""
    return tuple(kind for kind, is_meant in ((NAN, nan), (PROFILE, profile)) if is_meant)


def titled(name: str, label: Label | None) -> str:
    """Return a run's name or path, followed by what its label says."""
    return f"{name} ({label})" if label and str(label) else name


def of_latest(labels: Mapping[str, Label | None]) -> dict[str, Label | None]:
    """Leave out the runs of each program after which another has written to its log directory."""
    own = {run: log_directory(run, label) for run, label in labels.items() if label}
    latest: dict[str, int] = {}
    for run, label in labels.items():
        if label:
            latest[own[run]] = max(latest.get(own[run], 0), label.writer)
    return {run: at for run, at in labels.items() if not at or at.writer == latest[own[run]]}


def default_run(labels: Mapping[str, Label | None]) -> str | None:
    """Choose among labelled folders, or return None if there is no clear choice.

    It is the latest program's only run, or its training run: one that was observed, and else the
    largest.
    """
    latest = {run: label for run, label in of_latest(labels).items() if label}
    if len(latest) == 1:
        return next(iter(latest))
    training = {run: label for run, label in latest.items() if label.kind == TRAINING}
    if len({log_directory(run, label) for run, label in training.items()}) != 1:
        return None
    return max(sorted(training), key=lambda run: (training[run].is_observed, training[run].ops))


def latest_note(folder: str, labels: Mapping[str, Label | None]) -> str | None:
    """Return a sentence on the earlier programs' runs in a folder, or None if it has none."""
    latest = of_latest(labels)
    earlier = [titled(run, label) for run, label in labels.items() if run not in latest]
    scripts = sorted({label.script for label in latest.values() if label and label.script})
    named = f" ({', '.join(scripts)})" if scripts else ""
    left = f"earlier ones wrote {first_few(earlier, _MOST_LISTED)}"
    return f"took the latest program{named} in {folder}; {left}" if earlier else None


def log_directory(folder: str, label: Label) -> str:
    """Return the directory that a run was written into, which is one or two folders up."""
    above, name = os.path.split(files_at(folder).absolute(folder).rstrip("/"))
    return os.path.dirname(above) if name == "visualizable" != label.name else above


def _parse(stored: Any) -> Label:
    keys = ("kind", "place", "function", "script", "script_id")
    texts: dict[str, Any] = {key: str(stored[key]) for key in keys if stored.get(key) is not None}
    name, writer, ops = str(stored["name"]), int(stored["writer"]), int(stored["ops"])
    is_observed, findings = bool(stored.get("is_observed")), map(str, stored.get("findings", ()))
    return Label(name, writer, ops=ops, is_observed=is_observed, findings=tuple(findings), **texts)
