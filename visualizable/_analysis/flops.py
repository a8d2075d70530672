"""Counts the FLOPs of the ops that run, and says what could not be counted."""

from __future__ import annotations

from collections import Counter
from typing import Iterable, NamedTuple

from .control import Control, Region
from .formulas import FORMULAS, Operands, UnknownRank, is_free
from .program import Op

UNKNOWN_SIZE = "an unknown size, counted as 1"
UNKNOWN_RANK = "an unknown shape, not counted"
UNKNOWN_TRIPS = "an unknown trip count, counted as 1"


class Cost(NamedTuple):
    flops: int
    unknown: frozenset[str] = frozenset()  # if any, `flops` is only as many as are certain


class Counted(NamedTuple):
    costs: dict[Op, Cost]  # of the ops that do any arithmetic
    chose_branch: bool  # only the costlier branch of some choice was counted


def add_costs(costs: Iterable[Cost | None]) -> Cost:
    """Add up FLOPs, and gather what is unknown about them."""
    flops, unknown = zip(Cost(0), *filter(None, costs))
    return Cost(sum(flops), frozenset().union(*unknown))


def cost_of(op: Op) -> Cost:
    """Of one run of an op that is not free."""
    if op.type not in FORMULAS:
        return Cost(0, frozenset([f"no formula for {op.type}, not counted"]))
    operands = Operands(op)
    try:
        flops = FORMULAS[op.type](operands)
    except (UnknownRank, IndexError):
        return Cost(0, frozenset([UNKNOWN_RANK]))
    return Cost(flops, frozenset([UNKNOWN_SIZE] if operands.has_unknown_size else []))


def count(control: Control, ops: Iterable[Op]) -> Counted:
    """Count some ops, each as often as the loops and branches around it let it run."""
    costs = {op: cost_of(op) for op in ops if not is_free(op)}
    inside = {op: control.regions[op] for op in costs if control.regions.get(op)}
    for op, regions in inside.items():
        for trips in (control.trips(one.key) for one in regions if one.side is None):
            flops, unknown = costs[op]
            costs[op] = (
                Cost(flops, unknown | {UNKNOWN_TRIPS})
                if trips is None
                else Cost(flops * trips, unknown)
            )
    chose_branch = False
    for depth in reversed(range(max(map(len, inside.values()), default=0))):
        branches = {
            op: regions[depth]
            for op, regions in inside.items()
            if op in costs and depth < len(regions) and regions[depth].side is not None
        }
        totals: Counter[Region] = Counter()
        for op, branch in branches.items():
            totals[branch] += costs[op].flops
        taken = {}
        for branch, _ in totals.most_common():
            if branch.key not in taken:
                always = control.choice(branch.key)
                taken[branch.key] = branch.side if always is None else always
                chose_branch |= always is None
        for op, branch in branches.items():
            if branch.side != taken[branch.key]:
                # A branch that could not be counted may be the costlier one.
                is_possible = control.choice(branch.key) is None
                costs[op] = Cost(0, costs[op].unknown if is_possible else frozenset())
    return Counted(costs, chose_branch)
