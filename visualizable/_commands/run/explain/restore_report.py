"""Why a restore failed, as an exception's frames tell, in place of TensorFlow's traceback."""

from __future__ import annotations

import inspect
import os
import traceback
from functools import partial
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError
from visualizable._base.text import cite, shortened
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.building.building import view_of_graph
from visualizable._source.include import Include
from visualizable._tensorflow.formats.checkpoint_files import latest_prefix
from visualizable._tensorflow.formats.checkpoint_index import Index, read_index
from visualizable._tensorflow.keras import keras_files, keras_frames, keras_weights
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.live.frames import is_library_file
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.restores import restore_ops
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph, KerasLayer, Operation, Saver, Session, Variable
from visualizable._tools.diff.checkpoints import checkpoint_graph_side
from visualizable._tools.diff.checkpoints.checkpoint_entries import Matched
from visualizable._tools.diff.checkpoints.checkpoint_graph_side import Asked, keys_of_variables
from visualizable._tools.diff.checkpoints.checkpoint_keras import against_model, misleading_name
from visualizable._tools.diff.checkpoints.checkpoint_keys import report_on_restore
from visualizable._tools.diff.checkpoints.checkpoint_object_side import match_objects
from visualizable._tools.diff.report.report import REMOVED
from visualizable._tools.diff.report.report_formats import as_message

from . import failed_runs

_LONGEST_CAUSE = 200


class _Restore(NamedTuple):
    """A restore by a `Saver`, a warm start, a restore of objects or an assertion about one."""

    prefix: str
    match: Callable[[Index], Matched]
    needs_all_keys: bool = False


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
    frames = (one for one in traceback.extract_tb(error.__traceback__) if one.filename in include)
    return [frame for frame in frames if not is_library_file(frame.filename)]


def _failed_restore(error: BaseException) -> tuple[str, list[str]] | None:
    restore = _restore_behind(error)
    if restore is None:
        return None
    index = read_index(restore.prefix)
    report = report_on_restore(index, restore.match(index))
    is_why = any(restore.needs_all_keys or change.kind != REMOVED for change in report.changes)
    return (restore.prefix, as_message(report)) if is_why else None


def _restore_behind(error: BaseException) -> _Restore | None:
    """Return the restore within which this very error was raised, or None if there is none."""
    callers = failed_runs.frames_of(error)
    stores = [frame.f_locals["store_vars"] for frame in callers if "store_vars" in frame.f_locals]
    for frame in reversed(callers):
        name, local = frame.f_code.co_name, frame.f_locals
        owner: Any = local.get("self")
        if name == "init_from_checkpoint":
            return _warm_start(local["ckpt_dir_or_file"], local["assignment_map"], stores)
        # Where the keys are looked up by our own hook, TensorFlow's `restore` is never reached.
        saver = local.get("saver", owner) if name in ("restore", "_restore") else None
        if isinstance(saver, tf.train.Saver):
            return _saver_restore(saver, local["sess"], local["save_path"])
        if name == "restore" and hasattr(owner, "_graph_view") and local.get("save_path"):
            return _object_restore(local["save_path"], owner._graph_view.root)
        if name.startswith("assert_") and type(owner).__name__ == "CheckpointLoadStatus":
            objects = getattr(owner, "_object_graph_view", None) or owner._graph_view
            restore = _object_restore(owner._checkpoint.save_path_string, objects.root)
            return restore._replace(needs_all_keys=name == "assert_consumed")
    op = getattr(error, "op", None)
    return _initializer(op) if isinstance(op, tf.Operation) else None


def _text(path: object) -> str:
    return str(tf.compat.as_str(tf.compat.path_to_str(path)))


def _side(graph: Graph, index: Index) -> checkpoint_graph_side.GraphSide:
    return checkpoint_graph_side.GraphSide(Analysis(view_of_graph(graph)), index)


def _saver_restore(saver: Saver, session: Session | None, path: object) -> _Restore | None:
    if session is None or not path or not saver.saver_def:
        return None
    path_op = op_of(saver.saver_def.filename_tensor_name)
    return _Restore(_text(path), lambda index: _side(session.graph, index).of_saver(path_op))


