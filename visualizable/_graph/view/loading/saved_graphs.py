"""Views of the graphs that other programs saved: logs, graph files, SavedModels and Keras files."""

from __future__ import annotations

import io
import json
import os
import re
from typing import Mapping

from google.protobuf.message import Message

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at
from visualizable._graph.view.building import building
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.log import reader
from visualizable._graph.view.tracing.keras_models import NoInputShapes, view_of_keras_file
from visualizable._tensorflow.formats import event_files, graph_files, text_protos, wire_format
from visualizable._tensorflow.keras import keras_files

from . import checkpoint_graphs
from .choices import given_inputs
from .mending import view_of_message
from .other_formats import refuse_other_format
from .traces import traced_graph

_SAVED_MODEL_EXTRAS = ("keras_metadata.pb", "fingerprint.pb")
_KINDS = (
    "a log directory, an event file, a .pb, .pbtxt or .meta file, a SavedModel, "
    "a checkpoint or a Keras model"
)
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".keras", ".h5", ".hdf5", ".tflite", ".onnx")
_TEXT_NODE = re.compile(r"^[ \t]*node(?:_def)?\s*:?\s*\{", re.MULTILINE)


def load_saved(path: str, inputs: Mapping[str, object] | None) -> Contents:
    """Read the graph at a path that holds no view of ours. A Keras file may need `inputs`."""
    try:
        return _load(path)
    except NoInputShapes as refusal:
        if not inputs:
            raise
        return view_of_keras_file(refusal.file, given_inputs(refusal.file.path, inputs))


def _load(path: str) -> Contents:
    return _load_folder(path) if files_at(path).is_folder(path) else _load_file(path)


def _load_folder(folder: str) -> Contents:
    own = files_at(folder).names(folder)
    for name in reader.SAVED_MODEL:
        if name in own:
            return _load_file(os.path.join(folder, name))
    if keras_files.is_model_folder(own):
        return view_of_keras_file(keras_files.read_folder(folder))
    listing = reader.folders_in(folder)
    # A checkpoint's graph comes before the log's, since it has weights.
    metas = checkpoint_graphs.meta_files(folder, own)
    if len(metas) == 1 and checkpoint_graphs.weights_of_meta(metas[0]):
        return _load_file(metas[0])
    faults: list[VisualizableError] = []
    logs = {inner: reader.last_logged(inner, names, faults) for inner, names in listing}
    runs = [inner for inner, logged in logs.items() if logged]
    if runs:
        chosen = reader.only_one(folder, runs)
        return view_of_log(logs[chosen], chosen)
    models = metas or [inner for inner, names in listing if set(names) & set(reader.SAVED_MODEL)]
    if models:
        return _load(reader.only_one(folder, models))
    raise faults[0] if faults else VisualizableError(f"{folder}: holds no graph{_hint(own)}")


def _hint(names: list[str]) -> str:
    """Return the end of the error for a folder with these names and no graph of its own."""
    models = sorted(name for name in names if name.lower().endswith(_MODEL_SUFFIXES))
    if models:
        return f" of its own; pass one of its files: {reader.listed(models)}"
    has_checkpoint = any(name.endswith(".index") for name in names)
    return f": it has {checkpoint_graphs.NO_META}" if has_checkpoint else ""


def view_of_log(logged: event_files.Logged, path: str) -> Contents:
    """Return the view of what another program logged."""
    if logged.traces:
        return view_of_message(traced_graph(logged.traces, path), path)
    if logged.graph:
        return view_of_message(_parse_binary(logged.graph, path), path)
    if logged.keras_model:
        return view_of_keras_file(keras_files.read_json(logged.keras_model, path))
    raise VisualizableError(f"{path}: holds no graph")


def _load_file(path: str) -> Contents:
    files, (folder, name) = files_at(path), os.path.split(path)
    prefix = checkpoint_graphs.prefix_of(path)
    if prefix is not None:
        return _load_file(checkpoint_graphs.meta_file(prefix, path))
    size = files.size(path)
    if not files.is_file(path):
        raise VisualizableError(f"{path}: is not {_KINDS}")
    if size == 0:
        raise VisualizableError(f"{path}: is empty")
    head = files.read(path, keras_files.HEAD_BYTES)
    if event_files.is_event_file(name) or event_files.starts_like_events(head):
        return view_of_log(reader.read_events(path), path)
    keras_file = keras_files.read_file(path, head)
    if keras_file is not None:
        return view_of_keras_file(keras_file)
    if name in _SAVED_MODEL_EXTRAS and files.is_file(os.path.join(folder, reader.SAVED_MODEL[0])):
        raise VisualizableError(f"{path}: is a part of a SavedModel with no graph; pass its folder")
    if graph_files.binary_type(head) is None:
        refuse_other_format(head, path)
    if size >= 2**31:
        raise VisualizableError(f"{path}: is over 2 GB, which no graph file can be")
    data = files.read(path)
    is_text = graph_files.binary_type(data) is None
    message = _parse_text(data, path) if is_text else _parse_binary(data, path)
    if graph_files.is_saved_model(message):
        return view_of_message(message, path, checkpoint_graphs.weights_of_saved_model(path))
    return view_of_message(message, path, checkpoint_graphs.weights_of_meta(path))


def _parse_binary(data: bytes, path: str) -> Message:
    message_type = graph_files.binary_type(data)
    if message_type is None:
        raise VisualizableError(f"{path}: holds no graph, or one whose first op is damaged")
    message: Message | None = graph_files.parse_binary(data, message_type)
    if message is not None:
        return message
    start = f"{path}: starts like a {message_type.__name__}"
    if all(field.is_whole for field in wire_format.fields(data)):
        raise VisualizableError(f"{start}, but is damaged")
    raise VisualizableError(f"{start} and ends too early: it is cut off, or is not {_KINDS}")


def _parse_text(data: bytes, path: str) -> Message:
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
    message_type = graph_files.text_type(text)
    if message_type is None:
        raise VisualizableError(f"{path}: is damaged, or is not {_KINDS}")
    # Parsing text is slow, so a graph that is too large is refused first.
    building.check_size(len(_TEXT_NODE.findall(text)), path)
    try:
        message: Message = text_protos.parse(text, message_type)
    except text_protos.TextError as error:
        kind = message_type.__name__
        raise VisualizableError(f"{path}: is not a valid {kind} in text form: {error}") from None
    return message
