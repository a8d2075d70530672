"""Hooks for programs that match their variables' names against a checkpoint's keys by themselves.

A reader that the program opens also answers to the live names of the graphs in use. It keeps all
stored keys, so that code which goes by `original_name` or by a literal key finds them.
"""

from __future__ import annotations

import functools
import os
import sys
import weakref
from collections import ChainMap
from types import FrameType
from typing import Any, Callable, ClassVar, Collection, Hashable, Mapping

import tensorflow.compat.v1 as tf

from . import checkpoint_files, frames, private
from .interception import Arguments, intercept
from .saver_hooks import Alias, Keeper, KeysNotFound, keeper_of

_ON_BEHALF = ("load_checkpoint", "list_variables", "load_variable", "_handle", "_forward")
_sessions: weakref.WeakSet[Any] = weakref.WeakSet()
_listings: dict[str, set[str]] = {}  # the names that the program last got, by checkpoint


class _Listed:
    """The keys that were listed for each graph. Those before the first session are for all."""

    for_all: ClassVar[set[str]] = set()
    by_graph: ClassVar[weakref.WeakKeyDictionary[Any, set[str]]] = weakref.WeakKeyDictionary()
    has_had_session = False


@functools.lru_cache(maxsize=None)
def install() -> None:
    """Patch once. A program may read a checkpoint before it builds, so this precedes any graph."""
    for path in private.NEW_READERS:
        intercept(f"tensorflow.python.{path}", _new_reader)
    start = private.BaseSession.__init__

    @functools.wraps(start)
    def start_and_note(session: Any, *args: Any, **kwargs: Any) -> None:
        start(session, *args, **kwargs)
        _sessions.add(session)
        _Listed.has_had_session = True

    private.BaseSession.__init__ = start_and_note


def was_listed(key: str) -> bool:
    """Tell whether the program holds a list of keys with this one, to match names against later."""
    return key in _Listed.for_all or key in _Listed.by_graph.get(tf.get_default_graph(), ())


def check_listing(
    prefix: str, keeper: Keeper, asked: Collection[str], stamp: Hashable = None
) -> None:
    """Refuse to load some variables, if others are left out for a list that lacked their names."""
    listed = _listings.get(os.path.abspath(prefix))
    if listed is None:
        return
    unlisted = keeper.aliases(prefix, stamp or checkpoint_files.stamp(prefix)).keys() - listed
    if not unlisted.isdisjoint(asked):
        del _listings[os.path.abspath(prefix)]  # The program does not choose by that list.
    elif unlisted:
        raise KeysNotFound(
            f"{min(unlisted)} is left out, though checkpoint {prefix} holds it under another key. "
            "The keys were listed before that variable was made, or outside its graph, so its name "
            "could not match. List them after building the graph, in `with graph.as_default():`."
        )


def _new_reader(real: Callable[..., Any], arguments: Arguments) -> Any:
    (path,) = arguments.values()
    reader = real(path)
    return _Reader(reader, tf.compat.as_str(path)) if _is_users(sys._getframe(1)) else reader


def _is_users(frame: FrameType | None) -> bool:
    """Tell whether a reader goes to the user's code or to slim, and not to TensorFlow or to us."""
    while frame and frame.f_code.co_name in _ON_BEHALF and _is_in_library(frame):
        frame = frame.f_back
    return frame is None or not _is_in_library(frame)


def _is_in_library(frame: FrameType) -> bool:
    return frames.is_op_library(frame.f_code) or frames.is_ours(frame.f_code)


def _keepers() -> list[Keeper]:
    """List the keepers of the default graph, and of the graphs of open sessions."""
    graphs = [session.graph for session in list(_sessions) if not session._closed]
    keepers = map(keeper_of, dict.fromkeys([tf.get_default_graph(), *graphs]))
    return [keeper for keeper in keepers if keeper is not None]


class _Reader:
    """A `CheckpointReader` that knows each variable by its live name too."""

    def __init__(self, reader: Any, prefix: str) -> None:
        self._reader, self._prefix = reader, prefix
        self._stamp = functools.lru_cache(maxsize=1)(lambda: checkpoint_files.stamp(prefix))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    def has_tensor(self, tensor_str: Any) -> bool:
        is_alias = tf.compat.as_str(tensor_str) in self._aliases(_keepers())
        return is_alias or self._reader.has_tensor(tensor_str)

    def get_tensor(self, tensor_str: Any) -> Any:
        name = tf.compat.as_str(tensor_str)
        key, doubt = self._aliases(_keepers()).get(name, (name, ""))
        try:
            for keeper in self._loaders():
                if keeper.has_variable(name):
                    check_listing(self._prefix, keeper, [name], self._stamp())
        except KeysNotFound as error:
            doubt = str(error)
        if doubt:
            raise tf.errors.NotFoundError(None, None, doubt)
        return self._reader.get_tensor(key)

    def get_variable_to_shape_map(self) -> dict[str, Any]:
        return self._listed(self._reader.get_variable_to_shape_map())

    def get_variable_to_dtype_map(self) -> dict[str, Any]:
        return self._listed(self._reader.get_variable_to_dtype_map())

    def _listed(self, stored: dict[str, Any]) -> dict[str, Any]:
        for_graph = _Listed.by_graph.setdefault(tf.get_default_graph(), set())
        (for_graph if _Listed.has_had_session else _Listed.for_all).update(stored)
        aliases = self._aliases(self._loaders()).items()
        listed = {**stored, **{name: stored[key] for name, (key, _) in aliases if key in stored}}
        _listings[os.path.abspath(self._prefix)] = set(listed)
        return listed

    def _loaders(self) -> list[Keeper]:
        """Leave out the graph that has just saved this. It lists the keys to see what it wrote."""
        return [keeper for keeper in _keepers() if keeper.last_saved != self._prefix]

    def _aliases(self, keepers: list[Keeper]) -> Mapping[str, Alias]:
        return ChainMap(*(keeper.aliases(self._prefix, self._stamp()) for keeper in keepers))