def _object_restore(path: object, root: object) -> _Restore:
    return _Restore(_text(path), partial(match_objects, root, is_restored_so=True))


def _match_warm_start(graph: Graph, asked: Sequence[Asked], index: Index) -> Matched:
    matched = _side(graph, index).match_live(asked)
    return matched._replace(keys=matched.keys._replace(noun="the warm start"))


def _initializer(op: Operation) -> _Restore | None:
    """A warm start finds out only when its initializers run that a dtype or shape does not fit."""
    while op.type in op_kinds.ASSIGNMENTS or op.type == "Identity":
        op = op.inputs[-1].op
    if op.type != "RestoreV2" or op.inputs[0].op.type != "Const":
        return None
    restores = restore_ops(op.graph.as_graph_def().node)
    path = next(restore.path for restore in restores if restore.name == op.name)
    asked = checkpoint_graph_side.keys_of_ops(one for one in restores if one.path == path)
    return _Restore(path, partial(_match_warm_start, op.graph, asked))


def _warm_start(
    checkpoint: str, given: Any, stores: Sequence[Mapping[str, Variable]]
) -> _Restore | None:
    """`stores` has the variables of `get_variable`, if TensorFlow got as far as to need them."""
    pairs = list(given.items() if hasattr(given, "items") else given)
    stored = [variable for store in stores for variable in store.values()]
    targets = tf.nest.flatten([[held for _, held in pairs], stored])
    variables = filter(live_values.is_variable, targets)
    op = next(filter(None, map(live_values.op_of, variables)), None)
    if op is None:
        return None
    known = keys_of_variables(stored or op.graph.get_collection("variables"), op.graph)
    asked = [key for name, held in pairs for key in _assigned(name, held, known, op.graph)]
    return _Restore(latest_prefix(checkpoint), partial(_match_warm_start, op.graph, asked))


def _assigned(key: str, target: object, known: Sequence[Asked], graph: Graph) -> Iterator[Asked]:
    """Yield what one pair of an assignment map asks for: a variable, its parts or a whole scope."""
    if not isinstance(target, str):
        named = keys_of_variables(tf.nest.flatten(target), graph)
    else:
        named = [variable for variable in known if variable.key == target]
    yield from (variable._replace(key=key) for variable in named)
    if isinstance(target, str) and not named and key.endswith("/"):
        scope = target.rpartition("/")[0]
        start, stored_start = f"{scope}/" if scope else "", "" if key == "/" else key
        inside = (variable for variable in known if variable.key.startswith(start))
        yield from (found._replace(key=stored_start + found.key[len(start) :]) for found in inside)


def _failed_load(error: BaseException) -> tuple[str, list[str]] | None:
    """Explain the `load_weights` of a Keras file within which this very error was raised."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    for frame in filter(keras_frames.is_keras, frames):
        name, local = frame.f_code.co_name, frame.f_locals
        # Keras drops its frames from a traceback, apart from that of the wrapper which does so.
        if name == "error_handler" and getattr(local.get("fn"), "__name__", "") == "load_weights":
            name = "load_weights"
            parameters = inspect.signature(local["fn"]).parameters
            local = {**dict(zip(parameters, local["args"])), **local["kwargs"]}
        model, path = local.get("self", local.get("model")), local.get("filepath")
        if name == "load_weights" and model is not None and keras_frames.is_layer(model):
            by_name = local.get("by_name") or local.get("kwargs", {}).get("by_name")
            is_path = isinstance(path, (str, os.PathLike))
            return _against_file(_text(path), model, bool(by_name)) if is_path else None
    return None


def _against_file(path: str, model: KerasLayer, by_name: bool) -> tuple[str, list[str]] | None:
    file = keras_files.read_path(path)
    if file is None:
        return None
    stored = keras_weights.read(file)
    report = against_model(stored, model, by_name=by_name)
    lines = as_message(report) if report.changes else [*misleading_name(stored, model)]
    return (path, lines) if lines else None
