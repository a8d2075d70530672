"""The steps of an unrolled loop that left no scopes, found from the weights that they share."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Iterator, Sequence

from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.core.spelling import stem
from visualizable._tensorflow.protos import op_kinds

from .grouping import MOST_CHILDREN
from .tree import Tree, outwards

_HOLDERS = op_kinds.REFERENCE_VARIABLES | {"Const"}  # A frozen graph has its weights in constants.
_LENGTHS_TRIED = 4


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
