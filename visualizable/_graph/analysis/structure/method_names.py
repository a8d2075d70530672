"""The table and the page name a method with its class, where a box has only the function's name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from visualizable._graph.view.facts import Box, Facts

from .scope_tree import Part

if TYPE_CHECKING:
    from visualizable._graph.analysis.analysis import Analysis


def shown_types(analysis: Analysis) -> dict[str, str]:
    """Give each box's type by its path as it is shown, such as `Encoder.forward` for `forward`."""
    outermost, traced = analysis.layers.part, analysis.program.boxes.get("")
    boxes = {part: part.box for part in analysis.tree.by_path.values() if part.box}
    boxes.update((layer.part, layer.box) for layer in analysis.layers.walk())
    return {
        part.path: _shown_type(analysis.facts, part, box, traced if part is outermost else None)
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
