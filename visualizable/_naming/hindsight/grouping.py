"""Scopes for iterations, unrolled steps and ranges, which keep a crowded scope legible."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Container, Dict, Iterator, Sequence

from visualizable._base.walks import grouped, walk
from visualizable._naming.core.scopes import Kind, Scope, join
from visualizable._naming.core.spelling import spell, stem
from visualizable._tensorflow.protos import op_kinds

from .tree import DerivedName, Tree, outwards

if TYPE_CHECKING:  # A log is read without TensorFlow, which this imports.
    from visualizable._naming.core.tracking.calls import Iteration

MOST_CHILDREN = 60
SHORTEST_SERIES = 8  # Fewer children of one name are not worth a scope.

Children = Dict[str, "Children"]
_HOLDERS = op_kinds.REFERENCE_VARIABLES | {"Const"}  # A frozen graph has its weights in constants.
_LENGTHS_TRIED = 4


def group_iterations(tree: Tree) -> None:
    """Give each iteration of a loop that crowds its scope a scope of its own."""
    children = tree.children()
    # A scope is in the iterations of its first op.
    firsts = (first for inner in children.values() for first in inner.items())
    iterations = {scope: _iterations(tree, op) for scope, op in firsts}
    waiting = [(scope, list(members), 0) for scope, members in children.items()]
    while waiting:
        parent, members, level = waiting.pop()
        if len(members) <= MOST_CHILDREN:
            continue
        in_loop = (member for member in members if len(iterations[member]) > level)
        groups = grouped((iterations[member][level].id, member) for member in in_loop)
        if groups and max(map(len, groups.values())) > 0.9 * len(members):
            waiting.append((parent, members, level + 1))  # That loop is around the scope.
            continue
        for group in groups.values():
            if len(group) > 1 or not tree.is_layer(group[0]):
                iteration = iterations[group[0]][level]
                box = Scope(parent, _label(tree, iteration, group), Kind.CALL)
                variable = tree.index_of(iteration.variable)
                if variable is not None:  # An iteration that works on a variable is named after it.
                    tree.derived[box] = DerivedName("", variable, "")
                for member in group:
                    member.parent = box
                waiting.append((box, group, level + 1))


def _iterations(tree: Tree, index: int) -> tuple[Iteration, ...]:
    """List the iterations in which an op ran, and then those in which its Keras layer was wired."""
    ran, wired = tree.expressions[index], tree.wired[index]
    own = wired.statement.iterations if wired else ()
    if ran is None or wired is None or ran is wired:
        return own
    known = {iteration.id for iteration in own}
    shared = [at for at in ran.statement.iterations if at.id in known]
    others = [at for at in ran.statement.iterations if at.id not in known]
    return (*shared, *others, *own[len(shared) :]) if others else own


def _label(tree: Tree, iteration: Iteration, members: list[Scope]) -> str:
    """Name an iteration that has only a number after its last layer, if few others have names."""
    named = tree.named_layers.intersection(members)
    if members[-1] not in named or 2 * len(named) >= len(members):
        return iteration.label
    counters = {"turn", *(spell(variable.name) for variable in iteration.loop.variables)}
    return members[-1].name if stem(iteration.label) in counters else iteration.label


def limit_children(names: Sequence[str], staying: Container[str] = ()) -> dict[str, str]:
    """Return the new path of all that moves from a full scope into a range like `block_0-49`.

    No range takes the paths in `staying`.
    """
    root: Children = {}
    for name in names:
        node = root
        for part in name.split("/"):
            node = node.setdefault(part, {})
    moved: dict[str, str] = {}
    waiting = [(root, "", "")]
    while waiting:
        node, old, new = waiting.pop()
        ranges = {}
        if len(node) > MOST_CHILDREN:
            ranges = _ranges(node, {part for part in node if join(old, part) in staying})
        for part, inner in node.items():
            before, after = join(old, part), join(join(new, ranges.get(part, "")), part)
            if before != after:
                moved[before] = after
            if inner:
                waiting.append((inner, before, after))
    return moved


def _ranges(parts: Children, staying: set[str]) -> dict[str, str]:
    """Return, for each child of a full scope that moves, the path of the ranges around it."""
    series = grouped((stem(part), part) for part in parts if part not in staying)
    taken = {part.lower() for part in parts}
    ranges: dict[str, str] = {}
    count = len(parts)
    for name, members in sorted(series.items(), key=lambda item: -len(item[1])):
        if count <= MOST_CHILDREN or len(members) < SHORTEST_SERIES:
            break
        for chunk in _chunks(members):
            first, last = (part[len(name) + 1 :] or "0" for part in (chunk[0], chunk[-1]))
            ranges.update(dict.fromkeys(chunk, unused_name(f"{name}_{first}-{last}", taken)))
            count -= len(chunk) - 1
    if count > MOST_CHILDREN:
        staying = staying | _bulk(parts) - ranges.keys()
    moving = [part for part in parts if part not in staying]
    level = list(dict.fromkeys(ranges.get(part, part) for part in moving))
    while len(level) > 1 and len(level) + len(staying) > MOST_CHILDREN:
        around = {}
        for chunk in _chunks(level):
            around.update(dict.fromkeys(chunk, range_name(chunk, taken)))
        for part in moving:
            inner = ranges.get(part, "")
            ranges[part] = join(around[inner.partition("/")[0] or part], inner)
        level = list(dict.fromkeys(around.values()))
    return ranges


def _bulk(parts: Children) -> set[str]:
    """Return the child that holds most of a scope, if one does. A range would only hide it."""
    sizes = {part: sum(1 for _ in walk([inner], dict.values, id)) for part, inner in parts.items()}
    total = sum(sizes.values())
    return {part for part in parts if 2 * sizes[part] > total}


def range_name(members: list[str], taken: set[str]) -> str:
    """Name a range after its first and last members, which may be ranges themselves."""
    # Of numbered branches that run side by side, any may compute first.
    series = (member for member in members[:-1] if stem(member) == stem(members[0]))
    first = min(series, key=lambda member: (len(member), member), default=members[0])
    return unused_name(f"{first.partition('-')[0]}-{members[-1].rpartition('-')[2]}", taken)


def may_be_range(scope: str, member: str) -> bool:
    """Say whether a scope is spelled as a range that begins with this member of it."""
    start, dash, _ = scope.partition("-")
    first = member.lstrip("_.-").partition("-")[0]
    return bool(dash) and start in (first, f"{first}_0")


def _chunks(parts: list[str]) -> Iterator[list[str]]:
    """Split the children evenly into runs of at most 50."""
    size = math.ceil(len(parts) / math.ceil(len(parts) / 50))
    return (parts[start : start + size] for start in range(0, len(parts), size))


def unused_name(name: str, taken: set[str]) -> str:
    """Take a legal name for a range that no child has, ignoring case as TensorFlow does."""
    name = name.lstrip("_.-") or "ops"
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def group_steps(tree: Tree) -> None:
    """In a crowded scope, give a scope to each repeat of the same ops on the same weights."""
    children = tree.children(hidden=tree.variables)
    crowded = {scope: inner for scope, inner in children.items() if len(inner) > MOST_CHILDREN}
    weights = _weights_read(tree) if crowded else {}
    for parent, first_ops in crowded.items():
        members = list(first_ops)
        types = {scope: tree.ops[index].type for scope, index in first_ops.items()}
        kinds = [stem(each.name) if tree.is_layer(each) else types[each] for each in members]
        read = [frozenset(weights.get(member, ())) for member in members]
        for number, step in enumerate(_steps(list(zip(kinds, read)))):
            box = Scope(parent, f"step_{number}", Kind.CALL)
            for position in step:
                members[position].parent = box


def _weights_read(tree: Tree) -> dict[Scope, set[int]]:
    """Return, for each scope that reads any weights, the ops that hold those weights."""
    weights = defaultdict(set)
    for scope, op in zip(tree.scopes, tree.ops):
        for producer in op.inputs:
            read = tree.ops[producer]
            if not read.inputs:
                continue
            holder = read.inputs[0]
            is_old_read = read.type == "Identity" and tree.ops[holder].type in _HOLDERS
            if is_old_read or read.type == "ReadVariableOp":
                for outer in outwards(scope):
                    weights[outer].add(holder)
    return weights


def _steps(members: Sequence[tuple[str, frozenset[int]]]) -> Iterator[range]:
    """Yield the positions of each step, given each member's kind and the weights that it reads."""
    last_seen: dict[tuple[str, frozenset[int]], int] = {}
    distances: Counter[int] = Counter()
    for position, member in enumerate(members):
        if member[1]:
            distances[position - last_seen.get(member, position)] += 1
            last_seen[member] = position
    lengths = [length for length, _ in distances.most_common() if length > 1][:_LENGTHS_TRIED]
    runs = [run for length in lengths for run in _runs(members, length)]
    taken: set[int] = set()
    steps = []
    for run in sorted(runs, key=lambda run: run.start - run.stop):
        for start in run:
            step = range(start, start + run.step)
            if taken.isdisjoint(step) and any(members[position][1] for position in step):
                taken.update(step)
                steps.append(step)
    yield from sorted(steps, key=lambda step: step.start)


def _runs(members: Sequence[object], length: int) -> Iterator[range]:
    """Yield where the repeats start, for each stretch that repeats after `length` members."""
    start = 0
    for position in range(len(members) - length + 1):
        ahead = position + length
        if ahead == len(members) or members[position] != members[ahead]:
            repeats = (ahead - start) // length
            if repeats > 1:
                yield range(start, start + repeats * length, length)
            start = position + 1
