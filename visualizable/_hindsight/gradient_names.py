"""Hindsight on training: gradient and update ops mirror the forward names."""

from __future__ import annotations

import re
from typing import Sequence

from .._naming.scopes import Kind, Scope
from .tree import Mirror, Tree, nearest, outwards

_GRADIENT = re.compile(r"(?:^|.*/)gradients?(?:_\d+)?/(.+)_grad(?:_\d+)?(?:/.*)?")


def find_mirrors(tree: Tree) -> None:
    if tree.notes is None:
        return
    seen: set[Scope] = set()
    for innermost in tree.scopes:
        for scope in outwards(innermost):
            if scope in seen:
                break
            seen.add(scope)
            if scope.kind is Kind.REQUESTED and scope not in tree.chosen:
                _note_mirror(tree, scope)
    _move_sums(tree)


def _note_mirror(tree: Tree, scope: Scope) -> None:
    for prefix, suffix in (("", "_grad"), ("update_", "")):
        if scope.name.startswith(prefix) and scope.name.endswith(suffix):
            op = tree.index.get(scope.name[len(prefix) : len(scope.name) - len(suffix)])
            if op is not None and tree.expressions[op] is not None and scope not in tree.layers:
                tree.mirrors[scope] = Mirror(prefix, op, suffix)
                scope.original = None


def _move_sums(tree: Tree) -> None:
    """The sum of an op's incoming gradients is made loose, just before that op's own gradient."""
    around = nearest(tree.scopes, tree.mirrors)
    for index, op in enumerate(tree.ops):
        if op.type == "AddN" and around[index] is None and tree.consumers[index]:
            scope, mirror = tree.scopes[index], around[tree.consumers[index][0]]
            if mirror is not None and mirror.parent is scope.parent:
                scope.parent = mirror


def forward_ops(tree: Tree) -> Sequence[int | None]:
    """For each gradient op, the op that it is the gradient of."""
    gradients = {scope: mirror.op for scope, mirror in tree.mirrors.items() if mirror.suffix}
    forward: list[int | None] = []
    for op, expression, scope in zip(tree.ops, tree.expressions, nearest(tree.scopes, gradients)):
        spelled = None if expression or "_grad" not in op.name else _GRADIENT.fullmatch(op.name)
        if spelled:  # not recorded, so only its name can tell
            forward.append(tree.index.get(spelled.group(1)))
        else:
            forward.append(gradients[scope] if scope else None)
    return forward
