"""This module makes views of what is on disk: log directories, graph files and SavedModels."""

from __future__ import annotations

import codecs
import os
import re
from typing import Any

from .._errors import VisualizableError
from .._files import describe
from .._tensorflow import event_files, graph_files
from . import building, storage
from .contents import Contents

_SAVED_MODEL = ("saved_model.pb", "saved_model.pbtxt")
_KINDS = "a log directory, an event file, a .pb, .pbtxt or .meta file, or a SavedModel"
_TEXT_NODE = re.compile(rb"^\s*node(?:_def)?\s*:?\s*\{", re.MULTILINE)


def load(path: str) -> Contents:
    """Read the graph at a path, whichever kind of file or folder holds it."""
    try:
        return _load_folder(path) if os.path.isdir(path) else _load_file(path)
    except OSError as error:
        raise VisualizableError(f"{error.filename or path}: {describe(error)}") from None


def load_run(folder: str) -> Contents:
    """Read the graph in this very folder, whatever the folders inside it hold."""
    names = os.listdir(folder)
    if storage.FACTS_FILE in names:
        return load(os.path.join(folder, storage.FACTS_FILE))
    return _view_of(_last_graph(folder, names), folder, only_graph=True)


def _load_folder(folder: str) -> Contents:
    for name in _SAVED_MODEL:
        if os.path.exists(os.path.join(folder, name)):
            return _load_file(os.path.join(folder, name))
    listing = [(inner, names) for inner, _, names in sorted(os.walk(folder))]
    views = [inner for inner, names in listing if storage.FACTS_FILE in names]
    if views:
        return storage.read(_choose_run(folder, views))
    graphs = {inner: _last_graph(inner, names) for inner, names in listing}
    chosen = _choose_run(folder, [inner for inner, graph in graphs.items() if graph])
    return _view_of(graphs[chosen], chosen, only_graph=True)


def _choose_run(folder: str, runs: list[str]) -> str:
    """Pick the folder itself or the only run below it. Anything else is an error."""
    if not runs:
        raise VisualizableError(f"{folder}: holds no graph")
    if len(runs) == 1 or folder in runs:
        return folder if folder in runs else runs[0]
    listed = ", ".join(runs[:8]) + (", ..." if len(runs) > 8 else "")
    raise VisualizableError(f"{folder}: holds several graphs ({len(runs)}); choose one: {listed}")


def _last_graph(folder: str, names: list[str]) -> bytes:
    """Return the serialized graph that TensorBoard would show for a folder, or no bytes."""
    for name in sorted(filter(event_files.is_event_file, names), reverse=True):
        graphs = list(event_files.read_graphs(os.path.join(folder, name)))
        if graphs:
            return graphs[-1]
    return b""


def _load_file(path: str) -> Contents:
    folder, name = os.path.split(path)
    size = os.path.getsize(path)
    if name == storage.FACTS_FILE:
        return storage.read(folder or ".")
    if not os.path.isfile(path):
        raise VisualizableError(f"{path}: is not {_KINDS}")
    if size == 0:
        raise VisualizableError(f"{path}: is empty")
    if event_files.is_event_file(name):
        graphs = list(event_files.read_graphs(path))
        if not graphs:
            raise VisualizableError(f"{path}: holds no graph")
        return _view_of(graphs[-1], path, only_graph=True)
    if size >= 2**31:
        raise VisualizableError(f"{path}: is over 2 GB, which no graph file can be")
    with open(path, "rb") as file:
        data = file.read()
    is_text = name.lower().endswith("txt")
    if is_text:
        data = _as_utf8(data)
        # Parsing text is slow, so a graph that is too large is refused first.
        building.check_size(len(_TEXT_NODE.findall(data)), path)
    return _view_of(data, path, is_text=is_text)


def _as_utf8(data: bytes) -> bytes:
    """Convert text to plain UTF-8, since editors and PowerShell add a BOM or save UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    return data[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data


def _view_of(data: bytes, path: str, **how: bool) -> Contents:
    """Parse and check a serialized graph, and make its view. `how` is for `parse_graph`."""
    saved = graph_files.parse_graph(data, **how)
    if saved is None:
        raise VisualizableError(f"{path}: is cut off, or is not {_KINDS}")
    building.check_size(len(saved.graph_def.node), path)
    _check_complete(saved.graph_def, path)
    return building.view_of_saved(saved, path)


def _check_complete(graph_def: Any, path: str) -> None:
    """Refuse a graph in which two ops share a name, or an op's input is missing."""
    names = {node.name for node in graph_def.node}
    if len(names) < len(graph_def.node):
        raise VisualizableError(f"{path}: is damaged: two of its ops have the same name")
    for node in graph_def.node:
        for reference in node.input:
            if reference.lstrip("^").partition(":")[0] not in names:
                raise VisualizableError(f"{path}: is cut off: {node.name} needs {reference}")
