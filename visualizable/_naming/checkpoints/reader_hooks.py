"""Hooks for programs that match their variables' names against a checkpoint's keys by themselves.

A reader that the program opens also answers to the live names of the graphs in use. It keeps all
stored keys, so that code which goes by `original_name` or by a literal key finds them.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections import ChainMap
from types import FrameType
from typing import Any, Callable, Mapping

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._tensorflow import private
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.hooks.interception import Arguments, swap_code
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.types import Session

from . import key_lists, saver_hooks
from .keeper import Keeper, keeper_of
from .lookup import Alias

_ON_BEHALF = ("load_checkpoint", "list_variables", "load_variable", "_handle", "_forward")
_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def install() -> None:
    """Patch for good, before any graph is made: a program may read a checkpoint first."""
    saver_hooks.SAVERS.keep(None)
    _READERS.keep(None)


@patches.declare(
    "The code of `NewCheckpointReader`, and a session's `__init__`",
    "They stay from the import of a decorator or of decorated code.",
)
def _READERS(edits: patches.Edits[None]) -> None:
    for path in private.NEW_READERS:
        swap_code(edits, path, _new_reader)
    start = private.BaseSession.__init__

    @functools.wraps(start)
    def start_and_note(session: Session, *args: object, **kwargs: object) -> None:
        start(session, *args, **kwargs)
        _sessions.add(session)

    edits.set(private.BaseSession, "__init__", start_and_note)


def _new_reader(real: Callable[..., object], arguments: Arguments) -> object:
    (path,) = arguments.values()
    reader, is_users = real(path), _is_users(sys._getframe(1))
    return _AliasingReader(reader, tf.compat.as_str(path)) if is_users else reader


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


class _AliasingReader:
    """A `CheckpointReader` that knows each variable by its live name too."""

    def __init__(self, reader: Any, prefix: str) -> None:
        self._reader, self._prefix = reader, prefix
        self._stamp = functools.lru_cache(maxsize=1)(lambda: checkpoint_files.stamp(prefix))

    def __getattr__(self, name: str) -> object:
        return getattr(self._reader, name)

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        alias = self._aliases(_keepers()).get(tf.compat.as_str(tensor_str))
        return bool(alias.key if alias else self._reader.has_tensor(tensor_str))

    def get_tensor(self, tensor_str: str | bytes) -> object:
        name = tf.compat.as_str(tensor_str)
        key, doubt, _ = self._aliases(_keepers()).get(name, Alias(name, ""))
        for keeper in self._loaders():
            doubt = doubt or key_lists.fault_of_load(self._prefix, keeper, [name], self._stamp())
        if doubt:
            raise tf.errors.NotFoundError(None, None, doubt)
        return self._reader.get_tensor(key)

    def debug_string(self) -> bytes:
        lines = (line.partition(" ") for line in self._reader.debug_string().decode().splitlines())
        listed = self._listed({name: rest for name, _, rest in lines})
        return "".join(f"{name} {rest}\n" for name, rest in listed.items()).encode()

    def get_variable_to_shape_map(self) -> dict[str, object]:
        return self._listed(self._reader.get_variable_to_shape_map())

    def get_variable_to_dtype_map(self) -> dict[str, object]:
        return self._listed(self._reader.get_variable_to_dtype_map())

    def _listed(self, stored: dict[str, object]) -> dict[str, object]:
        listed = dict(stored)
        for name, (key, _, is_listed) in self._aliases(self._loaders()).items():
            listed.pop(name, None)
            if is_listed and key in stored:
                listed[name] = stored[key]
        key_lists.note_list(self._prefix, listed)
        return listed

    def _loaders(self) -> list[Keeper]:
        """Leave out the graph that has just saved this. It lists the keys to see what it wrote."""
        return [keeper for keeper in _keepers() if keeper.last_saved != self._prefix]

    def _aliases(self, keepers: list[Keeper]) -> Mapping[str, Alias]:
        return ChainMap(*(keeper.aliases(self._prefix, self._stamp()) for keeper in keepers))
