"""The private names that pickles hold, and the modules that the pickles of early releases name.

A pickle now names only the package (see `_base/pickling.py`), and the old modules answer with the
package's names. So when code moves, its home changes in a table, and nothing is added. The one
exception is a public class that is pickled itself, and not as an instance: that names its module.
"""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Sequence

from ._base.patches import Patch, Reach

# The keys are stored data. Each value says where the thing is today.
PRIVATE_NAMES = {
    "_new": "_base.pickling:new",
    "_run": "_naming.decorators.dispatch:run",
    "_resume": "_naming.decorators.wrappers:_resume",
    "_Invocation": "_naming.decorators.wrappers:_invocation",
    "_Decoration": "_naming.core.tracking.decoration:Decoration",
    "_Entry": "_tools.table.rows:Entry",
    "_RepeatedRows": "_tools.table.folding:RepeatedRows",
    "_Size": "_graph.analysis.structure.placement:Size",
}

# `_naming.decorators` belongs in this list too, but is a package of ours again.
OLD_MODULES = frozenset(
    f"visualizable.{name}"
    for name in """
    _errors
    _analysis _analysis.placement
    _decorators _decorators.decorators _decorators.dispatch _decorators.original_names
    _decorators.wrappers
    _diff _diff.diff _diff.report
    _execution _execution.bad_value _execution.find_nan _execution.totals
    _explorer _explorer.explorer
    _naming.calls _naming.decoration _naming.options _naming.originals _naming.running
    _naming.sessions _naming.wrappers
    _record _record.record
    _schedule _schedule.lineage _schedule.records _schedule.schedule
    _summary _summary.folding _summary.rows _summary.summary
    _view _view.facts _view.targets _view.view
    _watch _watch.profile _watch.watch
    """.split()
)


def private_name(name: str) -> object:
    """Return what one of the `PRIVATE_NAMES` stands for."""
    module, _, attribute = PRIVATE_NAMES[name].partition(":")
    return getattr(importlib.import_module(f"visualizable.{module}"), attribute)


def old_name(name: str) -> object:
    """Return what an old module had under a name. No two of them used one for two things."""
    package, private = sys.modules["visualizable"], "_" + name.lstrip("_")
    if private in PRIVATE_NAMES:
        return private_name(private)
    if name in package.__all__:
        return getattr(package, name)
    raise AttributeError(f"visualizable no longer has {name!r}")


class _OldModules:
    """The finder and loader of empty modules that look every name up with `old_name`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in OLD_MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make the module."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_name


_FINDER: Patch[None] = Patch(
    Reach.PROCESS,
    "A finder, last on `sys.meta_path`, for the modules of ours that old pickles name",
    "It stays from the import.",
    lambda edits: sys.meta_path.append(_OldModules()),
)
_FINDER.keep(None)
