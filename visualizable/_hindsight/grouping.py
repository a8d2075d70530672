"""Hindsight on size: no scope has more children than TensorBoard can draw legibly."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Dict, Iterator, Sequence

from .._naming.scopes import Kind, Scope, join
from .._naming.spelling import stem
from .._record.statements import Turn
from .tree import Mirror, Tree

MOST_CHILDREN = 60
_SERIES = 8  # fewer of one name are not worth a scope

Children = Dict[str, "Children"]


def fold_loops(tree: Tree) -> None:
    """Give each turn of a loop that crowds its scope a scope of its own."""
    children: dict[Scope, list[Scope]] = defaultdict(list)
    turns: dict[Scope, Sequence[Turn]] = {}  # of the first op in each scope
    for scope, expression in zip(tree.scopes, tree.expressions):
        while scope not in turns and scope.parent is not None:
            turns[scope] = expression.statement.turns if expression else ()
            children[scope.parent].append(scope)
            scope = scope.parent
    waiting = [(scope, members, 0) for scope, members in children.items()]
    while waiting:
        parent, members, level = waiting.pop()
        if len(members) <= MOST_CHILDREN:
            continue
        groups = defaultdict(list)
        for member in members:
            if len(turns[member]) > level:
                groups[turns[member][level].id].append(member)
        if groups and max(map(len, groups.values())) > 0.9 * len(members):
            waiting.append((parent, members, level + 1))  # that loop is around the scope
            continue
        for group in groups.values():
            if len(group) > 1 or not tree.is_layer(group[0]):
                box = _turn_scope(tree, parent, turns[group[0]][level])
                for member in group:
                    member.parent = box
                waiting.append((box, group, level + 1))


def _turn_scope(tree: Tree, parent: Scope, turn: Turn) -> Scope:
    scope = Scope(parent, turn.label, Kind.CALL)
    if tree.notes and turn.variable and turn.variable[0] == tree.notes.graph_id:
        if turn.variable[1] in tree.index:
            tree.mirrors[scope] = Mirror("", tree.index[turn.variable[1]], "")
    return scope


def limit_children(names: Sequence[str]) -> dict[str, str]:
    """The paths that move into ranges such as `block_0-49`, as their scope is still too full."""
    root: Children = {}
    for name in names:
        node = root
        for part in name.split("/"):
            node = node.setdefault(part, {})
    moved: dict[str, str] = {}
    waiting = [(root, "", "")]
    while waiting:
        node, old, new = waiting.pop()
        ranges = _ranges(list(node)) if len(node) > MOST_CHILDREN else {}
        for part, inner in node.items():
            before, after = join(old, part), join(join(new, ranges.get(part, "")), part)
            if before != after:
                moved[before] = after
            if inner:
                waiting.append((inner, before, after))
    return moved


def _ranges(parts: list[str]) -> dict[str, str]:
    """Part -> the ranges that it goes in, outermost first."""
    series = defaultdict(list)
    for part in parts:
        series[stem(part)].append(part)
    taken = {part.lower() for part in parts}
    outer: dict[str, str] = {}
    count = len(parts)
    for name, members in sorted(series.items(), key=lambda item: -len(item[1])):
        if count <= MOST_CHILDREN or len(members) < _SERIES:
            break
        for chunk in _chunks(members):
            first, last = (part[len(name) + 1 :] or "0" for part in (chunk[0], chunk[-1]))
            outer.update(dict.fromkeys(chunk, _unused(f"{name}_{first}-{last}", taken)))
            count -= len(chunk) - 1
    level = list(dict.fromkeys(outer.get(part, part) for part in parts))
    ranges = dict(outer)
    while len(level) > MOST_CHILDREN:
        around = {}
        for chunk in _chunks(level):
            name = f"{chunk[0].partition('-')[0]}-{chunk[-1].rpartition('-')[2]}"
            around.update(dict.fromkeys(chunk, _unused(name.lstrip("_.-") or "ops", taken)))
        for part in parts:
            inner = ranges.get(part, "")
            ranges[part] = join(around[inner.partition("/")[0] or part], inner)
        level = list(dict.fromkeys(around.values()))
    return ranges


def _chunks(parts: list[str]) -> Iterator[list[str]]:
    size = math.ceil(len(parts) / math.ceil(len(parts) / 50))
    return (parts[start : start + size] for start in range(0, len(parts), size))


def _unused(name: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name
