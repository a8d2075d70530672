"""A scope for an optimizer that opened none, whose ops would lie loose between the layers."""

from __future__ import annotations

from typing import Iterable, Iterator

from visualizable._base.walks import reach
from visualizable._naming.core.gradient_paths import SEED, TAPE, forward_name, gradient_scopes
from visualizable._naming.core.scopes import Kind, Scope, last_part, nearest_path, with_outer
from visualizable._naming.core.spelling import stem
from visualizable._tensorflow.protos import op_kinds

from .grouping import SHORTEST_SERIES
from .tree import Tree, outwards

_SUMS = ("AddN", "Identity", "IdentityN")  # A tape and Keras 2 leave these outside any scope.


def gather_optimizer(tree: Tree, gradients: set[int]) -> None:
    """Move loose sums of gradients to those gradients, and many loose updates into `optimizer`."""
    if not gradients:
        return
    sums = reach(gradients, lambda index: _sums_after(tree, index)) - gradients
    gradients = gradients | sums
    model = _model(tree, gradients)
    # What only gradients read, such as a tape's seed, does not make its scope one of the model.
    forward = (at for at in model - gradients if not gradients.issuperset(tree.consumers[at]))
    of_model = _scopes_of(tree, forward) | {tree.root}
    for index in sorted(sums):
        _move_sum(tree, index, gradients, of_model)
    savers = (index for index, op in enumerate(tree.ops) if op.type.startswith("Save"))
    loose = _scopes_of(tree, _updates(tree, gradients, model)) - _scopes_of(tree, [*model, *savers])
    shared = of_model.difference(tree.scopes, tree.variables)  # An op's helpers stay as they are.
    for parent, children in tree.children().items():
        moving = [child for child in children if child in loose]
        if parent in shared and len(moving) >= SHORTEST_SERIES:
            is_taken = any(child.name.lower() == "optimizer" for child in children)
            box = Scope(parent, "updates" if is_taken else "optimizer", Kind.CALL)
            for child in moving:
                child.parent = box


def _move_sum(tree: Tree, index: int, gradients: set[int], of_model: set[Scope]) -> None:
    """Move a sum that lies beside the model into the scope next to it that has its gradient."""
    scope = tree.scopes[index]
    sources = (tree.scopes[source] for source in tree.ops[index].inputs if source in gradients)
    beside = (at for source in sources for at in outwards(source) if at.parent is scope.parent)
    home = next((at for at in beside if at not in of_model), None)
    if scope.parent in of_model and home and stem(home.name) not in _SUMS:
        scope.parent = home


def _scopes_of(tree: Tree, indexes: Iterable[int]) -> set[Scope]:
    return set(with_outer(tree.scopes[index] for index in indexes))


def gradient_ops(tree: Tree) -> set[int]:
    """Return the ops in the scopes that are built as a backward pass is, and not only named so."""
    scopes = set()
    for op in tree.ops:
        if "grad" in op.name:
            if SEED.fullmatch(last_part(op.name)):
                scopes.add(op.name.rpartition("/")[0])
            unsure = (scope for scope in gradient_scopes(op.name) if scope not in scopes)
            scopes.update([scope for scope in unsure if _is_backward(tree, op.name, scope)])
    if not scopes:
        return set()
    return {index for index, op in enumerate(tree.ops) if nearest_path(op.name, scopes)}


def _is_backward(tree: Tree, name: str, scope: str) -> bool:
    """Say whether an op is named after a forward op, and reads what that op reads or gives."""
    if last_part(scope).startswith(TAPE):
        if forward_name(name, tree.index):  # Only the graph of eager code has such names.
            return True
        inside = name[len(scope) + 1 :]
        forward = tree.index.get(inside.rpartition("/")[0], tree.index.get(inside))
    else:
        forward = tree.index.get(forward_name(name, tree.index) or "")
    read = set(tree.ops[tree.index[name]].inputs)
    return forward is not None and not read.isdisjoint([forward, *tree.ops[forward].inputs])


def _sums_after(tree: Tree, index: int) -> Iterator[int]:
    """Yield the ops that add a gradient up or hand it on, unless the user has named them."""
    for user in tree.consumers[index]:
        if stem(tree.scopes[user].name) == tree.ops[user].type in _SUMS:
            yield user


def _before(tree: Tree, ends: Iterable[int]) -> set[int]:
    return reach(ends, lambda index: tree.ops[index].inputs)


def _model(tree: Tree, gradients: set[int]) -> set[int]:
    """Return the gradients, all that they are computed from, and the rest of the forward pass."""
    # In the graph of eager code, a gradient that reads nothing of its forward op is named after it.
    taped = (tree.ops[at].name for at in gradients if tree.ops[at].name.startswith(TAPE))
    named = filter(None, (forward_name(name, tree.index) for name in taped))
    earlier = _before(tree, gradients.union(map(tree.index.__getitem__, named)))
    later = reach(gradients, tree.consumers.__getitem__)
    # An update reads the weights too, so only what goes on from a computed tensor is forward.
    computed = (index for index in earlier - later if _computes(tree, index))
    forward = reach(computed, lambda index: set(tree.consumers[index]) - later)
    return earlier | _before(tree, (at for at in forward if not tree.ops[at].is_write))


def _computes(tree: Tree, index: int) -> bool:
    op = tree.ops[index]
    return bool(op.inputs) and op.type not in op_kinds.HANDS_ON_VARIABLE


def _updates(tree: Tree, gradients: set[int], model: set[int]) -> set[int]:
    """Return the writes that gradients lead to, with their slots, settings and initializers."""
    writes = [index for index, op in enumerate(tree.ops) if op.is_write]

    def serving(sources: Iterable[int]) -> set[int]:
        later = reach(sources, tree.consumers.__getitem__) - model
        ends = later.intersection(writes)
        return reach(ends, lambda at: (one for one in tree.ops[at].inputs if one not in model))

    # A weight's step may take its gradient only by way of a slot, such as a momentum.
    found: set[int] = set()
    more = serving(gradients)
    while not more <= found:
        found |= more
        more = serving(at for at in found if not tree.ops[at].inputs)
    # An assignment to a resource variable comes with a read of the new value, used or not.
    written = {tree.ops[at].inputs[0] for at in found.intersection(writes)}
    users = (user for variable in written for user in tree.consumers[variable])
    reads = (user for user in users if tree.ops[user].type == "ReadVariableOp")
    return found.union(read for read in reads if not tree.consumers[read])
