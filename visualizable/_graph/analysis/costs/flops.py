"""The FLOPs of the ops that run, and what could not be counted."""

from __future__ import annotations

from collections import Counter
from typing import Iterable, Mapping, NamedTuple

from visualizable._graph.analysis.dataflow.control import Control, Region
from visualizable._graph.analysis.dataflow.program import Op

from .formulas import FORMULAS, is_free
from .operands import NoFormula, Operands, UnknownRank

UNKNOWN_SIZE = "an unknown size, counted as 1"
UNKNOWN_RANK = "an unknown shape, not counted"
UNKNOWN_TRIPS = "an unknown trip count, counted as 1"
CHEAPER_BRANCH = "a branch that is not the costliest"
DEAD_BRANCH = "a branch that is never taken"


class Cost(NamedTuple):
    """A cost is a number of FLOPs, with the reasons why it may be too low."""

    flops: int
    unknown: frozenset[str] = frozenset()  # With any reason here, `flops` is a lower bound.


class Counted(NamedTuple):
    """The cost of each op in one count."""

    costs: dict[Op, Cost]  # only for the ops that do arithmetic
    chose_branch: bool  # Only the costlier branch of some choice was counted.
    doubts: frozenset[str] = frozenset()  # These concern the whole count, and no one op.
    #: For an op in a branch that is counted as 0, this has its cost and the kind of branch.
    skipped: Mapping[Op, tuple[int, str]] = {}


def add_costs(costs: Iterable[Cost | None]) -> Cost:
    """Add up FLOPs, and gather what is unknown about them."""
    flops, unknown = zip(Cost(0), *filter(None, costs))
    return Cost(sum(flops), frozenset().union(*unknown))


def cost_of(op: Op) -> Cost:
    """Return the cost of one run of an op that is not free."""
    operands = Operands(op)
    try:
        if op.type not in FORMULAS:
            raise NoFormula
        flops = FORMULAS[op.type](operands)
    except NoFormula:
        return Cost(0, frozenset([f"no formula for {op.type}, not counted"]))
    except (UnknownRank, IndexError):
        return Cost(0, frozenset([UNKNOWN_RANK]))
    return Cost(flops, frozenset([UNKNOWN_SIZE] if operands.has_unknown_size else []))


def count(control: Control, ops: Iterable[Op]) -> Counted:
    """Count some ops, each as often as the loops and branches around it let it run."""
    costs = {op: cost_of(op) for op in ops if not is_free(op)}
    inside = {op: control.regions[op] for op in costs if control.regions.get(op)}
    for op, regions in inside.items():
        for trips in (control.trips(region.key) for region in regions if region.side is None):
            flops, unknown = costs[op]
            if trips is None:
                trips, unknown = 1, unknown | {UNKNOWN_TRIPS}
            costs[op] = Cost(flops * trips, unknown)
    # Inner choices are settled first, since they decide what an outer branch costs.
    chose_branch, skipped = False, {}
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
                if costs[op].flops:
                    skipped[op] = costs[op].flops, CHEAPER_BRANCH if is_possible else DEAD_BRANCH
                costs[op] = Cost(0, costs[op].unknown if is_possible else frozenset())
    return Counted(costs, chose_branch, skipped=skipped)
