"""What a whole view is best called, for the title of a page."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Facts

from .scope_tree import Part

# These say what kind of thing was viewed, and not which.
_GENERIC = frozenset(
    {"Functional", "Sequential", "Model", "_UserObject", "AutoTrackable", "<lambda>", "<module>"}
)
_CALLING = ("__call__", "call")


def title(contents: Contents, root: Part) -> str:
    """Return the name of the model, or else of its code, its script or its file."""
    call, path, facts = root.box, contents.path, contents.facts
    called = _without_calling(call.type) if call else None
    file = _file_name(path) if path else None
    # A log has its stacks, and a folder's name such as `graph` that says less than they do.
    if path and facts.frames and not contents.traced:
        others = [_only_model(root), _script(facts), file]
    else:
        others = [file, _only_model(root), _script(facts)]
    names = (name for name in (facts.name, called, *others) if name not in _GENERIC)
    return next(filter(None, names), called or "Graph")


def _without_calling(name: str) -> str:
    owner, _, method = name.rpartition(".")
    return owner if owner and method in _CALLING else name


def _file_name(path: str) -> str:
    """Every SavedModel's file has one name, so its folder's is taken."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.basename(folder) if name.startswith("saved_model.pb") else name


def _only_model(root: Part) -> str | None:
    """Name the one outermost call or module, if it holds all the parameters."""
    called = [part for part in root.members if part.is_call]
    holders = [part.box for part in called if part.params == root.params]
    return holders[0].type if len(holders) == 1 and holders[0] else None


def _script(facts: Facts) -> str | None:
    """Name the file in which most of the ops' stacks begin."""
    files: Counter[str] = Counter()
    for row, ops in Counter(node.stack for node in facts.nodes if node.stack is not None).items():
        files[facts.stack(row)[0].file] += ops
    return os.path.basename(files.most_common(1)[0][0]) if files else None
