"""The saved variable that each live one gets, where a side file tells their origins.

Plain code's answer is the variable with the same plain key. It holds unless the statements say
otherwise. Then it gives way if only TensorFlow's numbers have shifted, and else there is no answer.
The matcher of `diff` is kept apart from this one, since it must guess where a restore must refuse.
"""

from __future__ import annotations

import re
from collections import defaultdict
from types import CodeType
from typing import Callable, Hashable, Iterable, Iterator, NamedTuple, Sequence, Tuple

from visualizable._base.walks import grouped
from visualizable._source.cache import per_code
from visualizable._source.compiled.arms import are_arms
from visualizable._source.compiled.fingerprints import line_prints
from visualizable._tensorflow.protos.graph_variables import DEFAULT_NAME

from .origins import TrailStep, VariableOrigin

Label = Callable[[TrailStep], Hashable]  # A step for which this is false has no label.
Labels = Tuple[Sequence[Label], Sequence[Label]]
_ENTRY_POINTS = ("<module>", "main")  # Each script has its own function of such a name.


class Matching:
    """The pairs between the variables of a live graph and those of a checkpoint."""

    def __init__(self, live: Iterable[VariableOrigin], saved: Iterable[VariableOrigin]) -> None:
        self._saved = {origin.plain: origin for origin in saved}
        self._answers: dict[VariableOrigin, VariableOrigin | None] = {}
        self._candidates: dict[VariableOrigin, list[VariableOrigin]] = {}
        self.taken: set[str] = set()  # the plain keys of saved variables that are spoken for
        ours, theirs = _families(live), _families(self._saved.values())
        ran = {statement for step in _steps(theirs) for statement in _statements(step)}
        # These functions ran a statement both times.
        self._in_both = {_function(step) for step in _steps(ours) if ran & _statements(step)}
        for stem in ours.keys() & theirs.keys():
            self._match(ours[stem], theirs[stem])

    def source(self, live: VariableOrigin) -> str | None:
        """Return the plain key that holds a variable's value, or None if that is in doubt."""
        saved = self._answers.get(live, self._saved.get(live.plain))
        if self.is_new(live):
            return None
        if saved is None:
            return None if live in self._answers else live.plain
        return None if self.other_arm(live, saved) else saved.plain

    def is_new(self, live: VariableOrigin) -> bool:
        """Say whether no saved variable is like a live one, whose plain key is now another's."""
        return live not in self._answers and live.plain in self.taken

    def candidates(self, live: VariableOrigin, most: int) -> list[VariableOrigin]:
        """List some saved variables that a live one might be: by plain key, and by statement."""
        by_key = [self._saved[live.plain]] if live.plain in self._saved else []
        return list(dict.fromkeys([*by_key, *self._candidates.get(live, [])[:most]]))[:most]

    def _match(self, live: list[VariableOrigin], saved: list[VariableOrigin]) -> None:
        """Answer for the variables whose plain keys are equal apart from TensorFlow's numbers."""
        pairs: dict[VariableOrigin, VariableOrigin] = {}
        for group in _groups(live, saved):
            keys = {origin.plain for origin in group.saved}
            agreeing = [origin for origin in group.live if origin.plain in keys]
            if len(agreeing) == min(len(group.live), len(group.saved)):
                pairs.update((origin, self._saved[origin.plain]) for origin in agreeing)
            elif not (len(live) == len(saved) and _differ_in_shape(group)):
                self.taken |= keys
                self._answers.update(dict.fromkeys(group.live))
                self._candidates.update(dict.fromkeys(group.live, group.saved))
                if group.is_sure and len(group.live) == len(group.saved):
                    own = zip(group.live, group.saved)
                    pairs.update(pair for pair in own if _has_same_statements(*pair))
        # Where the order has changed, shapes may still tell the variables apart.
        orders = defaultdict(list)
        for ours in filter(pairs.__contains__, live):
            for among in ("all", ours.shape):
                orders[among].append(_numbers(pairs[ours]))
        in_order = {among for among, order in orders.items() if order == sorted(order)}
        for ours, theirs in pairs.items():
            is_settled = ours.shape is not None and ours.shape == theirs.shape in in_order
            if "all" in in_order or is_settled or ours.plain == theirs.plain:
                self._answers[ours] = theirs
                self.taken.add(theirs.plain)

    def other_arm(self, live: VariableOrigin, saved: VariableOrigin) -> TrailStep | None:
        """Return the saved step, if a decorated function made the two in different statements."""
        if not live.stem.endswith(DEFAULT_NAME):
            return None  # The user's name says that they are one.
        is_one_helper = _is_same(live.step, saved.step)
        for ours, theirs in _parted(live, saved):
            # A function may choose how to call the whole model, or one layer for one result.
            is_caller = _function(ours) not in self._in_both or _is_either_call(ours, theirs)
            if ours.is_decorated and _has_both(ours, theirs) and not (is_one_helper and is_caller):
                return theirs
        return None


