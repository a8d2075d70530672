"""This module waits for another module to be imported, without importing it."""

from __future__ import annotations

import importlib.abc
import sys
from types import ModuleType
from typing import Any, Callable


def after_import(name: str, then: Callable[[], None]) -> None:
    if name in sys.modules:
        then()
    else:
        sys.meta_path.insert(0, _Waiter(name, then))


class _Waiter(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self._name = name
        self._then = then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # Those may wait for it too.
        finders = (finder for finder in later if hasattr(finder, "find_spec"))
        found = (finder.find_spec(name, path, target) for finder in finders)
        spec = next(filter(None, found), None)
        loader: Any = spec and spec.loader
        if loader is not None:
            execute = loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)
                execute(module)
                sys.meta_path.remove(self)
                self._then()

            loader.exec_module = execute_and_tell
        return spec
