"""These hooks let a graph's `Keeper` take part in each save, restore and warm start.

Estimators and monitored sessions make savers of their own, so the class is patched, once. For a
graph without a keeper, every patch only calls TensorFlow's own function. No op is added: a restore
takes its keys from a constant, and that constant is fed.
"""

from __future__ import annotations

import abc
import functools
import sys
from collections import defaultdict
from types import FrameType
from typing import Any, Callable, Hashable, Mapping, NamedTuple

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.live import frames, graph_state, live_values, objects

from . import key_lists

_MARK = "_visualizable_keeper"


class KeysNotFound(Exception):
    """A checkpoint has no value that is known to belong to some of the keys."""


class Alias(NamedTuple):
    """The stored key that a variable's live name stands for."""

    key: str  # or "" for a new variable, whose name the checkpoint has for another
    doubt: str  # why its value must not be read, or ""
    is_listed: bool = True


class Keeper(abc.ABC):
    """Whatever looks after the checkpoints of one graph.

    Each `holders` maps some keys to the names of the variables whose values they stand for.
    """

    last_saved = ""  # the prefix of the graph's latest save

    @abc.abstractmethod
    def made_variable(self, builder: FrameType) -> None:
        """Note the variable that this frame of TensorFlow's has just built."""

    @abc.abstractmethod
    def has_variable(self, name: str) -> bool:
        """Say whether this is the live name of a variable."""

    @abc.abstractmethod
    def saved(self, prefix: str, holders: Mapping[str, str]) -> None:
        """Note that a checkpoint has been written, and is about to be announced as the latest."""

    @abc.abstractmethod
    def stored_keys(self, prefix: str, holders: Mapping[str, str]) -> dict[str, str]:
        """Return the keys to read in place of those asked for, or raise `KeysNotFound`."""

    @abc.abstractmethod
    def found_keys(self, prefix: str, holders: Mapping[str, str]) -> dict[str, str | None]:
        """Return the name under which a restore would find each key, or None where it would not."""

    @abc.abstractmethod
    def aliases(self, prefix: str, stamp: Hashable) -> dict[str, Alias]:
        """Return the variables that a checkpoint holds, but not under their live names.

        The answer is kept while `stamp` stays the same, as a program asks once for each variable.
        """


def install(graph: Any, keeper: Keeper) -> None:
    """Give a graph its keeper."""
    patch_once()
    add_to_collections = graph.add_to_collections

    def add_and_note(names: Any, value: Any) -> None:
        add_to_collections(names, value)  # Each variable does this once it is made.
        builder = sys._getframe(1).f_back if live_values.is_variable(value) else None
        if builder is not None and frames.builds_variable(builder.f_code):
            keeper.made_variable(builder)

    setattr(graph, _MARK, keeper)
    graph.add_to_collections = add_and_note
    key_lists.guard(graph, keeper)


@functools.lru_cache(maxsize=None)
def patch_once() -> None:
    """Patch the savers of all graphs."""
    for owner, name, patch in (
        (tf.train.Saver, "save", _save),
        (tf.train.Saver, "restore", _restore),
        (private.checkpoint_management, "_delete_file_if_exists", _delete_file),
        (private.checkpoint_utils, "_init_from_checkpoint", _init_from_checkpoint),
        (private.warm_starting_util, "_get_grouped_variables", _grouped_variables),
        (private.warm_starting_util, "_warm_start_var_with_vocab", _warm_start_with_vocabulary),
    ):
        setattr(owner, name, _patched(getattr(owner, name), patch))


