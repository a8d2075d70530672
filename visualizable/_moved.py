"""This module lets pickles that version 0.1.0 wrote find the modules that have moved since."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A pickle names the module of each function and class that it refers to.
MOVED = {
    "visualizable._naming.decorators": "._decorators.decorators",
    "visualizable._naming.options": "._naming.decoration",
    "visualizable._naming.originals": "._decorators.original_names",
    "visualizable._naming.running": "._decorators.dispatch",
    "visualizable._naming.sessions": "._record.record",
    "visualizable._naming.wrappers": "._decorators.wrappers",
}


class _MovedModules:
    """This finder and loader answers the import of an old name with the module's new self."""

    def find_spec(self: Any, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make the empty module that `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__], __package__)


sys.meta_path.append(_MovedModules())
