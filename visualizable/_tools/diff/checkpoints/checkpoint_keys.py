"""A checkpoint against a graph, a model or another checkpoint."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at
from visualizable._graph.analysis.analysis import Analysis, analysis_of
from visualizable._graph.view.targets import view
from visualizable._naming.checkpoints import side_file
from visualizable._tensorflow import private
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.formats.checkpoint_index import Index, read_index
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import live_values
from visualizable._tools.diff.report.report import Report

from .checkpoint_entries import Matched, stored_keys
from .checkpoint_graph_side import GraphSide, keys_of_variables
from .checkpoint_keras import compare_weights
from .checkpoint_object_side import match_objects, variables_in
from .checkpoint_paths import checkpoint_prefix
from .checkpoint_report import report_on

_ONLY_KEYS = "Only the keys were compared, with their shapes and dtypes."


def compare_checkpoints(before: object, after: object) -> Report | None:
    """Compare the keys of two targets, or return None if neither is a checkpoint."""
    report = compare_weights(before, after)
    if report is not None:
        return replace(report, notes=(*report.notes, _ONLY_KEYS))
    first, second = prefixes = checkpoint_prefix(before), checkpoint_prefix(after)
    if first is not None and second is not None:
        report = _between_checkpoints(read_index(first), read_index(second))
    elif first is not None:
        report = _against_target(read_index(first), after, is_first=True)
    elif second is not None:
        report = _against_target(read_index(second), before, is_first=False)
    else:
        return None
    metas = [prefix + ".meta" for prefix in prefixes if prefix is not None]
    has_graphs = all(files_at(meta).is_file(meta) for meta in metas)
    hint = f" To compare the graphs, pass {' and '.join(metas)}." if has_graphs else ""
    return replace(report, notes=(*report.notes, _ONLY_KEYS + hint))


def report_on_restore(index: Index, matched: Matched, is_first: bool = True) -> Report:
    """Compare a checkpoint with what a restore asks of it. `is_first` says on which side it is."""
    stored, found = stored_keys(index), matched.stored_as.items()
    if is_first:
        report = report_on(stored, matched.keys, ((there, key) for key, there in found))
    else:
        report = report_on(matched.keys, stored, found)
    return replace(report, notes=(*matched.notes, *report.notes))


def _against_target(index: Index, target: object, is_first: bool) -> Report:
    matched, analysis = _match(index, target)
    report = report_on_restore(index, matched, is_first)
    return replace(report, after=analysis) if is_first else replace(report, before=analysis)


def _match(index: Index, target: object) -> tuple[Matched, Analysis | None]:
    """Match the keys of any target, and return them with the analysis of its graph, if known."""
    if not isinstance(target, private.AutoTrackable):  # It is no module, layer or Checkpoint.
        analysis = analysis_of(view(target))
        return GraphSide(analysis, index).nearest(), analysis
    held = [found.variable for found in variables_in(target)]
    ops = list(map(live_values.op_of, held))
    if index.objects is None and ops and all(ops):  # A `Saver` would restore these, in their graph.
        graph = ops[0].graph
        analysis = analysis_of(view(graph))
        return GraphSide(analysis, index).match_live(keys_of_variables(held, graph)), analysis
    matched = match_objects(target, index)
    # Only a page needs the graph, and a model may not know the inputs to trace one on.
    with contextlib.suppress(VisualizableError):
        if keras_frames.is_layer(target):
            return matched, analysis_of(view(target))
    return matched, None


def _between_checkpoints(first: Index, second: Index) -> Report:
    """Pair the keys as they are, or else as a whole set by their plain names, if more match so."""
    old, new = _by_plain_name(first), _by_plain_name(second)
    as_stored = [(key, key) for key in first.types if key in second.types]
    by_name = [(old[name], new[name]) for name in old if name in new]
    are_objects = first.objects is not None and second.objects is not None
    pairs = as_stored if are_objects else max(as_stored, by_name, key=len)
    sides = stored_keys(first, "the first checkpoint"), stored_keys(second, "the second checkpoint")
    notes = []
    if (first.objects is None) != (second.objects is None):
        notes.append(
            "One checkpoint is keyed by names and the other by attributes, so they were compared "
            "by the names that the variables had."
        )
    elif pairs is by_name:
        notes.append("The keys were compared as they are without the decorators.")
    report = report_on(*sides, pairs)
    return replace(report, notes=(*notes, *report.notes))


def _by_plain_name(index: Index) -> dict[str, str]:
    """Return a checkpoint's keys, by the names under which undecorated code's `Saver` asks."""
    if index.objects is not None:
        names = checkpoint_files.stored_names(index.prefix) or {}
        return {name: key for name, key in names.items() if name != key}
    side = side_file.read(index.prefix)
    return {side.plain_keys.get(key, key) if side else key: key for key in index.types}
