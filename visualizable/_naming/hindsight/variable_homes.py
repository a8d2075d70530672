"""The place of each variable: in the layer that uses it, above its initializer and slots."""

from __future__ import annotations

import re
from typing import Container, Mapping, Sequence

from visualizable._base.walks import grouped, reach
from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.core.tracking.callees import Role

from .tree import Tree, is_within, nearest, outwards

_BOOKKEEPING = ("Summary", "Save", "Restore", "Assign", "Initialized")
_PRODUCTS = re.compile(r"(Batch)?MatMul(V\d)?|Einsum|(Depthwise)?Conv(\d[Dd].*)?")
_REDUCTIONS = {"L2Loss", "Sum", "Mean", "Max", "Min", "EuclideanNorm"}


def place_variables(tree: Tree) -> None:
    """Move each slot under its primary variable, and each other variable to its users."""
    owners = nearest(tree.scopes, tree.variables)
    members = grouped((owner, index) for index, owner in enumerate(owners) if owner is not None)
    is_aside, derived = _only_bookkeeping(tree), nearest(tree.scopes, tree.derived)
    is_penalty = _only_penalties(tree, _sees_data(tree, [owner is not None for owner in owners]))
    earlier: dict[str, Scope] = {}
    for variable, ops in members.items():
        _adopt_initializer(tree, variable, ops, owners)
        if not _join_primary(variable, tree.variables[variable], earlier):
            readers = sorted(reader for op in ops for reader in tree.consumers[op])
            users = [reader for reader in readers if not (owners[reader] or derived[reader])]
            home, maker = variable.parent, tree.expressions[ops[0]]
            if not (home in tree.layers and any(_layer_of(tree, user) is home for user in users)):
                own = [user for user in users if tree.expressions[user] is maker]
                users = [user for user in users if not (user in own or is_aside[user])]
                # A layer that makes a variable also uses it, if only to update its statistics.
                if maker is not None and maker.callee.role is Role.OTHER:
                    users += [user for user in own if not is_penalty[user]]
                _move_to_users(tree, variable, _without(users, is_penalty))
                if not users:
                    by_maker = (reader for reader in readers if tree.expressions[reader] is maker)
                    _join_updates(tree, variable, [derived[reader] for reader in by_maker])
        earlier[tree.variables[variable]] = variable


def place_captured(tree: Tree, labels: Mapping[str, str]) -> None:
    """Put a traced function's placeholder for a variable in the layer that first reads it."""
    if not labels:
        return
    is_weight = [op.name in labels for op in tree.ops]
    sees_data = _sees_data(tree, is_weight, _products_of_data(tree, is_weight))
    is_penalty, is_copy = _only_penalties(tree, sees_data), _only_copies(tree, sees_data)
    is_aside = [copy or bool(at) for copy, at in zip(is_copy, nearest(tree.scopes, tree.derived))]
    for name, label in labels.items():
        index = tree.index[name]
        users = sorted(_without(_without(tree.consumers[index], is_aside), is_penalty)) or [index]
        home = _first_wired(tree, [_layer_of(tree, user) for user in users])
        # What the updates of several weights read, such as the learning rate, is the optimizer's.
        is_shared = home in tree.derived and any(_layer_of(tree, op) is not home for op in users)
        tree.scopes[index] = Scope(home.parent if is_shared else home, label, Kind.ASSIGNED)


def _first_wired(tree: Tree, layers: list[Scope]) -> Scope:
    """Return the call that comes first in the code, though Keras may run another before it."""

    def order(layer: Scope) -> list[int]:
        return [tree.wired_at[outer] for outer in outwards(layer) if outer in tree.wired_at][::-1]

    return min(filter(order, layers), key=order) if order(layers[0]) else layers[0]


def _without(users: list[int], is_aside: Sequence[bool]) -> list[int]:
    """Leave out some users of a variable, such as those that penalise it, if it has others."""
    return [user for user in users if not is_aside[user]] or users


def _adopt_initializer(
    tree: Tree, variable: Scope, ops: list[int], owners: Sequence[Scope | None]
) -> None:
    """Move under a variable the ops beside it that nothing else reads."""
    for producer in {producer for op in ops for producer in tree.ops[op].inputs}:
        readers = tree.consumers[producer]
        if owners[producer] is None and all(owners[reader] is variable for reader in readers):
            around = outwards(tree.scopes[producer])
            scope = next((outer for outer in around if outer.parent is variable.parent), None)
            if scope is None or tree.is_layer(scope) or scope in tree.chosen:
                continue
            # In `y = x @ tf.Variable(tf.ones(...))`, the ones are among the helpers of `y`.
            users = (user for op in ops for user in tree.consumers[op] if owners[user] is None)
            if not any(is_within(tree.scopes[user], scope) for user in users):
                scope.parent = variable


