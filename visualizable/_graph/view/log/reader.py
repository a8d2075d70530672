"""The reader of log directories: our stored views, and the graphs that other programs logged.

A stored view is read without TensorFlow.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
from dataclasses import replace
from typing import Callable, Iterator, Mapping, Sequence

from google.protobuf.message import DecodeError

from visualizable._base.collector import collector_paused
from visualizable._base.errors import VisualizableError
from visualizable._base.files import describe, files_at
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.loading.other_formats import refuse_other_format
from visualizable._graph.view.search import Searched
from visualizable._tensorflow.formats import event_files
from visualizable._tensorflow.keras.keras_files import HEAD_BYTES
from visualizable._tensorflow.protos import op_defs, proto_classes
from visualizable._tensorflow.protos.nodes import SHAPES
from visualizable._tensorflow.types import GraphDef

from . import documents, labels
from .labels import FACTS_FILE, Label
from .log_directory import DATASETS_FILE, datasets_file

SAVED_MODEL = ("saved_model.pb", "saved_model.pbtxt")
_MOST_LISTED = 8
_FIRST_RECORDS = 20  # Most graphs are written at the start of their file.


@contextlib.contextmanager
def errors_named(path: str) -> Iterator[None]:
    """Turn an error of the operating system into one line, which names the file or else `path`."""
    try:
        yield
    except OSError as error:
        raise VisualizableError(f"{error.filename or path}: {describe(error)}") from None


def folders_in(path: str) -> list[tuple[str, list[str]]]:
    """List each folder at or below a path, with the names of its files."""
    with errors_named(path):
        return sorted(files_at(path).walk(path)) if files_at(path).is_folder(path) else []


def stored_runs(path: str) -> dict[str, Label | None]:
    """Map each folder with a stored view, at or below a path, to its label."""
    return {run: labels.of_run(run) for run, names in folders_in(path) if FACTS_FILE in names}


def runs_in(path: str) -> list[str]:
    """List the folders with a stored view at or below a path, or else those with a logged graph."""
    views = list(stored_runs(path))
    return views or [run for run, names in folders_in(path) if last_logged(run, names, [])]


def only_one(folder: str, found: Sequence[str]) -> str:
    """Pick the folder itself or the only graph below it. Anything else is an error."""
    if len(found) == 1 or folder in found:
        return folder if folder in found else found[0]
    raise VisualizableError(_several(folder, found))


def listed(paths: Sequence[str]) -> str:
    """Join the first few paths."""
    return ", ".join(paths[:_MOST_LISTED]) + (", ..." if len(paths) > _MOST_LISTED else "")


def _several(folder: str, found: Sequence[str]) -> str:
    return f"{folder}: holds several graphs ({len(found)}); choose one: {listed(found)}"


@collector_paused()
def read(folder: str) -> Contents:
    """Return the view that is stored in a folder, after checking that its two files match."""
    path = os.path.join(folder, FACTS_FILE)
    document = documents.load(path)
    with documents.damage_named(path):
        facts = documents.facts(document, folder)
        answers = documents.shape_answers(document)
        with_own_shapes = set(document["with_own_shapes"])
        events = os.path.join(folder, os.path.basename(document["events"]))
        graph_def = _stored_graph(events, document["sha256"])
        if graph_def is None or not documents.describe_graph(facts, graph_def):
            raise VisualizableError(f"{path}: is damaged (its ops are not those of {events})")
        if "op_defs" in document:
            op_defs.teach(base64.b64decode(document["op_defs"], validate=True), graph_def)
    for position, proto in enumerate(graph_def.node):
        if SHAPES in proto.attr and position not in with_own_shapes:
            del proto.attr[SHAPES]
    return Contents(graph_def, facts, path=folder, shape_answers=answers)


def _stored_graph(events: str, checksum: str) -> GraphDef | None:
    """Return the graph with a checksum in an event file of ours, or None if it does not parse."""
    for graph in event_files.unchecked_graphs(events):
        if hashlib.sha256(graph).hexdigest() == checksum:
            with contextlib.suppress(DecodeError, UnicodeDecodeError):
                return proto_classes.graph_def(bytes(graph))
            return None
    raise VisualizableError(f"{events}: is cut off or damaged: it does not match {FACTS_FILE}")


def read_default(folder: str, runs: Mapping[str, Label | None]) -> Contents:
    """Read a folder's own or only stored view, or else the default one of its latest program."""
    if len(runs) == 1 or folder in runs:
        return read(only_one(folder, list(runs)))
    latest = labels.of_latest(runs)
    titles = labels.titles({run: latest[run] for run in labels.in_order(latest)})
    chosen, note = labels.default_run(runs), labels.latest_note(folder, runs)
    if chosen is None:
        several = _several(folder, list(titles.values()))
        raise VisualizableError(f"{several}; {note}" if note else several)
    choice = f"chose {titles.pop(chosen)}"
    others = f"{folder} also holds {listed(list(titles.values()))}" if titles else None
    return replace(read(chosen), choice="; ".join(filter(None, (choice, others, note))))


