"""This module lets pickles that version 0.1.0 wrote find the modules that have moved since."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A pickle names the module of each function and class that it refers to.
MOVED = {
    "visualizable._errors": "._base.errors",
    "visualizable._explorer.explorer": "._tools.explore.explorer",
    "visualizable._naming.calls": "._naming.core.tracking.calls",
    "visualizable._schedule.lineage": "._tools.schedule.lineage",
    "visualizable._schedule.records": "._tools.schedule.records",
    "visualizable._schedule.schedule": "._tools.schedule.schedule",
    "visualizable._summary.rows": "._tools.table.rows",
    "visualizable._summary.summary": "._tools.table.summary",
    "visualizable._view.facts": "._graph.view.facts",
    "visualizable._view.targets": "._graph.view.targets",
    "visualizable._view.view": "._graph.view.view",
    "visualizable._explorer": "._tools.explore",
    "visualizable._schedule": "._tools.schedule",
    "visualizable._summary": "._tools.table",
    "visualizable._view": "._graph.view",
    "visualizable._naming.options": "._naming.core.tracking.decoration",
    "visualizable._naming.originals": "._naming.decorators.old_names.original_names",
    "visualizable._naming.running": "._naming.decorators.dispatch",
    "visualizable._naming.sessions": "._naming.record.record",
    "visualizable._naming.wrappers": "._naming.decorators.wrappers",
}


class _MovedModules:
    """This finder and loader answers the import of an old name with the module's new self."""

    def find_spec(self: Any, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make the empty module that `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__], __package__)


sys.meta_path.insert(0, _MovedModules())
