"""Patches that let a graph's `Keeper` take part in each save, restore and warm start.

Estimators and monitored sessions make savers of their own, so the class is patched, once. For a
graph without a keeper, every patch only calls TensorFlow's own function. No op is added: a restore
takes its keys from a constant, and that constant is fed.
"""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable, Mapping

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.walks import grouped
from visualizable._tensorflow import private
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.live import graph_state, live_values, objects
from visualizable._tensorflow.protos.restores import restore_ops
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph, Saver, Session

from . import key_lists
from .keeper import Keeper, keeper_of
from .lookup import KeysNotFound


@patches.declare(
    "`Saver.save`, `Saver.restore`, the removal of checkpoint files, and three functions of warm "
    "starting",
    "They stay from the import of a decorator or of decorated code, and pass on calls about other "
    "graphs.",
)
def SAVERS(edits: patches.Edits[None]) -> None:
    for owner, name, patch in (
        (tf.train.Saver, "save", _save),
        (tf.train.Saver, "restore", _restore),
        (private.checkpoint_management, "_delete_file_if_exists", _delete_file),
        (private.checkpoint_utils, "_init_from_checkpoint", _init_from_checkpoint),
        (private.warm_starting_util, "_get_grouped_variables", _grouped_variables),
        (private.warm_starting_util, "_warm_start_var_with_vocab", _warm_start_with_vocabulary),
    ):
        edits.wrap(owner, name, functools.partial(_patched, patch))


def _patched(patch: Callable[..., object], own: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(own)
    def patched(*args: object, **kwargs: object) -> object:
        return patch(own, *args, **kwargs)

    return patched


class _SaversSession(private.SessionInterface):  # type: ignore[misc]
    """A saver is given this in place of the user's session, with another `run`."""

    graph = run = None  # These hide the interface's own.

    def __init__(self, graph: Graph, run: Callable[..., object]) -> None:
        self.graph, self.run = graph, run


def _keeper_of(saver: Saver, session: Session) -> Keeper | None:
    return keeper_of(getattr(session, "graph", None)) if saver.saver_def else None


def _key_tensors(saver: Saver, graph: Graph) -> dict[str, list[str]]:
    """Find the constants from which a saver's restore ops take their keys."""
    last = graph.as_graph_element(saver.saver_def.restore_op_name)
    nodes = (op.node_def for op in graph_state.upstream(getattr(last, "op", last)))
    found = {op.keys_tensor: [one.place.key for one in op.tensors] for op in restore_ops(nodes)}
    return {tensor: keys for tensor, keys in found.items() if all(keys)}


def _save(
    own: Callable[..., str | None], saver: Saver, sess: Session, *args: object, **kwargs: object
) -> str | None:
    prefix = own(saver, _telling_keeper(saver, sess), *args, **kwargs)
    if prefix:
        key_lists.note_save(prefix)
    return prefix


def _telling_keeper(saver: Saver, sess: Session) -> object:
    """Return a session that tells its graph's keeper as soon as the checkpoint is written."""
    keeper = _keeper_of(saver, sess)
    if keeper is None or not isinstance(sess, private.SessionInterface):
        return sess

    def run(fetches: object, *feeds: object) -> object:
        result = sess.run(fetches, *feeds)
        if isinstance(fetches, str) and fetches == saver.saver_def.save_tensor_name:
            keeper.last_saved = tf.compat.as_str(result)
            keeper.saved(keeper.last_saved, _holders(saver, _key_tensors(saver, sess.graph)))
        return result

    return _SaversSession(sess.graph, run)


def _restore(own: Callable[..., object], saver: Saver, sess: Session, save_path: object) -> object:
    keeper = _keeper_of(saver, sess)
    if keeper is None or not isinstance(save_path, (str, bytes)):
        return own(saver, sess, save_path)
    tensors = _key_tensors(saver, sess.graph)
    try:
        stored = keeper.stored_keys(tf.compat.as_str(save_path), _holders(saver, tensors))
    except KeysNotFound as error:
        raise tf.errors.NotFoundError(None, None, str(error)) from None
    fed = {name: [stored.get(key, key) for key in keys] for name, keys in tensors.items()}
    feeding = _SaversSession(sess.graph, lambda fetches, feeds: sess.run(fetches, {**feeds, **fed}))
    return own(saver, feeding if stored else sess, save_path)


def _holders(saver: Saver, tensors: Mapping[str, list[str]]) -> dict[str, str]:
    given = saver._var_list if isinstance(saver._var_list, dict) else {}
    return {key: _holder(key, given.get(key)) for keys in tensors.values() for key in keys}


def _holder(key: str, held: Any) -> str:
    """Name the variable that a dictionary gives for a key. All else goes by the key itself."""
    held = held[0] if isinstance(held, list) and len(held) == 1 else held
    is_whole = live_values.is_variable(held) and objects.whole_name(held) is None
    return op_of(held.name) if is_whole else key


def _delete_file(own: Callable[..., object], filespec: str) -> None:
    own(filespec)
    checkpoint_files.remove_side_file(filespec)


def _warm_keys(checkpoint: str, holders: Mapping[str, str]) -> dict[str, str]:
    """Warm starting reads its keys as the graph is built, and raises `ValueError` for a bad one."""
    keeper = keeper_of(tf.get_default_graph())
    if keeper is None:
        return {}
    try:
        return keeper.stored_keys(checkpoint_files.latest_prefix(checkpoint), holders)
    except KeysNotFound as error:
        raise ValueError(str(error)) from None


def _init_from_checkpoint(own: Callable[..., object], checkpoint: str, assignment_map: Any) -> None:
    pairs = list(assignment_map.items() if hasattr(assignment_map, "items") else assignment_map)
    holders = {key: _holder(key, target) for key, target in pairs if not key.endswith("/")}
    stored = _warm_keys(checkpoint, holders)
    if not stored:
        own(checkpoint, assignment_map if hasattr(assignment_map, "items") else pairs)
        return
    # Two keys may stand for one that is stored, so they cannot share a dictionary.
    targets = grouped((stored.get(key, key), target) for key, target in pairs)
    for at in range(max(map(len, targets.values()))):
        own(checkpoint, {key: held[at] for key, held in targets.items() if at < len(held)})


def _grouped_variables(own: Callable[..., dict[str, object]], *args: object) -> dict[str, object]:
    """List a variable under its old name, if the caller's dictionaries know it by that."""
    found, given = own(*args), sys._getframe(2).f_locals
    renamer = name_request_hooks.renamer_of(tf.get_default_graph())
    options = ("var_name_to_prev_var_name", "var_name_to_vocab_info")
    mentioned = {name for option in options for name in given.get(option) or ()} - found.keys()
    old = {name: renamer.names.original(name) if renamer else name for name in found}
    return {old[name] if old[name] in mentioned else name: found[name] for name in found}


def _warm_start_with_vocabulary(
    own: Callable[..., object], var: object, *args: object, **kwargs: Any
) -> object:
    if "prev_ckpt" in kwargs and isinstance(var, list) and not kwargs.get("prev_tensor_name"):
        key = private.warm_starting_util._infer_var_name(var)
        kwargs["prev_tensor_name"] = _warm_keys(kwargs["prev_ckpt"], {key: key}).get(key)
    return own(var, *args, **kwargs)
