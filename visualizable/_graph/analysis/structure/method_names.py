"""The types of boxes as they are shown, with a method's class before its name."""

from __future__ import annotations

from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.view.facts import Box, Facts

from .layers import Layer
from .scope_tree import Part, ScopeTree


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
