"""Which files a record follows. Knows no TensorFlow."""

from __future__ import annotations

import importlib.machinery
import os
import site
import sys
import sysconfig
from types import ModuleType
from typing import Any, Iterable

from .._errors import VisualizableError

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Include:
    def __init__(
        self, things: Iterable[Any] = (), own_code: bool = False, also: Include | None = None
    ) -> None:
        """`things` are packages, modules or paths. `own_code` adds all that is not installed."""
        self._roots = [os.path.realpath(path) for thing in things for path in _paths(thing)]
        self._roots += also._roots if also else []
        self._own_code = own_code
        self._verdicts: dict[str, bool] = {}

    def __contains__(self, file: str) -> bool:
        verdict = self._verdicts.get(file)
        if verdict is None:
            verdict = self._verdicts[file] = self._decide(file)
        return verdict

    def _decide(self, file: str) -> bool:
        if file.startswith("<"):  # a notebook cell, exec or stdin
            return self._own_code and not file.startswith(("<frozen", "<__array", "<decorator"))
        path = os.path.realpath(file)
        if any(_is_within(path, root) for root in self._roots):
            return True
        return self._own_code and not _is_installed(path)


def _is_within(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip(os.sep) + os.sep)


def _is_installed(path: str) -> bool:
    folders = [sysconfig.get_paths()[key] for key in ("stdlib", "platstdlib", "scripts")]
    folders += getattr(site, "getsitepackages", list)()
    return not _INSTALL_FOLDERS.isdisjoint(path.split(os.sep)) or any(
        _is_within(path, os.path.realpath(folder)) for folder in folders
    )


def _paths(thing: Any) -> list[str]:
    paths: list[Any]
    if isinstance(thing, ModuleType):
        paths = list(getattr(thing, "__path__", ())) or [getattr(thing, "__file__", None)]
    elif not isinstance(thing, (str, os.PathLike)):
        raise TypeError(
            f"record takes packages, modules or paths, not a {type(thing).__name__}. "
            "Write `with record():` around the code that builds the graph."
        )
    elif os.path.exists(thing):
        paths = [os.fspath(thing)]
    else:
        paths = _find_module(os.fspath(thing))
    if not paths or None in paths:
        raise VisualizableError(f"{thing}: cannot include it: no such file, folder or module")
    return paths


def _find_module(name: str) -> list[Any]:
    """Where a module is, without importing it or the packages around it."""
    if name in sys.modules:
        return _paths(sys.modules[name])
    search = None
    paths: list[Any] = []
    for depth, part in enumerate(name.split(".")):
        if depth:
            spec = importlib.machinery.PathFinder.find_spec(part, search)
        else:
            found = (finder.find_spec(part, None) for finder in sys.meta_path)
            spec = next(filter(None, found), None) if part.isidentifier() else None
        if spec is None:
            return []
        search = list(spec.submodule_search_locations or ())
        paths = search or [spec.origin]
    return list(paths)