def _is_either_call(live: TrailStep, saved: TrailStep) -> bool:
    """Say whether these are like `if training: y = dense(dropout(h))`, `else: y = dense(h)`."""
    is_alike = (live.fingerprint, live.target) == (saved.fingerprint, saved.target)
    return is_alike and live.code is not None and are_arms(live.code, live.offset, saved.offset)


def _families(origins: Iterable[VariableOrigin]) -> dict[str, list[VariableOrigin]]:
    return grouped((origin.stem, origin) for origin in sorted(origins, key=_numbers))


def _numbers(origin: VariableOrigin) -> list[int]:
    return [int(number or 0) for number in re.findall(r"(?:_(\d+))?/", origin.plain + "/")]


def _steps(families: dict[str, list[VariableOrigin]]) -> set[TrailStep]:
    return {step for family in families.values() for origin in family for step in origin.trail()}


def _statements(step: TrailStep) -> set[tuple[object, ...]]:
    """Return the two ways to know a step's statement again: by its line, and by its bytecode."""
    by_line = step.function, step.line_print, step.target
    return {by_line, (step.function, step.fingerprint, step.offset)}


def _differ_in_shape(group: _Group) -> bool:
    """Say whether the shapes rule out every pair, so that the names agree only by a rename."""
    ours, theirs = ({origin.shape for origin in side} for side in (group.live, group.saved))
    return None not in ours | theirs and ours.isdisjoint(theirs)


def _has_same_statements(live: VariableOrigin, saved: VariableOrigin) -> bool:
    """Say whether the two trails differ only in callers that are not part of the model."""
    return not any(
        ours.is_decorated or (ours.fingerprint != theirs.fingerprint and _has_both(ours, theirs))
        for ours, theirs in _parted(live, saved)
    )


def _parted(live: VariableOrigin, saved: VariableOrigin) -> Iterator[tuple[TrailStep, TrailStep]]:
    """Yield the steps at which both trails are in one function, but not at the same statement."""
    in_function = grouped(((step.owner, step.function), step) for step in saved.trail())
    running = set(map(_function, live.trail()))
    for ours in live.trail():
        # A launcher's `main` is not the script's, though the script may have been renamed.
        named = in_function[ours.owner, ours.function]
        steps = [step for step in named if _function(step) == _function(ours)]
        steps = steps or [step for step in named if _function(step) not in running]
        if not any(_is_same(ours, theirs) for theirs in steps):
            yield from ((ours, theirs) for theirs in steps)


def _is_same(live: TrailStep, saved: TrailStep) -> bool:
    is_alike = (
        live.fingerprint == saved.fingerprint
        or live.line_print == saved.line_print
        or live.target == saved.target
    )
    return is_alike and live.function == saved.function and not _has_both(live, saved)


def _has_both(live: TrailStep, saved: TrailStep) -> bool:
    """Say whether the live function still has the saved statement, and is running another."""
    if live.fingerprint == saved.fingerprint and live.offset != saved.offset:
        return True
    if live.target and (live.target, _words(live)) == (saved.target, _words(saved)):
        return False  # It has only changed places with a line like it.
    lines = _lines(live.code) if live.code else ()
    return live.line_print != saved.line_print and saved.line_print in lines


def _words(step: TrailStep) -> str:
    return step.line_print.partition(".")[0]


@per_code
def _lines(code: CodeType) -> frozenset[str]:
    return frozenset(line_prints(code).values())


class _Group(NamedTuple):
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


def _groups(live: list[VariableOrigin], saved: list[VariableOrigin]) -> Iterator[_Group]:
    """Split variables by their own statements, then by their callers', and last by iteration."""
    trails = {origin: list(origin.trail()) for origin in (*live, *saved)}
    waiting = [(_Group(live, saved), 0)]
    while waiting:
        group, depth = waiting.pop()
        members = (*group.live, *group.saved)
        steps = {each: trails[each][depth] for each in members if depth < len(trails[each])}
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
    group: _Group, steps: dict[VariableOrigin, TrailStep], labels: Labels, needs_match: bool
) -> list[_Group]:
    """Gather the variables whose label both sides have. The rest is one more group."""
    parts: list[_Group] = []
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
    group: _Group, marks: dict[VariableOrigin, Hashable], is_sure: bool
) -> tuple[list[_Group], _Group]:
    common = set(map(marks.get, group.live)).intersection(map(marks.get, group.saved))
    found: dict[Hashable, _Group] = defaultdict(lambda: _Group([], [], is_sure))
    rest = _Group([], [], False)
    homes = {origin: found[mark] for origin, mark in marks.items() if mark and mark in common}
    for origin in group.live:
        homes.get(origin, rest).live.append(origin)
    for origin in group.saved:
        homes.get(origin, rest).saved.append(origin)
    return list(found.values()), rest


def _by_iteration(group: _Group) -> list[_Group]:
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
