"""Hindsight on variables: each sits with the layer that uses it, initializer and slots under it."""

from __future__ import annotations

from collections import defaultdict
from typing import Mapping, Sequence

from .._naming.scopes import Kind, Scope
from .tree import Tree, is_within, nearest, outwards

_BOOKKEEPING = ("Summary", "Save", "Restore", "Assign", "Initialized")


def place_variables(tree: Tree) -> None:
    owners = nearest(tree.scopes, tree.variables)
    members = defaultdict(list)
    for index, owner in enumerate(owners):
        if owner is not None:
            members[owner].append(index)
    is_aside = _only_bookkeeping(tree)
    mirrored = nearest(tree.scopes, tree.mirrors)
    earlier: dict[str, Scope] = {}
    for variable, ops in members.items():
        _adopt_initializer(tree, variable, ops, owners)
        if not _join_primary(variable, tree.variables[variable], earlier):
            users = [u for op in ops for u in tree.consumers[op] if not (owners[u] or mirrored[u])]
            home = variable.parent
            if not (home in tree.layers and any(_layer_of(tree, user) is home for user in users)):
                # What the making expression adds, such as a regularizer, is no use of it.
                maker = tree.expressions[ops[0]]
                real = [u for u in users if not is_aside[u] and tree.expressions[u] is not maker]
                _move_to_users(tree, variable, sorted(real))
        earlier[tree.variables[variable]] = variable


def place_captured(tree: Tree, labels: Mapping[str, str]) -> None:
    """A traced function's placeholder for a variable is named after the op that first read it."""
    for name, label in labels.items():
        index = tree.index[name]
        user = min(tree.consumers[index], default=index)
        tree.scopes[index] = Scope(_layer_of(tree, user), label, Kind.VARIABLE)


def _only_bookkeeping(tree: Tree) -> list[bool]:
    """For each op, whether it leads to nothing but summaries, saving and assignment."""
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
    for producer in {p for op in ops for p in tree.ops[op].inputs if owners[p] is None}:
        if all(owners[consumer] is variable for consumer in tree.consumers[producer]):
            beside = (s for s in outwards(tree.scopes[producer]) if s.parent is variable.parent)
            scope = next(beside, None)
            if scope is not None and not tree.is_layer(scope) and scope not in tree.chosen:
                scope.parent = variable


def _join_primary(variable: Scope, key: str, earlier: dict[str, Scope]) -> bool:
    """A slot's key is its primary's with more after it, and at times with a scope before it."""
    parts = key.split("/")
    for start in range(len(parts) - 1):
        for end in reversed(range(start + (2 if start else 1), len(parts))):
            primary = earlier.get("/".join(parts[start:end]))
            if primary is not None and not is_within(primary, variable):
                variable.parent, variable.name = primary, "/".join(parts[end:])
                variable.inside = "/".join(parts[:end])
                return True
    return False


def _move_to_users(tree: Tree, variable: Scope, users: list[int]) -> None:
    layers = list(dict.fromkeys(_layer_of(tree, user) for user in users))
    if not layers or variable.parent is None:
        return
    common = next(s for s in outwards(layers[0]) if all(is_within(one, s) for one in layers))
    home = variable.parent
    if is_within(home, common):
        if home is not tree.root and any(is_within(layer, home) for layer in layers):
            return
        common = common if common is not tree.root else layers[0]
    if not is_within(common, variable):
        variable.parent = common


def _layer_of(tree: Tree, op: int) -> Scope:
    return next(scope for scope in outwards(tree.made_in[op].parent) if tree.is_layer(scope))
