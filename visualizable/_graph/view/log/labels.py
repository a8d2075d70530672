"""Labels, which say what each run that `visualizable run` wrote is, and which is the default."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from visualizable._base.files import files_at
from visualizable._base.text import first_few, plural
from visualizable._base.walks import grouped

FACTS_FILE = "visualizable.json"
TRAINING = "training"
EAGER_STEP = "eager_step"  # the function in the label of a step of eager code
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
    # These tell it from the other graphs of its line.
    weights: int | None = None  # This counts the numbers in its trainable variables.
    arguments: tuple[tuple[str, str], ...] = ()  # Each is a name, with a shape or a Python value.
    left_out: int = 0  # So many graphs like it were not written.

    def __str__(self) -> str:
        return self.text()

    def text(self, differences: Sequence[str] = ()) -> str:
        """Say what the run is, with the `differences` from others that would read the same."""
        found = " and ".join(f"a {finding}" for finding in self.findings)
        parts = (self.kind, self.place and f"made at {self.place}", *differences)
        return ", ".join(filter(None, (*parts, found and f"with {found}", self._more)))

    def title(self, run: str, differences: Sequence[str]) -> str:
        """Say the same with what matters most first, for a menu that may cut it short."""
        parts = (*differences, self.kind, self.place and f"made at {self.place}", self._more)
        found, said = ", ".join(self.findings), ", ".join(filter(None, parts))
        return " ".join(filter(None, (found and f"{found}:", run, said and f"({said})")))

    @property
    def _more(self) -> str | None:
        return f"and {self.left_out:,} more like it left out" if self.left_out else None

    @property
    def origin(self) -> tuple[object, ...]:
        """Return what the runs share that one line of a program made for one purpose."""
        return self.writer, self.kind, self.place, self.function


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


def titles(labels: Mapping[str, Label | None]) -> dict[str, str]:
    """Return each run's name or path with what it is, so that its batch tells it from its like."""
    said = texts(labels)
    return {run: f"{run} ({said[run]})" if said.get(run) else run for run in labels}


def texts(labels: Mapping[str, Label | None]) -> dict[str, str]:
    """Return what each label says, with as much of its model and batch as tells it from others."""
    return {run: label.text(differences) for run, label, differences in _told_apart(labels)}


def menu_titles(labels: Mapping[str, Label | None]) -> dict[str, str]:
    """Return each run's title with its findings and its batch first."""
    said = {run: label.title(run, differences) for run, label, differences in _told_apart(labels)}
    return {run: said.get(run, run) for run in labels}


def _told_apart(labels: Mapping[str, Label | None]) -> Iterator[tuple[str, Label, list[str]]]:
    known = ((run, label) for run, label in labels.items() if label)
    for alike in grouped((label.origin, (run, label)) for run, label in known).values():
        for (run, label), differences in zip(alike, _differences([label for _, label in alike])):
            yield run, label, differences


def _differences(alike: Sequence[Label]) -> list[list[str]]:
    """List for each label the traits that it takes to tell them all apart, as far as any do."""
    traits = [
        {
            "the weights": label.weights and plural(label.weights, "parameter"),
            **{name: f"{name}={value}" for name, value in label.arguments},
            "the ops": plural(label.ops, "op"),
        }
        for label in alike
    ]
    # The number of ops says least, and so is tried last.
    keys = sorted(dict.fromkeys(key for own in traits for key in own), key="the ops".__eq__)
    chosen: list[str] = []
    told = 1
    for key in keys:
        distinct = len({tuple(map(own.get, [*chosen, key])) for own in traits})
        if distinct > told:
            chosen, told = [*chosen, key], distinct
    return [[str(own[key]) for key in chosen if own.get(key)] for own in traits]


def in_order(labels: Mapping[str, Label | None]) -> list[str]:
    """List the default run, the latest programs' others by their findings, and the rest."""
    default, latest = default_run(labels), of_latest(labels)

    def rank(run: str) -> tuple[bool, ...]:
        label = labels[run]
        found = label.findings if label else ()
        return run != default, run not in latest, NAN not in found, PROFILE not in found

    ours = _as_numbered(run for run in labels if labels[run])
    return sorted([*ours, *(run for run in labels if not labels[run])], key=rank)


def _as_numbered(runs: Iterable[str]) -> list[str]:
    """Sort names so that `step_2` comes before `step_10`."""
    return sorted(runs, key=lambda run: re.sub(r"\d+", lambda number: number[0].zfill(20), run))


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

    Of the latest program's runs, it is the one with a NaN, or else one with a profile, or else one
    that trains, or else the first trace of its only function. Of several, it is one that was
    observed, and else the largest.
    """
    latest = {run: label for run, label in of_latest(labels).items() if label}
    if len(latest) == 1:
        return next(iter(latest))

    def merit(run: str) -> tuple[bool, ...]:
        label = latest[run]
        return NAN in label.findings, PROFILE in label.findings, label.kind == TRAINING

    worthy = [run for run in _as_numbered(latest) if any(merit(run))]
    if not worthy and _are_retraces(list(latest.values())):
        return _as_numbered(latest)[0]
    if len({log_directory(run, latest[run]) for run in worthy}) != 1:
        return None
    return max(worthy, key=lambda run: (*merit(run), latest[run].is_observed, latest[run].ops))


def _are_retraces(labels: Sequence[Label]) -> bool:
    """Tell whether some runs are all of one function and model, on other arguments."""
    kinds = {(label.origin, label.weights) for label in labels}
    has_others = len({label.arguments for label in labels}) > 1
    return len(kinds) == 1 and labels[0].function is not None and has_others


def latest_note(folder: str, labels: Mapping[str, Label | None]) -> str | None:
    """Return a sentence on the earlier programs' runs in a folder, or None if it has none."""
    latest = of_latest(labels)
    earlier = [title for run, title in titles(labels).items() if run not in latest]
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
    words: dict[str, Any] = {key: str(stored[key]) for key in keys if stored.get(key) is not None}
    name, writer, ops = str(stored["name"]), int(stored["writer"]), int(stored["ops"])
    is_observed, findings = bool(stored.get("is_observed")), map(str, stored.get("findings", ()))
    label = Label(name, writer, ops=ops, is_observed=is_observed, findings=tuple(findings), **words)
    return label._replace(
        weights=None if stored.get("weights") is None else int(stored["weights"]),
        arguments=tuple((str(key), str(value)) for key, value in stored.get("arguments", ())),
        left_out=int(stored.get("left_out", 0)),
    )
