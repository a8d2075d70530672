"""What a view and its boxes are called in a table or on a page."""

from __future__ import annotations

import os
from collections import Counter

from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Box, Facts

from .layers import Layer
from .scope_tree import Part, ScopeTree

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


def shown_types(program: Program, tree: ScopeTree, layers: Layer) -> dict[str, str]:
    """Give each box's type by its path as it is shown, such as `Encoder.forward` for `forward`."""
    outermost, traced = layers.part, program.boxes.get("")
    boxes = {part: part.box for part in tree.by_path.values() if part.box}
    boxes.update((layer.part, layer.box) for layer in layers.walk())
    return {
        part.path: _shown_type(program.facts, part, box, traced if part is outermost else None)
        for part, box in boxes.items()
    }


def _shown_type(facts: Facts, part: Part, box: Box, traced: Box | None) -> str:
    """Name one box. `traced` is given if the box stands for the call that was traced."""
    if box.kind != "call":
        return box.type
    if traced is not None and traced.type.endswith("." + box.type):
        return traced.type
    callers = facts.stack(box.stack)
    ops = (inner.op for inner in part.walk() if inner.op and traced is None)
    for stack in (facts.stack(op.node.stack) for op in ops):
        for frame in stack[len(callers) : len(callers) + 1]:
            if frame.function == box.type and stack[: len(callers)] == callers:
                return facts.qualified_name(frame)
    # A call that has no recorded caller leads to its own first statement.
    is_own = len(callers) == 1 and callers[0].function == box.type
    return facts.qualified_name(callers[0]) if is_own else box.type
