"""These hooks send what TensorFlow does to files through an overlay, for the rest of a process."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any, Callable, ContextManager

import tensorflow.compat.v1 as tf

from .._overlay import Overlay
from . import private
from .interception import Arguments, intercept

_Real = Callable[..., Any]
_Redirect = Callable[[Any], ContextManager[Any]]


def install(overlay: Overlay) -> None:
    """Hook `tf.io.gfile`, both kinds of checkpoint, and both kinds of summary writer."""

    def summaries(_: Any) -> str:
        return os.path.join(overlay.scratch, "summaries")

    handlers: dict[str, _Real] = {
        "remove": functools.partial(_only_if, overlay.may_remove),
        "make_folder": functools.partial(_only_if, overlay.may_make_folder),
        "move": functools.partial(_move, overlay),
        "copy": functools.partial(_copy, overlay),
        "read": functools.partial(_with_first, overlay.reading),
        "read_checkpoint": functools.partial(_with_first, overlay.restoring),
        "write_summaries": functools.partial(_with_first, summaries),
    }
    for kind, paths in private.FILE_USERS.items():
        for path in paths:
            intercept(f"tensorflow.python.{path}", handlers[kind])
    restoring = _at_once(overlay.restoring)
    _redirect(tf.train.Saver, "save", 2, "save_path", overlay.saving)
    _redirect(tf.train.Saver, "restore", 2, "save_path", restoring)
    _redirect(private.TrackableSaver, "save", 1, "file_prefix", overlay.saving)
    _redirect(private.TrackableSaver, "restore", 1, "save_path", restoring)
    _redirect(private.MultiDeviceSaver, "save", 1, "file_prefix", overlay.saving)  # a SavedModel's
    _redirect(private.EventFileWriter, "__init__", 1, "logdir", _at_once(summaries))
    _redirect(tf.io.TFRecordWriter, "__init__", 1, "path", _at_once(overlay.writing))
    open_file = private.FileIO.__init__

    def initialise(file: Any, name: Any, mode: str, *args: Any, **kwargs: Any) -> None:
        open_file(file, overlay.opening(name, mode), mode, *args, **kwargs)

    private.FileIO.__init__ = initialise


def _at_once(choose: Callable[[Any], Any]) -> _Redirect:
    return lambda path: contextlib.nullcontext(choose(path))


def _redirect(owner: Any, method: str, position: int, keyword: str, redirect: _Redirect) -> None:
    """Replace the path that a method is given, by position or by keyword."""
    real = getattr(owner, method)

    @functools.wraps(real)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        path = args[position] if position < len(args) else kwargs.get(keyword)
        text = path.numpy() if isinstance(path, private.EagerTensor) else path
        if not isinstance(text, (str, bytes, os.PathLike)):
            return real(*args, **kwargs)
        with redirect(text) as chosen:
            if chosen is not text:
                chosen = chosen if text is path else tf.constant(chosen)
                if position < len(args):
                    args = (*args[:position], chosen, *args[position + 1 :])
                else:
                    kwargs[keyword] = chosen
            return real(*args, **kwargs)

    setattr(owner, method, redirected)


def _only_if(is_allowed: Callable[[Any], bool], real: _Real, arguments: Arguments) -> None:
    if is_allowed(arguments["path"]):
        real(**arguments)


def _with_first(choose: Callable[[Any], Any], real: _Real, arguments: Arguments) -> Any:
    first = next(iter(arguments))
    return real(**{**arguments, first: arguments[first] and choose(arguments[first])})


def _move(overlay: Overlay, real: _Real, arguments: Arguments) -> None:
    overlay.move(arguments["src"], arguments["dst"], lambda: real(**arguments))


def _copy(overlay: Overlay, real: _Real, arguments: Arguments) -> None:
    source, target = overlay.reading(arguments["src"]), overlay.writing(arguments["dst"])
    real(source, target, arguments["overwrite"])
