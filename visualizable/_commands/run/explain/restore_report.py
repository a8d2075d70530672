"""Why a restore failed, in place of the traceback that TensorFlow gives."""

from __future__ import annotations

import traceback

from visualizable._base.errors import VisualizableError
from visualizable._base.text import cite, shortened
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.building.building import view_of_graph
from visualizable._source.include import Include
from visualizable._tensorflow.formats.checkpoint_index import Index, read_index
from visualizable._tensorflow.keras import keras_files, keras_weights
from visualizable._tensorflow.live.frames import is_library_file
from visualizable._tools.diff.checkpoints.checkpoint_entries import Matched
from visualizable._tools.diff.checkpoints.checkpoint_graph_side import GraphSide
from visualizable._tools.diff.checkpoints.checkpoint_keras import against_model, misleading_name
from visualizable._tools.diff.checkpoints.checkpoint_keys import report_on_restore
from visualizable._tools.diff.checkpoints.checkpoint_object_side import match_objects
from visualizable._tools.diff.report.report import REMOVED
from visualizable._tools.diff.report.report_formats import as_message

from . import failed_runs
from .failed_restores import FailedRestore, ObjectRestore, WarmStart, load_behind, restore_behind

_LONGEST_CAUSE = 200


def comparison(error: BaseException, include: Include, folder: str) -> list[str]:
    """Return the lines on a failed restore, or none unless the keys are why the error arose."""
    try:
        explained = _failed_restore(error) or _failed_load(error)
    except VisualizableError:  # The checkpoint cannot be read, which TensorFlow's error says.
        return []
    if explained is None:
        return []
    path, lines = explained
    frames = _users_frames(error, include)[-1:]
    places = (f", at {cite(frame.filename, frame.lineno or 0, folder)}" for frame in frames)
    return [f"the checkpoint {path} could not be restored{''.join(places)}.", *lines]


def _failed_restore(error: BaseException) -> tuple[str, list[str]] | None:
    restore = restore_behind(error)
    if restore is None:
        return None
    index = read_index(restore.prefix)
    report = report_on_restore(index, _matched(restore, index))
    needs_all_keys = isinstance(restore, ObjectRestore) and restore.needs_all_keys
    is_why = any(needs_all_keys or change.kind != REMOVED for change in report.changes)
    return (restore.prefix, as_message(report)) if is_why else None


def _failed_load(error: BaseException) -> tuple[str, list[str]] | None:
    load = load_behind(error)
    file = keras_files.read_path(load.path) if load else None
    if load is None or file is None:
        return None
    stored = keras_weights.read(file)
    report = against_model(stored, load.model, by_name=load.by_name)
    lines = as_message(report) if report.changes else [*misleading_name(stored, load.model)]
    return (load.path, lines) if lines else None


def comparison_behind(error: BaseException, include: Include, folder: str) -> list[str]:
    """Return the lines on a failed restore that the script turned into an exit or its own error."""
    for link, was_handled in failed_runs.chain_of(error):
        if was_handled and not isinstance(error, SystemExit):
            break  # The script went on without the checkpoint, and then failed at something else.
        lines = comparison(link, include, folder)
        if lines:
            return lines
    return []


def short_traceback(error: BaseException, include: Include) -> list[str]:
    """Return a traceback that has only the user's frames, and the first line of the error."""
    frames = "".join(traceback.format_list(_users_frames(error, include))).splitlines()
    cause = str(error).strip().partition("\n")[0]
    said = f"{type(error).__name__}: {shortened(cause, _LONGEST_CAUSE)}"
    return ["Traceback (most recent call last, without the frames of libraries):", *frames, said]


def _users_frames(error: BaseException, include: Include) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [
        frame
        for frame in frames
        if frame.filename in include and not is_library_file(frame.filename)
    ]


def _matched(restore: FailedRestore, index: Index) -> Matched:
    if isinstance(restore, ObjectRestore):
        return match_objects(restore.root, index, is_restored_so=True)
    side = GraphSide(Analysis(view_of_graph(restore.graph)), index)
    if isinstance(restore, WarmStart):
        matched = side.match_live(restore.asked)
        return matched._replace(keys=matched.keys._replace(noun="the warm start"))
    return side.of_saver(restore.path_op)
