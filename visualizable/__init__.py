"""This library makes TensorFlow graphs read like the code that built them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from . import _moved  # noqa: F401  (It keeps old pickles loading.)
from ._errors import VisualizableError as VisualizableError
from ._errors import VisualizableWarning as VisualizableWarning
from ._tensorflow import installation as _installation

# For type checkers and editors, `as` marks each of these names as public.
if TYPE_CHECKING:
    from ._decorators.decorators import vclass as vclass
    from ._decorators.decorators import vfun as vfun
    from ._decorators.original_names import original_name as original_name
    from ._decorators.original_names import original_var_list as original_var_list
    from ._diff.diff import Diff as Diff
    from ._diff.diff import diff as diff
    from ._diff.report import Difference as Difference
    from ._execution.bad_value import BadValue as BadValue
    from ._execution.find_nan import find_nan as find_nan
    from ._execution.totals import Step as Step
    from ._explorer.explorer import Explorer as Explorer
    from ._explorer.explorer import explore as explore
    from ._record.record import record as record
    from ._schedule.lineage import Change as Change
    from ._schedule.records import Fusion as Fusion
    from ._schedule.records import Pass as Pass
    from ._schedule.schedule import Schedule as Schedule
    from ._schedule.schedule import schedule as schedule
    from ._summary.rows import Row as Row
    from ._summary.summary import Summary as Summary
    from ._summary.summary import summarize as summarize
    from ._summary.summary import tabulate as tabulate
    from ._view.facts import Frame as Frame
    from ._view.facts import Origin as Origin
    from ._view.targets import view as view
    from ._view.view import View as View
    from ._watch.profile import Profile as Profile
    from ._watch.watch import Watch as Watch
    from ._watch.watch import watch as watch

__version__ = "0.1.0"

# These are loaded at first use, because they import TensorFlow. A script under `visualizable run`
# must be the first to do that: it may set CUDA_VISIBLE_DEVICES or the like beforehand.
_EXPORTS = {
    "_decorators.decorators": ["vclass", "vfun"],
    "_decorators.original_names": ["original_name", "original_var_list"],
    "_diff.diff": ["Diff", "diff"],
    "_diff.report": ["Difference"],
    "_execution.totals": ["Step"],
    "_execution.bad_value": ["BadValue"],
    "_execution.find_nan": ["find_nan"],
    "_explorer.explorer": ["Explorer", "explore"],
    "_record.record": ["record"],
    "_schedule.lineage": ["Change"],
    "_schedule.records": ["Fusion", "Pass"],
    "_schedule.schedule": ["Schedule", "schedule"],
    "_summary.rows": ["Row"],
    "_summary.summary": ["Summary", "summarize", "tabulate"],
    "_view.facts": ["Frame", "Origin"],
    "_view.targets": ["view"],
    "_view.view": ["View"],
    "_watch.profile": ["Profile"],
    "_watch.watch": ["Watch", "watch"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(["VisualizableError", "VisualizableWarning", *_HOMES])

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _installation.require_supported()
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
