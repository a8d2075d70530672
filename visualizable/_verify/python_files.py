"""These hooks send what Python and h5py do to files through an overlay."""

from __future__ import annotations

import builtins
import io
import os
import pathlib
import shutil
import sys
from typing import Any, Callable

from .._overlay import Overlay
from .._tensorflow.import_hook import after_import

_Real = Callable[..., Any]


class _Hook:
    """Stands for a built-in function, and like one does not become a method of a class."""

    def __init__(self, hook: _Real, overlay: Overlay, real: _Real) -> None:
        self._hook, self._overlay, self.__wrapped__ = hook, overlay, real

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if any(key.endswith("dir_fd") and value is not None for key, value in kwargs.items()):
            return self.__wrapped__(*args, **kwargs)  # `rmtree` does so, and has been asked.
        return self._hook(self._overlay, self.__wrapped__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("__wrapped__"), name)


def install(overlay: Overlay) -> None:
    """Hook the functions for the rest of the process."""
    hooks: list[tuple[_Real, _Real]] = [
        (io.open, _open),
        (os.open, _open_descriptor),
        (os.mkdir, _make_folder),
        *((real, _remove) for real in (os.remove, os.unlink, os.rmdir, shutil.rmtree)),
        *((real, _move) for real in (os.rename, os.replace)),
    ]
    replacements = {id(real): _Hook(hook, overlay, real) for real, hook in hooks}
    # Before Python 3.11, pathlib keeps its own references to the functions.
    for holder in (builtins, io, os, shutil, getattr(pathlib, "_NormalAccessor", os)):
        for name, value in list(vars(holder).items()):
            if id(value) in replacements:
                setattr(holder, name, replacements[id(value)])
    after_import("h5py", lambda: _hook_h5py(overlay))


def _open(overlay: Overlay, real: _Real, file: Any, mode: str = "r", *args: Any, **kw: Any) -> Any:
    return real(overlay.opening(file, mode), mode, *args, **kw)


def _open_descriptor(
    overlay: Overlay, real: _Real, path: Any, flags: int, *args: Any, **kwargs: Any
) -> Any:
    writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    mode = "x" if flags & os.O_EXCL else "w" if flags & os.O_TRUNC else "a" if writes else "r"
    return real(overlay.opening(path, mode), flags, *args, **kwargs)


def _make_folder(overlay: Overlay, real: _Real, path: Any, *args: Any, **kwargs: Any) -> None:
    if overlay.may_make_folder(path):
        real(path, *args, **kwargs)


def _remove(overlay: Overlay, real: _Real, path: Any, *args: Any, **kwargs: Any) -> None:
    if overlay.may_remove(path):
        real(path, *args, **kwargs)


def _move(overlay: Overlay, real: _Real, src: Any, dst: Any, **kwargs: Any) -> None:
    overlay.move(src, dst, lambda: real(src, dst, **kwargs))


def _hook_h5py(overlay: Overlay) -> None:
    """Hook the class with which Keras writes weights. It opens its files in C."""
    file = sys.modules["h5py"].File
    real = file.__init__

    def initialise(self: Any, name: Any, mode: str | None = None, *args: Any, **kw: Any) -> None:
        # The default mode depends on h5py's version, and may be one that writes.
        default = "r" if sys.modules["h5py"].version.version_tuple[0] >= 3 else "a"
        real(self, overlay.opening(name, mode or default), mode or default, *args, **kw)

    file.__init__ = initialise
