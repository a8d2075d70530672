"""The graph at a path. Only one that another program saved takes TensorFlow to read."""

from __future__ import annotations

import errno
import glob
import os
from typing import Mapping

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._base.files import files_at, has_scheme
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.log import reader
from visualizable._graph.view.log.labels import FACTS_FILE
from visualizable._tensorflow.installation import require_supported
from visualizable._tensorflow.keras import keras_files

_STATE_START = b"model_checkpoint_path"


def load(path: str, inputs: Mapping[str, object] | None = None) -> Contents:
    """Read the graph at a path, whichever kind of file or folder holds it.

    `inputs` serve a Keras file that states no shapes for its own.
    """
    if not path:
        raise ArgumentError("the path is empty")
    with reader.errors_named(path):
        files, (folder, name) = files_at(path), os.path.split(path)
        if name == FACTS_FILE and not files.is_folder(path):
            return reader.read(folder or ".")
        if name == "checkpoint" and files.is_file(path):  # It stands for the folder that it is in.
            is_state = files.read(path, len(_STATE_START)) == _STATE_START
            path = (folder or ".") if is_state else path
        names = files.names(path) if files.is_folder(path) else []
        is_model = keras_files.is_model_folder(names) or set(names) & set(reader.SAVED_MODEL)
        runs = {} if is_model else reader.stored_runs(path)
        if runs:
            return reader.read_default(path, runs)
        require_tensorflow_for(path)
        from .saved_graphs import load_saved

        return load_saved(path, inputs)


def load_run(folder: str) -> Contents:
    """Read the graph in this very folder, whatever the folders inside it hold."""
    with reader.errors_named(folder):
        names = files_at(folder).names(folder)
        if FACTS_FILE in names:
            return reader.read(folder)
        require_tensorflow_for(folder)
        from .saved_graphs import view_of_log

        return view_of_log(reader.last_logged(folder, names, faults=[]), folder)


def require_tensorflow_for(path: str) -> None:
    """Import TensorFlow to read a path. Without it, tell a mistyped path from one that needs it."""
    try:
        require_supported(f"{path}, which is no log of visualizable's")
    except ImportError:
        if has_scheme(path) or glob.glob(glob.escape(path) + "*"):  # A checkpoint is a prefix.
            raise
        raise VisualizableError(f"{path}: {os.strerror(errno.ENOENT)}") from None
