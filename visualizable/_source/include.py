"""The files that a record follows."""

from __future__ import annotations

import contextlib
import csv
import functools
import glob
import importlib.machinery
import os
import site
import sys
import sysconfig
from types import ModuleType
from typing import Iterable

from visualizable._base.errors import ArgumentError

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Include:
    """Contains the names of the files to follow.

    Args:
        things: The packages, modules or paths to follow.
        own_code: Whether to follow all the code that is not installed, too.
        also: Another selection, whose packages, modules and paths are added.
    """

    def __init__(
        self, things: Iterable[object] = (), own_code: bool = False, also: Include | None = None
    ) -> None:
        self._roots = [os.path.realpath(path) for thing in things for path in _paths(thing)]
        self._roots += also._roots if also else []
        self._own_code = own_code
        self._verdicts: dict[str, bool] = {}

    def __contains__(self, file: str) -> bool:
        if file not in self._verdicts:
            self._verdicts[file] = self._decide(file)
        return self._verdicts[file]

    def _decide(self, file: str) -> bool:
        if file.startswith("<"):  # The code comes from a notebook cell, `exec` or stdin.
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
    if not _INSTALL_FOLDERS.isdisjoint(path.split(os.sep)):
        return True
    if any(_is_within(path, os.path.realpath(folder)) for folder in folders):
        return True
    searched = (os.path.realpath(entry) for entry in sys.path if isinstance(entry, str))
    return any(path in _installed_in(folder) for folder in searched if _is_within(path, folder))


@functools.lru_cache(maxsize=64)
def _installed_in(folder: str) -> frozenset[str]:
    """Return the files that `pip install --target` put in a folder, which may hold others too."""
    files: set[str] = set()
    for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
        with contextlib.suppress(OSError, ValueError, csv.Error):
            with open(record, encoding="utf-8", newline="") as rows:
                files.update(os.path.join(folder, row[0]) for row in csv.reader(rows) if row)
    return frozenset(map(os.path.normpath, files))


def _paths(thing: object) -> list[str]:
    """Return the files or folders of a package, a module, a module's name or a path."""
    if isinstance(thing, ModuleType):
        paths = list(getattr(thing, "__path__", ())) or [getattr(thing, "__file__", None) or ""]
    elif not isinstance(thing, (str, os.PathLike)):
        raise ArgumentError(
            f"record takes packages, modules or paths, not a {type(thing).__name__}. "
            "Write `with record():` around the code that builds the graph."
        )
    elif os.path.exists(thing):
        paths = [os.fspath(thing)]
    else:
        paths = _find_module(os.fspath(thing))
    if not paths or not all(paths):
        raise ArgumentError(f"{thing}: cannot include it: no such file, folder or module")
    return paths


def _find_module(name: str) -> list[str]:
    """Find where a module is, without importing it or the packages around it."""
    if name in sys.modules:
        return _paths(sys.modules[name])
    search = None
    paths: list[str] = []
    for depth, part in enumerate(name.split(".")):
        if depth:
            spec = importlib.machinery.PathFinder.find_spec(part, search)
        else:
            found = (finder.find_spec(part, None) for finder in sys.meta_path)
            spec = next(filter(None, found), None) if part.isidentifier() else None
        if spec is None:
            return []
        search = list(spec.submodule_search_locations or ())
        paths = search or [spec.origin or ""]
    return paths
