"""The table as data."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Mapping, NamedTuple

from .._analysis.flops import Cost
from .._analysis.program import Op, Port
from .._analysis.scope_tree import Part, Placed
from .._analysis.variable_kinds import KINDS, PARAM
from .._tensorflow import nodes, structures
from .._view.facts import Facts

_MOST_LISTED = 16  # variables of the rows that `depth` leaves out, in the row around them


class Size(NamedTuple):
    count: int  # type: ignore[assignment]  # of numbers
    bytes: int


class Entry(NamedTuple):
    """One variable."""

    name: str
    kind: str
    shape: str


@dataclass(frozen=True)
class Row:
    """One call, scope or module. Its sizes and FLOPs include those of the rows inside it."""

    path: str
    depth: int
    type: str
    source: str | None  # `file:line`
    inputs: Any  # lists and dictionaries of `float32[1,32]`; None if there is no tensor
    outputs: Any
    variables: tuple[Entry, ...]  # those that no row inside it lists
    state: Mapping[str, Size]  # by kind
    params: int  # trainable
    flops: int | None  # None unless it was asked for, and all of it is known
    vjp_flops: int | None
    flops_at_least: int | None  # what is certain
    vjp_flops_at_least: int | None
    unknown: tuple[str, ...]  # what kept a count from being exact


class Totals(NamedTuple):
    state: dict[str, Size]
    forward: Cost
    backward: Cost
    stack: int | None


def make_rows(
    root: Part,
    facts: Facts,
    depth: int | None,
    forward: Mapping[Op, Cost] | None,
    backward: Mapping[Op, Cost] | None,
) -> Iterator[Row]:
    totals: dict[Part, Totals] = {}
    for part in reversed(list(root.walk())):
        inner = [totals[child] for child in part.children]
        sizes = [(one.kind, size_of(one)) for one in part.variables]
        stacks = [part.box.stack]
        if "" not in facts.boxes[""]:  # in a traced call, an unrecorded op's line is the tracer's
            stacks += [*(op.node.stack for op in part.ops), *(one.stack for one in inner)]
        totals[part] = Totals(
            _by_kind([*sizes, *(item for one in inner for item in one.state.items())]),
            _sum(part, forward, [one.forward for one in inner]),
            _sum(part, backward, [one.backward for one in inner]),
            next((stack for stack in stacks if stack is not None), None),
        )
    for part in root.walk():
        level = sum(1 for _ in part.outwards()) - 1
        if depth is None or level <= depth:
            state, ahead, back, stack = totals[part]
            frame = None if stack is None else facts.frames[facts.stacks[stack][1]]
            within = [v for one in part.walk() for v in one.variables] if level == depth else []
            variables = within if 0 < len(within) <= _MOST_LISTED else part.variables
            yield Row(
                path=part.path,
                depth=level,
                type=part.box.type,
                source=frame and f"{frame.file}:{frame.line}",
                inputs=_structure(part.box.inputs, part.inputs),
                outputs=_structure(part.box.outputs, part.outputs),
                variables=tuple(_entry(one, part.path) for one in variables),
                state=state,
                params=state[PARAM].count if PARAM in state else 0,
                flops=None if forward is None or ahead.unknown else ahead.flops,
                vjp_flops=None if backward is None or back.unknown else back.flops,
                flops_at_least=None if forward is None else ahead.flops,
                vjp_flops_at_least=None if backward is None else back.flops,
                unknown=tuple(sorted(ahead.unknown | back.unknown)),
            )


def size_of(placed: Placed) -> Size:
    """An unknown size counts as 1."""
    count = 1
    for size in placed.variable.shape or ():
        count *= 1 if size is None else size
    return Size(count, count * nodes.bytes_of(placed.variable.dtype))


def add_sizes(sizes: Iterable[Size]) -> Size:
    listed = list(sizes)
    return Size(sum(one.count for one in listed), sum(one.bytes for one in listed))


def _by_kind(sizes: list[tuple[str, Size]]) -> dict[str, Size]:
    present = {kind for kind, _ in sizes}
    return {
        kind: add_sizes(size for one, size in sizes if one == kind)
        for kind in KINDS
        if kind in present
    }


def _sum(part: Part, costs: Mapping[Op, Cost] | None, inner: list[Cost]) -> Cost:
    found = [*inner, *(costs[op] for op in part.ops if op in costs)] if costs else []
    return Cost(sum(one.flops for one in found), frozenset().union(*(c.unknown for c in found)))


def _entry(placed: Placed, path: str) -> Entry:
    name = placed.name[len(path) + 1 :] if path and placed.name.startswith(path) else placed.name
    return Entry(name, placed.kind, structures.spell(placed.variable.dtype, placed.variable.shape))


def _structure(seen: Any, ports: Iterable[Port]) -> Any:
    """What was seen of the call, with its holes filled from the tensors that cross its border."""
    crossing = [structures.spell(*op.output(port)) for op, port in ports]
    known = Counter(structures.leaves(seen))
    holes = known.pop(structures.HOLE, 0)
    if seen is not None and not holes:
        return seen
    spare = []
    for text in crossing:
        known[text] -= 1
        spare += [text] if known[text] < 0 else []
    if seen is not None and len(spare) == holes:
        return _fill(seen, iter(spare))
    return crossing[0] if len(crossing) == 1 else crossing or None


def _fill(structure: Any, spare: Iterator[str]) -> Any:
    if isinstance(structure, dict):
        return {key: _fill(inner, spare) for key, inner in structure.items()}
    if isinstance(structure, list):
        return [_fill(inner, spare) for inner in structure]
    return next(spare) if structure == structures.HOLE else structure
