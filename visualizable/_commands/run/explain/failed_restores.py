"""Which restore failed, and from which checkpoint, as an exception's frames tell."""

from __future__ import annotations

import inspect
import os
import traceback
from typing import Any, Iterator, Mapping, NamedTuple, Sequence, Union

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.restores import restore_ops
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph, KerasLayer, Operation, Saver, Session, Variable
from visualizable._tools.diff.checkpoints import saver_keys
from visualizable._tools.diff.checkpoints.saver_keys import Asked

from . import failed_runs


class SaverRestore(NamedTuple):
    """A run of the restore ops that take their path from one op of a graph."""

    prefix: str
    graph: Graph
    path_op: str


class WarmStart(NamedTuple):
    """A call of `init_from_checkpoint`, which `warm_start` also makes."""

    prefix: str
    graph: Graph
    asked: Sequence[Asked]


class ObjectRestore(NamedTuple):
    """A restore of objects, or an assertion about one."""

    prefix: str
    root: object
    needs_all_keys: bool = False


class WeightsLoad(NamedTuple):
    """A call of Keras's `load_weights` on a file of its own, rather than a checkpoint."""

    path: str
    model: KerasLayer
    by_name: bool


FailedRestore = Union[SaverRestore, WarmStart, ObjectRestore]


def restore_behind(error: BaseException) -> FailedRestore | None:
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
            return ObjectRestore(_text(local["save_path"]), owner._graph_view.root)
        if name.startswith("assert_") and type(owner).__name__ == "CheckpointLoadStatus":
            objects = getattr(owner, "_object_graph_view", None) or owner._graph_view
            prefix = _text(owner._checkpoint.save_path_string)
            return ObjectRestore(prefix, objects.root, name == "assert_consumed")
    op = getattr(error, "op", None)
    return _initializer(op) if isinstance(op, tf.Operation) else None


def load_behind(error: BaseException) -> WeightsLoad | None:
    """Return the `load_weights` within which this very error was raised, or else None."""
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
            return WeightsLoad(_text(path), model, bool(by_name)) if is_path else None
    return None


def _text(path: object) -> str:
    return str(tf.compat.as_str(tf.compat.path_to_str(path)))


def _saver_restore(saver: Saver, session: Session | None, path: object) -> SaverRestore | None:
    if session is None or not path or not saver.saver_def:
        return None
    return SaverRestore(_text(path), session.graph, op_of(saver.saver_def.filename_tensor_name))


def _initializer(op: Operation) -> WarmStart | None:
    """A warm start finds out only when its initializers run that a dtype or shape does not fit."""
    while op.type in op_kinds.ASSIGNMENTS or op.type == "Identity":
        op = op.inputs[-1].op
    if op.type != "RestoreV2" or op.inputs[0].op.type != "Const":
        return None
    restores = restore_ops(op.graph.as_graph_def().node)
    path = next(restore.path for restore in restores if restore.name == op.name)
    alike = (restore for restore in restores if restore.path == path)
    return WarmStart(path, op.graph, [key for one in alike for key in saver_keys.keys_of_op(one)])


def _warm_start(
    checkpoint: str, given: Any, stores: Sequence[Mapping[str, Variable]]
) -> WarmStart | None:
    """`stores` has the variables of `get_variable`, if TensorFlow got as far as to need them."""
    pairs = list(given.items() if hasattr(given, "items") else given)
    stored = [variable for store in stores for variable in store.values()]
    variables = filter(
        live_values.is_variable, tf.nest.flatten([[held for _, held in pairs], stored])
    )
    op = next(filter(None, map(live_values.op_of, variables)), None)
    if op is None:
        return None
    known = saver_keys.keys_of_variables(stored or op.graph.get_collection("variables"), op.graph)
    asked = [key for name, held in pairs for key in _assigned(name, held, known, op.graph)]
    return WarmStart(checkpoint_files.latest_prefix(checkpoint), op.graph, asked)


def _assigned(key: str, target: object, known: Sequence[Asked], graph: Graph) -> Iterator[Asked]:
    """Yield what one pair of an assignment map asks for: a variable, its parts or a whole scope."""
    if not isinstance(target, str):
        named = saver_keys.keys_of_variables(tf.nest.flatten(target), graph)
    else:
        named = [variable for variable in known if variable.key == target]
    yield from (variable._replace(key=key) for variable in named)
    if isinstance(target, str) and not named and key.endswith("/"):
        scope = target.rpartition("/")[0]
        start, stored_start = f"{scope}/" if scope else "", "" if key == "/" else key
        inside = (variable for variable in known if variable.key.startswith(start))
        yield from (found._replace(key=stored_start + found.key[len(start) :]) for found in inside)