def read_all(path: str, report: Callable[[str], None]) -> list[Searched]:
    """Read the latest program's views and datasets under a path, to look up their ops.

    The default run is first. `report` is told of earlier programs' runs, and of each file that
    cannot be read, unless none can, which is an error.
    """
    graphs, faults, files = [], [], _latest_files(path, report)
    runs = (os.path.dirname(file) for file in files if os.path.basename(file) == FACTS_FILE)
    titles = labels.titles({run: labels.of_run(run) for run in runs})
    for file in files:
        try:
            with errors_named(file):
                graphs += _searched(file, titles)
        except VisualizableError as error:
            faults.append(str(error))
    if faults and not graphs:
        raise VisualizableError(faults[0])
    for fault in faults:
        report(fault)
    return graphs


def _latest_files(path: str, report: Callable[[str], None]) -> list[str]:
    """List the JSON files under a path. A single run brings its program's datasets along."""
    if os.path.basename(path) == FACTS_FILE:
        path = os.path.dirname(path) or "."
    runs = stored_runs(path)
    datasets = [
        os.path.join(folder, name)
        for folder, names in folders_in(path)
        for name in filter(DATASETS_FILE.fullmatch, sorted(names))
    ]
    own = runs.get(path)
    if own is not None:
        beside = datasets_file(labels.log_directory(path, own), own.writer)
        with errors_named(path):
            datasets += filter(files_at(path).is_file, [beside])
    latest = labels.of_latest(runs)
    note = labels.latest_note(path, runs)
    if note:
        report(note)
        writers = {label.writer for label in latest.values() if label}
        datasets = [at for at in datasets if getattr(labels.read(at), "writer", 0) in writers]
    return [os.path.join(run, FACTS_FILE) for run in labels.in_order(latest)] + datasets


def _searched(file: str, titles: Mapping[str, str]) -> list[Searched]:
    """Read one JSON file. A look-up needs a graph itself only for the calls of its functions."""
    (folder, name), document = os.path.split(file), documents.load(file)

    def without_graph(stored: Mapping[str, object]) -> Contents:
        return Contents(proto_classes.graph_def(), documents.facts(stored, folder), path=folder)

    with documents.damage_named(file):
        if name != FACTS_FILE:
            return [
                Searched(without_graph(row), function=str(row["function"]), is_dataset=True)
                for row in document["datasets"]
            ]
        contents = read(folder) if document["functions"] else without_graph(document)
    label = labels.read(file)
    return [Searched(contents, titles[folder], label.function if label else None)]


def last_logged(
    folder: str, names: list[str], faults: list[VisualizableError]
) -> event_files.Logged:
    """Return the graphs of a folder's last event file that has any. Bad files join `faults`."""
    for name in sorted(filter(event_files.is_event_file, names), reverse=True):
        try:
            logged = read_events(os.path.join(folder, name))
        except VisualizableError as fault:
            faults.append(fault)
            continue
        if logged:
            return logged
    return event_files.Logged()


def read_events(path: str) -> event_files.Logged:
    """Return the graphs in another program's event file, or say what else the file is."""
    with errors_named(path):
        head = files_at(path).read(path, HEAD_BYTES)
        if not event_files.starts_like_events(head):
            refuse_other_format(head, path)
        return event_files.read_logged(path)


def starts_with_graph(events: str) -> bool:
    """Tell whether one of the first records of an event file is a graph."""
    try:
        return bool(event_files.read_logged(events, _FIRST_RECORDS))
    except (OSError, VisualizableError):
        return False
