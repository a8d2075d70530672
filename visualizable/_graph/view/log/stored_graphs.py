"""This module reads a log's graphs for looking up their ops. It imports no TensorFlow."""

from __future__ import annotations

import hashlib
import os
from typing import Any, Callable

from visualizable._base.errors import VisualizableError
from visualizable._base.files import describe, files_at
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.search import Searched
from visualizable._tensorflow.formats import wire_format

from . import dataset_files, documents, labels
from .log_directory import DATASETS_FILE, datasets_file

_GRAPH_FIELD = 4  # An event keeps its GraphDef under this number.


def read_all(path: str, report: Callable[[str], None]) -> list[Searched]:
    """Read the latest program's views under a path, with the training graph first.

    A path that has no view gives none. `report` is told of earlier programs' runs, and of each file
    that cannot be read, unless none can, which is an error.
    """
    graphs, faults = [], []
    for file in _stored_files(path, report):
        try:
            graphs += _read(file)
        except VisualizableError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"{error.filename or file}: {describe(error)}")
    if faults and not graphs:
        raise VisualizableError(faults[0])
    for fault in faults:
        report(fault)
    return graphs


def _stored_files(path: str, report: Callable[[str], None]) -> list[str]:
    """List the JSON files under a path. A single run brings its program's datasets along."""
    if os.path.basename(path) == labels.FACTS_FILE:
        path = os.path.dirname(path) or "."
    files = files_at(path)
    try:
        listing = sorted(files.walk(path)) if files.is_folder(path) else []
        runs = {run: labels.of_run(run) for run, names in listing if labels.FACTS_FILE in names}
        datasets = [
            os.path.join(folder, name)
            for folder, names in listing
            for name in filter(DATASETS_FILE.fullmatch, sorted(names))
        ]
        own = runs.get(path)
        if own is not None:
            beside = datasets_file(labels.log_directory(path, own), own.writer)
            datasets += filter(files.is_file, [beside])
    except OSError as error:
        raise VisualizableError(f"{path}: {describe(error)}") from None
    default, latest = labels.default_run(runs), labels.of_latest(runs)
    note = labels.latest_note(path, runs)
    if note:
        report(note)
        writers = {label.writer for label in latest.values() if label}
        datasets = [at for at in datasets if getattr(labels.read(at), "writer", 0) in writers]
    ordered = sorted(latest, key=lambda run: run != default)
    return [os.path.join(run, labels.FACTS_FILE) for run in ordered] + datasets


def _read(file: str) -> list[Searched]:
    folder, name = os.path.split(file)
    if name != labels.FACTS_FILE:
        return [
            Searched(Contents(None, facts, path=folder), function=function, is_dataset=True)
            for function, facts in dataset_files.read(file)
        ]
    stored, label = documents.load(file), labels.read(file)
    with documents.damage_named(file):
        facts = documents.facts(stored, folder)
        events, checksum = documents.events_of(stored, folder)
    # Only the calls of functions are read from the graph itself.
    graph_def = _graph(events, checksum) if facts.functions else None
    if graph_def is not None:
        documents.check_describes(facts, graph_def, file, events)
    contents = Contents(graph_def, facts, path=folder)
    return [Searched(contents, labels.titled(folder, label), label.function if label else None)]


def _graph(events: str, checksum: str) -> Any:
    """Return the GraphDef in an event file of ours, as a message of TensorBoard's."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    for record in wire_format.records(files_at(events).read(events)):
        graph = wire_format.first(record, _GRAPH_FIELD)
        if hashlib.sha256(graph).hexdigest() == checksum:
            try:
                return GraphDef.FromString(bytes(graph))
            except DecodeError:
                break
    raise documents.mismatch(events)
