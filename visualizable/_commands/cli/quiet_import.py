"""A silent import of TensorFlow, at whatever point a command first needs it.

`patches.after_import` cannot do this, since wrapt tells of an import only once it is over.
"""

from __future__ import annotations

import contextlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Iterator

from visualizable._base.patches import Patch, Reach

_FINDER: Patch[None] = Patch(
    Reach.PROCESS,
    "A finder on `sys.meta_path`, which sends stderr nowhere while TensorFlow is imported",
    "It lasts for each command other than `run`.",
)


@contextlib.contextmanager
def tensorflow_quieted() -> Iterator[None]:
    """Keep an import of TensorFlow in the block off stderr, where an error should stand alone."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    finder = _QuietFinder()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        with _FINDER.applied(None):
            yield
    finally:
        sys.meta_path.remove(finder)


class _QuietFinder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _QuietLoader(name, spec.loader.path)
        return spec


class _QuietLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.stderr.flush()
        saved = os.dup(2)  # TensorFlow's libraries write past `sys.stderr`.
        try:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            super().exec_module(module)
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)
