"""Names for the scopes of gradients and updates, after the new names of the ops that they serve."""

from __future__ import annotations

from visualizable._naming.core.gradient_paths import forward_name, gradient_scopes
from visualizable._naming.core.scopes import Kind, Scope, with_outer

from .tree import DerivedName, Tree, nearest


def find_derived_names(tree: Tree) -> None:
    """Note the scopes such as `Mul_grad` and `update_w`, which must follow their op's name."""
    for scope in with_outer(tree.scopes):
        if scope.kind is Kind.REQUESTED and scope not in tree.chosen:
            _note_if_derived(tree, scope)
    _move_sums(tree)


def _note_if_derived(tree: Tree, scope: Scope) -> None:
    for prefix, suffix in (("", "_grad"), ("update_", "")):
        if scope.name.startswith(prefix) and scope.name.endswith(suffix):
            op = tree.index.get(scope.name[len(prefix) : len(scope.name) - len(suffix)])
            if op is not None and tree.expressions[op] is not None and scope not in tree.layers:
                tree.derived[scope] = DerivedName(prefix, op, suffix)
                scope.original = None


def _move_sums(tree: Tree) -> None:
    """Move each sum of incoming gradients, which TensorFlow leaves loose, to the op it feeds."""
    around = nearest(tree.scopes, tree.derived)
    for index, op in enumerate(tree.ops):
        if op.type == "AddN" and around[index] is None and tree.consumers[index]:
            scope, gradient = tree.scopes[index], around[tree.consumers[index][0]]
            if gradient is not None and gradient.parent is scope.parent:
                scope.parent = gradient


def forward_ops(tree: Tree) -> list[int | None]:
    """For each op, give the index of the op that it is the gradient of, or None."""
    gradients = {scope: derived.op for scope, derived in tree.derived.items() if derived.suffix}
    forward = [gradients[scope] if scope else None for scope in nearest(tree.scopes, gradients)]
    for index, op in enumerate(tree.ops):
        # Where an op was not recorded, only its name can tell.
        if tree.expressions[index] is None and "_grad" in op.name and gradient_scopes(op.name):
            forward[index] = tree.index.get(forward_name(op.name, tree.index) or "")
    return forward