def _patched(own: Callable[..., Any], patch: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(own)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return patch(own, *args, **kwargs)

    return patched


class _Session(private.SessionInterface):  # type: ignore[misc]
    """A saver is given this in place of the user's session, with another `run`."""

    graph = run = None  # These hide the interface's own.

    def __init__(self, graph: Any, run: Callable[..., Any]) -> None:
        self.graph, self.run = graph, run


def keeper_of(graph: Any) -> Keeper | None:
    """Return the keeper of a graph, or None if no decorated code has run in it."""
    return getattr(graph, _MARK, None)


def _keeper_of(saver: Any, session: Any) -> Keeper | None:
    return keeper_of(getattr(session, "graph", None)) if saver.saver_def else None


def _key_tensors(saver: Any, graph: Any) -> dict[Any, list[str]]:
    """Find the constants from which a saver's restore ops take their keys."""
    found, restore = {}, graph.as_graph_element(saver.saver_def.restore_op_name)
    for op in graph_state.upstream(getattr(restore, "op", restore)):
        if op.type == "RestoreV2" and op.inputs[1].op.type == "Const":
            keys = tf.make_ndarray(op.inputs[1].op.get_attr("value"))
            found[op.inputs[1].name] = [key.decode() for key in keys]
    return found


def _save(own: Callable[..., Any], saver: Any, sess: Any, *args: Any, **kwargs: Any) -> Any:
    prefix = own(saver, _telling_keeper(saver, sess), *args, **kwargs)
    if prefix:
        key_lists.note_save(prefix)
    return prefix


def _telling_keeper(saver: Any, sess: Any) -> Any:
    """Return a session that tells its graph's keeper as soon as the checkpoint is written."""
    keeper = _keeper_of(saver, sess)
    if keeper is None or not isinstance(sess, private.SessionInterface):
        return sess

    def run(fetches: Any, *feeds: Any) -> Any:
        result = sess.run(fetches, *feeds)
        if isinstance(fetches, str) and fetches == saver.saver_def.save_tensor_name:
            keeper.last_saved = tf.compat.as_str(result)
            keeper.saved(keeper.last_saved, _holders(saver, _key_tensors(saver, sess.graph)))
        return result

    return _Session(sess.graph, run)


def _restore(own: Callable[..., Any], saver: Any, sess: Any, save_path: Any) -> Any:
    keeper = _keeper_of(saver, sess)
    if keeper is None or not isinstance(save_path, (str, bytes)):
        return own(saver, sess, save_path)
    tensors = _key_tensors(saver, sess.graph)
    try:
        stored = keeper.stored_keys(tf.compat.as_str(save_path), _holders(saver, tensors))
    except KeysNotFound as error:
        raise tf.errors.NotFoundError(None, None, str(error)) from None
    fed = {name: [stored.get(key, key) for key in keys] for name, keys in tensors.items()}
    feeding = _Session(sess.graph, lambda fetches, feeds: sess.run(fetches, {**feeds, **fed}))
    return own(saver, feeding if stored else sess, save_path)


def _holders(saver: Any, tensors: Mapping[Any, list[str]]) -> dict[str, str]:
    given = saver._var_list if isinstance(saver._var_list, dict) else {}
    return {key: _holder(key, given.get(key)) for keys in tensors.values() for key in keys}


def _holder(key: str, held: Any) -> str:
    """Name the variable that a dictionary gives for a key. All else goes by the key itself."""
    held = held[0] if isinstance(held, list) and len(held) == 1 else held
    is_whole = live_values.is_variable(held) and objects.whole_name(held) is None
    return str(held.name).partition(":")[0] if is_whole else key


def _delete_file(own: Callable[..., Any], filespec: str) -> None:
    own(filespec)
    checkpoint_files.remove_side_file(filespec)


def _warm_keys(checkpoint: Any, holders: Mapping[str, str]) -> dict[str, str]:
    """Warm starting reads its keys as the graph is built, and raises `ValueError` for a bad one."""
    keeper = keeper_of(tf.get_default_graph())
    try:
        return (
            keeper.stored_keys(checkpoint_files.latest_prefix(checkpoint), holders)
            if keeper
            else {}
        )
    except KeysNotFound as error:
        raise ValueError(str(error)) from None


def _init_from_checkpoint(own: Callable[..., Any], checkpoint: Any, assignment_map: Any) -> None:
    pairs = list(assignment_map.items() if hasattr(assignment_map, "items") else assignment_map)
    holders = {key: _holder(key, target) for key, target in pairs if not key.endswith("/")}
    stored = _warm_keys(checkpoint, holders)
    if not stored:
        own(checkpoint, assignment_map if hasattr(assignment_map, "items") else pairs)
        return
    # Two keys may stand for one that is stored, so they cannot share a dictionary.
    targets = defaultdict(list)
    for key, target in pairs:
        targets[stored.get(key, key)].append(target)
    for turn in range(max(map(len, targets.values()))):
        own(checkpoint, {key: held[turn] for key, held in targets.items() if turn < len(held)})


def _grouped_variables(own: Callable[..., Any], *args: Any) -> dict[str, Any]:
    """List a variable under its old name, if the caller's dictionaries know it by that."""
    grouped, given = own(*args), sys._getframe(2).f_locals
    renamer = name_request_hooks.renamer_of(tf.get_default_graph())
    options = ("var_name_to_prev_var_name", "var_name_to_vocab_info")
    mentioned = {name for option in options for name in given.get(option) or ()} - grouped.keys()
    old = {name: renamer.names.original(name) if renamer else name for name in grouped}
    return {old[name] if old[name] in mentioned else name: grouped[name] for name in grouped}


def _warm_start_with_vocabulary(
    own: Callable[..., Any], var: Any, *args: Any, **kwargs: Any
) -> Any:
    if "prev_ckpt" in kwargs and isinstance(var, list) and not kwargs.get("prev_tensor_name"):
        key = private.warm_starting_util._infer_var_name(var)
        kwargs["prev_tensor_name"] = _warm_keys(kwargs["prev_ckpt"], {key: key}).get(key)
    return own(var, *args, **kwargs)
