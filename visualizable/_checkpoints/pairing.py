"""These rules pair the calls of one function, or the variables of one name, between two graphs."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Iterable, Iterator, Sequence, TypeVar

from .._source.branches import are_alternatives
from .origins import Made, MadeCall, MadeVariable

M = TypeVar("M", bound=Made)


def _grouped(made: Iterable[M], key: Callable[[M], Hashable]) -> dict[Hashable, list[M]]:
    groups = defaultdict(list)
    for member in made:
        groups[key(member)].append(member)
    return dict(groups)


def common_groups(
    live: Sequence[M], saved: Sequence[M], key: Callable[[M], Hashable]
) -> list[tuple[list[M], list[M]]]:
    """Return the groups that both sides have."""
    theirs = _grouped(saved, key)
    return [(ours, theirs[value]) for value, ours in _grouped(live, key).items() if value in theirs]


def pair_up(live: list[M], saved: list[M]) -> Iterator[tuple[M, M]]:
    """Pair calls of one function, or variables of one name. A name that the user chose wins."""
    for titled in common_groups(live, saved, lambda made: made.title) or [(live, saved)]:
        for owned in _narrowed(*titled, "owner"):
            for group in _narrowed(*owned, "file"):
                yield from _by_statement(*group)


def _narrowed(live: list[M], saved: list[M], field: str) -> list[tuple[list[M], list[M]]]:
    """Group the calls that agree in a field. Those that agree with none form one more group."""
    groups = common_groups(live, saved, lambda made: getattr(made, field, ""))
    grouped = {made for group in groups for side in group for made in side}
    ours, theirs = ([made for made in side if made not in grouped] for side in (live, saved))
    return [*groups, (ours, theirs)] if ours and theirs else groups


def _statements(made: list[M]) -> list[list[M]]:
    """Group by statement. Each group lists the turns of its statement in order."""
    return list(_grouped(made, lambda member: (member.caller, member.offset)).values())


def _by_statement(live: list[M], saved: list[M]) -> list[tuple[M, M]]:
    callers = [list({made.caller for made in side if made.caller}) for side in (live, saved)]
    if len(callers[1]) > 1:  # Nothing tells which of several callers a part of these stands for.
        return list(zip(live, saved)) if len(live) == len(saved) else []
    if len(callers[0]) == 1 and callers[0][0].fingerprint == callers[1][0].fingerprint:
        # One function may also build two graphs, and is then like two callers.
        ours, theirs = (_offsets(caller) for (caller,) in callers)
        if isinstance(live[0], MadeVariable) or ours & theirs:
            return _in_unchanged_function(live, saved)
    groups = common_groups(live, saved, lambda made: made.target)
    by_target = [pair for group in groups for pair in _in_order(*group)]
    if isinstance(live[0], MadeVariable) or len(by_target) in (len(live), len(saved)):
        return by_target
    # The result of a call may be given any name, so targets that agree in part prove nothing.
    return _in_order(live, saved) if len(live) == len(saved) or not by_target else by_target


def _offsets(call: MadeCall) -> set[int]:
    return {made.offset for made in (*call.calls, *call.variables)}


def _in_order(live: list[M], saved: list[M]) -> list[tuple[M, M]]:
    """Pair by turn. For variables, the statements that share a target must not have changed."""
    ours, theirs = _statements(live), _statements(saved)
    if len(live) != len(saved) and len(ours) == len(theirs):
        return [pair for turns in zip(ours, theirs) for pair in zip(*turns)]
    is_sure = len(live) == len(saved) or isinstance(live[0], MadeCall)
    return list(zip(live, saved)) if is_sure else []


def _in_unchanged_function(live: list[M], saved: list[M]) -> list[tuple[M, M]]:
    """Pair each statement with itself, or else with the other arm of its `if`."""
    ours, theirs = (_grouped(side, lambda made: made.offset) for side in (live, saved))
    spare = [turns for offset, turns in theirs.items() if offset not in ours]
    pairs: list[tuple[M, M]] = []
    for offset, turns in ours.items():
        arms = [other for other in spare if _stands_in(turns[0], other[0])][:1]
        for other in [theirs[offset]] if offset in theirs else arms:
            pairs += zip(turns, other)
            spare = [left for left in spare if left is not other]
    return pairs


def _stands_in(live: Made, saved: Made) -> bool:
    code = live.caller.code if live.caller else None
    is_alike = isinstance(live, MadeCall) or live.target == saved.target
    return is_alike and code is not None and are_alternatives(code, live.offset, saved.offset)
