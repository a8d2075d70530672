"""TensorFlow graphs that read like the code that built them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

# The first keeps old pickles loading. The second says how to get TensorFlow, if it is missing.
from . import _moved, _tensorflow  # noqa: F401
from ._errors import VisualizableError, VisualizableWarning

if TYPE_CHECKING:
    from ._decorators.decorators import vclass, vfun
    from ._decorators.original_names import original_name, original_var_list
    from ._explorer.explorer import Explorer, explore
    from ._record.record import record
    from ._schedule.lineage import Change
    from ._schedule.records import Fusion, Pass, Step
    from ._schedule.schedule import Schedule, schedule
    from ._summary.rows import Row
    from ._summary.summary import Summary, summarize, tabulate
    from ._view.facts import Frame, Origin
    from ._view.targets import view
    from ._view.view import View

__version__ = "0.1.0"

__all__ = [
    "Change",
    "Explorer",
    "Frame",
    "Fusion",
    "Origin",
    "Pass",
    "Row",
    "Schedule",
    "Step",
    "Summary",
    "View",
    "VisualizableError",
    "VisualizableWarning",
    "explore",
    "original_name",
    "original_var_list",
    "record",
    "schedule",
    "summarize",
    "tabulate",
    "vclass",
    "vfun",
    "view",
]

# Loaded at first use, because they import TensorFlow. A script under `visualizable run` must be
# the first to do that: it may set CUDA_VISIBLE_DEVICES or the like beforehand.
_HOMES = {
    "Change": "_schedule.lineage",
    "Explorer": "_explorer.explorer",
    "Frame": "_view.facts",
    "Fusion": "_schedule.records",
    "Origin": "_view.facts",
    "Pass": "_schedule.records",
    "Row": "_summary.rows",
    "Schedule": "_schedule.schedule",
    "Step": "_schedule.records",
    "Summary": "_summary.summary",
    "View": "_view.view",
    "explore": "_explorer.explorer",
    "original_name": "_decorators.original_names",
    "original_var_list": "_decorators.original_names",
    "record": "_record.record",
    "schedule": "_schedule.schedule",
    "summarize": "_summary.summary",
    "tabulate": "_summary.summary",
    "vclass": "_decorators.decorators",
    "vfun": "_decorators.decorators",
    "view": "_view.targets",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
