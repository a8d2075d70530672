"""These rules pair the calls of one function, or the variables of one name, between two graphs."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Iterable, Iterator, Sequence, TypeVar

from .._source.branches import alternatives, always_precedes
from .origins import Made, MadeCall, MadeVariable

M = TypeVar("M", bound=Made)
_ENTRY_POINTS = ("<module>", "main")  # Each script has its own function of such a name.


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
    if [made.target or made for made in live] == [made.target for made in saved]:
        return [(live, saved)]  # Order and targets agree, so another subclass changes nothing.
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
    if isinstance(live[0], MadeVariable):
        return by_target
    return _calls_in_other_code(live, saved, by_target)


def _calls_in_other_code(
    live: list[M], saved: list[M], by_target: list[tuple[M, M]]
) -> list[tuple[M, M]]:
    """Pair calls in order. The result of a call may be given any name, so targets only warn."""
    in_order = _in_order(live, saved)
    is_complete = len(by_target) in (len(live), len(saved))
    if set(by_target) <= set(in_order) or (len(live) == len(saved) and not is_complete):
        return in_order
    # The two disagree. Either is believed only if the variables' keys say the same.
    functions = {made.caller.function for made in (*live, *saved) if made.caller}
    is_edit = len(functions) == 1 and not functions.intersection(_ENTRY_POINTS)
    for pairs in [by_target] if is_edit else [by_target, in_order]:
        if all(_first_key(ours) == _first_key(theirs) for ours, theirs in pairs):
            return pairs
    return [pair for pair in by_target if pair in in_order]


def _first_key(made: Made) -> str:
    calls = made.walk() if isinstance(made, MadeCall) else ()
    return next((variable.key for call in calls for variable in call.variables), "")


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
    """Pair the turns of each statement in order. The arms of an `if` count as one statement."""
    code = live[0].caller and live[0].caller.code
    if not code:  # The program's start has no statements.
        return list(zip(live, saved))
    is_call = isinstance(live[0], MadeCall)
    sites = {made.offset: "" if is_call else made.target for made in (*live, *saved)}
    arms = {offset: offset for offset in sites}  # Each leads to the first of its alternatives.
    # Where both sides ran the same statements in the same order, none stands for another.
    if [made.offset for made in live] != [made.offset for made in saved]:
        for first, second in alternatives(code, sites):
            if sites[first] == sites[second]:
                joined = {arms[first], arms[second]}
                arms = {site: min(joined) if arm in joined else arm for site, arm in arms.items()}
    ours, theirs = (_grouped(side, lambda made: arms[made.offset]) for side in (live, saved))
    pairs = [pair for arm in ours if arm in theirs for pair in zip(ours[arm], theirs[arm])]
    spare = [turns for arm, turns in theirs.items() if arm not in ours]
    for turns in (turns for arm, turns in ours.items() if arm not in theirs):
        for other in (other for other in spare if other[0].target == turns[0].target):
            if always_precedes(code, turns[0].offset, other[0].offset):  # It built another graph.
                pairs += zip(turns, other)
                spare.remove(other)
                break
    return pairs
