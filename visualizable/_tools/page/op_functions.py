"""The TensorFlow functions, such as `einsum`, whose last op stands for all their ops."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.structure.scope_tree import Part
from visualizable._naming.core.scopes import last_part
from visualizable._naming.core.spelling import stem

_STEPS = ("op", "update")  # The ops of other roles may be placed far from their scope.


def finished_functions(analysis: Analysis) -> Iterator[tuple[Op, str]]:
    """Pair the last op of each such function with the name of the scope that the function opened.

    The view names that op after its variable, and puts the function's other ops inside it. The name
    is "" where the scope could also be that of a module.
    """
    labels = analysis.labels
    steps = [op for op in analysis.program.ops if labels[op] in _STEPS]
    sizes = Counter((op.body, _scope_of(op)) for op in steps)
    for op in steps:
        part = analysis.tree.homes[op]
        if part.is_hidden or all(member.is_hidden for member in part.members):
            continue
        inside = [inner.op for inner in part.walk() if inner.op and labels[inner.op] in _STEPS]
        own, scope = op.node.original, _scope_of(op)
        beside = sum(other.body is op.body and _scope_of(other) == scope for other in inside)
        if any(other.node.original.startswith(own + "/") for other in inside):
            name = stem(last_part(own))  # The function gave its last op the name of its scope.
            if name.lower() != op.type.lower():
                yield op, name
        elif scope and beside == sizes[op.body, scope] and len(inside) > 1:
            name = stem(last_part(scope))
            if not any(stem(last_part(outer.path)) == name for outer in _around(part)):
                yield op, "" if _is_all_of_a_module(part, analysis) else name


def _scope_of(op: Op) -> str:
    return op.node.original.rpartition("/")[0]


def _around(part: Part) -> list[Part]:
    return [part.parent, *_around(part.parent)] if part.parent else []


def _is_all_of_a_module(part: Part, analysis: Analysis) -> bool:
    """Say whether a module has no step outside a part. The view may have renamed its scope."""
    for outer in _around(part):
        siblings = (member for member in outer.members if member is not part)
        others = (inner for sibling in siblings for inner in sibling.walk())
        if any(inner.op and analysis.labels[inner.op] in _STEPS for inner in others):
            return False
        if outer.box is not None and outer.box.kind == "module":
            return True
        part = outer
    return False