def _join_primary(variable: Scope, key: str, earlier: dict[str, Scope]) -> bool:
    """Move a slot under its primary variable, and say whether this variable is a slot.

    A slot's key is its primary's with more after it, and at times with a scope before it.
    """
    parts = key.split("/")
    for start in range(len(parts) - 1):
        for end in reversed(range(start + (2 if start else 1), len(parts))):
            primary = earlier.get("/".join(parts[start:end]))
            if primary is not None and not is_within(primary, variable):
                variable.parent, variable.name = primary, "/".join(parts[end:])
                variable.asked_in = "/".join(parts[:end])
                return True
    return False


def _join_updates(tree: Tree, variable: Scope, read_in: list[Scope | None]) -> None:
    """Move a variable that an optimizer made for itself, such as `beta1_power`, to its updates."""
    update = next((scope for scope in read_in if scope and tree.derived[scope].prefix), None)
    if update is not None:
        variable.parent = update.parent


def _move_to_users(tree: Tree, variable: Scope, users: list[int]) -> None:
    """Move a variable to the innermost scope around its nearest users, unless it is with one."""
    layers = list(dict.fromkeys(_layer_of(tree, user) for user in users))
    if not layers or variable.parent is None:
        return
    home = variable.parent
    near = ([layer for layer in layers if is_within(layer, outer)] for outer in outwards(home))
    layers = next(filter(None, near), layers)
    around = outwards(layers[0])
    common = next(outer for outer in around if all(is_within(layer, outer) for layer in layers))
    if is_within(home, common):
        if home is not tree.root and any(is_within(layer, home) for layer in layers):
            return
        common = common if common is not tree.root else layers[0]
    if not is_within(common, variable):
        variable.parent = common


def _layer_of(tree: Tree, op: int) -> Scope:
    """Return the innermost layer in which an op was made."""
    return next(scope for scope in outwards(tree.made_in[op].parent) if tree.is_layer(scope))


def _only_bookkeeping(tree: Tree) -> list[bool]:
    """For each op, say whether it leads to nothing but summaries, saving and assignment."""
    aside = [False] * len(tree.ops)
    for index in reversed(range(len(tree.ops))):
        consumers = tree.consumers[index]
        only_serves = bool(consumers) and all(aside[consumer] for consumer in consumers)
        aside[index] = only_serves or any(word in tree.ops[index].type for word in _BOOKKEEPING)
    return aside


def _products_of_data(tree: Tree, is_weight: Sequence[bool]) -> set[int]:
    """Find the products that apply weights to something else, which may be noise or a constant."""
    weights = (index for index, one in enumerate(is_weight) if one)
    weighted = reach(weights, tree.consumers.__getitem__)
    products = (index for index in weighted if _PRODUCTS.fullmatch(tree.ops[index].type))
    return {index for index in products if not weighted.issuperset(tree.ops[index].inputs)}


def _sees_data(tree: Tree, is_weight: Sequence[bool], more: Container[int] = ()) -> list[bool]:
    """For each op, say whether an input leads to it, or one of some `more` ops.

    `is_weight` says whether each op is a variable or one of its parts.
    """
    sees_data = [False] * len(tree.ops)
    for index, op in enumerate(tree.ops):
        if not is_weight[index]:
            is_source = index in more or (not op.inputs and op.type != "Const")
            sees_data[index] = is_source or any(sees_data[producer] for producer in op.inputs)
    return sees_data


def _only_copies(tree: Tree, sees_data: Sequence[bool]) -> list[bool]:
    """For each op, say whether it sets a variable, or hands weights on to no use with data."""
    copies = [False] * len(tree.ops)
    for index in reversed(range(len(tree.ops))):
        is_idle = not sees_data[index] and all(copies[user] for user in tree.consumers[index])
        copies[index] = is_idle or tree.ops[index].type == "AssignVariableOp"
    return copies


def _only_penalties(tree: Tree, sees_data: Sequence[bool]) -> list[bool]:
    """For each op, say whether it helps reduce weights to a number before data meets them."""
    derived = nearest(tree.scopes, tree.derived)
    penalty = [False] * len(tree.ops)
    for index in reversed(range(len(tree.ops))):
        if not sees_data[index]:
            forward = [penalty[user] for user in tree.consumers[index] if not derived[user]]
            penalty[index] = tree.ops[index].type in _REDUCTIONS or (bool(forward) and all(forward))
    return penalty
