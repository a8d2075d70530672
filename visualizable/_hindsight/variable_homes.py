"""Puts each variable in the layer that uses it, with its initializer and slots under it."""

from __future__ import annotations

from collections import defaultdict
from typing import Mapping, Sequence

from .._naming.scopes import Kind, Scope
from .tree import Tree, is_within, nearest, outwards

_BOOKKEEPING = ("Summary", "Save", "Restore", "Assign", "Initialized")


def place_variables(tree: Tree) -> None:
    """Move each slot under its primary variable, and each other variable to its users."""
    owners = nearest(tree.scopes, tree.variables)
    members = defaultdict(list)
    for index, owner in enumerate(owners):
        if owner is not None:
            members[owner].append(index)
    is_aside, derived = _only_bookkeeping(tree), nearest(tree.scopes, tree.derived)
    earlier: dict[str, Scope] = {}
    for variable, ops in members.items():
        _adopt_initializer(tree, variable, ops, owners)
        if not _join_primary(variable, tree.variables[variable], earlier):
            readers = sorted(reader for op in ops for reader in tree.consumers[op])
            users = [reader for reader in readers if not (owners[reader] or derived[reader])]
            home, maker = variable.parent, tree.expressions[ops[0]]
            if not (home in tree.layers and any(_layer_of(tree, user) is home for user in users)):
                # What the making expression adds, such as a regularizer, is no use of it.
                users = [user for user in users if tree.expressions[user] is not maker]
                _move_to_users(tree, variable, [user for user in users if not is_aside[user]])
        earlier[tree.variables[variable]] = variable


def place_captured(tree: Tree, labels: Mapping[str, str]) -> None:
    """Put a traced function's placeholder for a variable in the layer that first reads it."""
    for name, label in labels.items():
        index = tree.index[name]
        user = min(tree.consumers[index], default=index)
        tree.scopes[index] = Scope(_layer_of(tree, user), label, Kind.ASSIGNED)


def _only_bookkeeping(tree: Tree) -> list[bool]:
    """For each op, say whether it leads to nothing but summaries, saving and assignment."""
    aside = [False] * len(tree.ops)
    for index in reversed(range(len(tree.ops))):
        consumers = tree.consumers[index]
        aside[index] = any(word in tree.ops[index].type for word in _BOOKKEEPING) or (
            bool(consumers) and all(aside[consumer] for consumer in consumers)
        )
    return aside


def _adopt_initializer(
    tree: Tree, variable: Scope, ops: list[int], owners: Sequence[Scope | None]
) -> None:
    """Move under a variable the ops beside it that nothing else reads."""
    for producer in {producer for op in ops for producer in tree.ops[op].inputs}:
        readers = tree.consumers[producer]
        if owners[producer] is None and all(owners[reader] is variable for reader in readers):
            around = outwards(tree.scopes[producer])
            scope = next((outer for outer in around if outer.parent is variable.parent), None)
            if scope is not None and not tree.is_layer(scope) and scope not in tree.chosen:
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


def _move_to_users(tree: Tree, variable: Scope, users: list[int]) -> None:
    """Move a variable to the innermost scope around its users, unless it is with one of them."""
    layers = list(dict.fromkeys(_layer_of(tree, user) for user in users))
    if not layers or variable.parent is None:
        return
    home, around = variable.parent, outwards(layers[0])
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
