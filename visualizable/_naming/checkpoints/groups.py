"""Groups of live and saved variables that their statements do not tell apart."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Iterator, NamedTuple, Sequence, Tuple

from .origins import TrailStep, VariableOrigin

Label = Callable[[TrailStep], Hashable]  # A step for which this is false has no label.
Labels = Tuple[Sequence[Label], Sequence[Label]]
_ENTRY_POINTS = ("<module>", "main")  # Each script has its own function of such a name.


class Group(NamedTuple):
    """Variables of both programs, each side in the order of TensorFlow's numbers."""

    live: list[VariableOrigin]
    saved: list[VariableOrigin]
    is_sure: bool = True  # The same statements made them, and not merely what was left over.


def _function(step: TrailStep) -> tuple[str, str]:
    return step.function, step.line.rpartition(":")[0] if step.function in _ENTRY_POINTS else ""


# Each pair has the labels that identify, and then the hints, which can only contradict.
_FUNCTIONS: Labels = ([lambda step: (step.owner, _function(step))], [_function])
_STATEMENTS: Labels = (
    [
        lambda step: step.skeleton and (step.skeleton, step.offset),
        lambda step: step.line_print and (step.line_print, step.target),
        lambda step: (step.fingerprint, step.offset),
        lambda step: step.target and (_function(step), step.target),
        lambda step: step.line_print and (_function(step), step.line_print),
    ],
    [lambda step: step.target, lambda step: step.line_print],
)


def groups(live: list[VariableOrigin], saved: list[VariableOrigin]) -> Iterator[Group]:
    """Split variables by their own statements, then by their callers', and last by iteration."""
    trails = {origin: list(origin.trail()) for origin in (*live, *saved)}
    waiting = [(Group(live, saved), 0)]
    while waiting:
        group, depth = waiting.pop()
        steps = {
            origin: trails[origin][depth]
            for origin in (*group.live, *group.saved)
            if depth < len(trails[origin])
        }
        is_one_pair = depth > 0 and len(group.live) == len(group.saved) == 1
        if is_one_pair or not (group.live and group.saved):
            yield group
        elif not steps:
            yield from _by_iteration(group)
        else:
            for part in _split(group, steps, _FUNCTIONS, needs_match=depth == 0):
                inner = _split(part, steps, _STATEMENTS, needs_match=depth == 0)
                waiting += [(each, depth + 1) for each in inner]


def _split(
    group: Group, steps: dict[VariableOrigin, TrailStep], labels: Labels, needs_match: bool
) -> list[Group]:
    """Gather the variables whose label both sides have. The rest is one more group."""
    parts: list[Group] = []
    rest = group._replace(is_sure=False)
    proofs, hints = labels
    for label in (*proofs, *hints):
        marks = {each: label(steps[each]) for each in (*rest.live, *rest.saved) if each in steps}
        found, left = _gather(rest, marks, group.is_sure and label in proofs)
        # Two callers may use one name by chance, but hardly all.
        if label not in _STATEMENTS[1] or needs_match or not left.live:
            parts, rest = [*parts, *found], left
    parts += [rest] if rest.live or rest.saved else []
    # Where it tells none apart, a caller may differ freely.
    return [group] if len(parts) == 1 and not needs_match else parts


def _gather(
    group: Group, marks: dict[VariableOrigin, Hashable], is_sure: bool
) -> tuple[list[Group], Group]:
    common = set(map(marks.get, group.live)).intersection(map(marks.get, group.saved))
    found: dict[Hashable, Group] = defaultdict(lambda: Group([], [], is_sure))
    rest = Group([], [], False)
    homes = {origin: found[mark] for origin, mark in marks.items() if mark and mark in common}
    for origin in group.live:
        homes.get(origin, rest).live.append(origin)
    for origin in group.saved:
        homes.get(origin, rest).saved.append(origin)
    return list(found.values()), rest


def _by_iteration(group: Group) -> list[Group]:
    """Split what loops made, where one program ran fewer iterations of them than the other."""
    ways = (
        {tuple((step.fingerprint, step.offset) for step in origin.trail()) for origin in side}
        for side in (group.live, group.saved)
    )
    if len(group.live) == len(group.saved) or any(len(side) > 1 for side in ways):
        return [group]
    marks = {origin: _iterations(origin) for origin in (*group.live, *group.saved)}
    found, rest = _gather(group, marks, group.is_sure)
    return [*found, rest]


def _iterations(origin: VariableOrigin) -> Hashable:
    """Label a variable by each step that is past its first iteration. No label is false."""
    return str([(at, step.iteration) for at, step in enumerate(origin.trail()) if step.iteration])
