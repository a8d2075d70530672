"""These rules pair the variables of a live graph with those of the graph that was saved.

A variable gets the value of the one that the same statement made at the same turn. Calls are paired
from the outside in, and a variable only within paired calls. What stays in doubt stays unpaired.
"""

from __future__ import annotations

from typing import Iterable

from .origins import DEFAULT_NAME, Made, MadeCall, MadeVariable
from .pairing import common_groups, pair_up


class Matching:
    """The saved call or variable that each live one is paired with."""

    def __init__(self, live: MadeCall, saved: MadeCall) -> None:
        self.variables: dict[MadeVariable, MadeVariable] = {}
        self._calls: dict[MadeCall, MadeCall] = {}
        self._taken: set[Made] = set()
        self._pair_calls([(live, saved)])
        self._pair_under_other_callers(live, saved)
        self._pair_by_key(live, saved)

    @property
    def keeps_plain_keys(self) -> bool:
        """Say whether the plain program would have paired the variables in the same way."""
        return all(live.plain == saved.plain for live, saved in self.variables.items())

    def is_taken(self, saved: MadeVariable) -> bool:
        """Say whether a saved variable has been paired."""
        return saved in self._taken

    def _pair_calls(self, pairs: Iterable[tuple[MadeCall, MadeCall]]) -> None:
        """Pair these calls, and then all that lies within them."""
        waiting = list(pairs)
        while waiting:
            live, saved = waiting.pop()
            self._calls[live] = saved
            self._taken.add(saved)
            waiting += self._free_callees(live, saved)
            for group in common_groups(live.variables, saved.variables, lambda made: made.name):
                for pair in pair_up(*group):
                    # Two scripts may use one Python name for different things. Where no decorator
                    # changed a key, such variables go on being found by their keys.
                    is_renamed = any(variable.is_renamed for variable in pair)
                    if is_renamed or live.fingerprint == saved.fingerprint:
                        self._pair_variables(*pair)

    def _pair_variables(self, live: MadeVariable, saved: MadeVariable) -> None:
        self.variables[live] = saved
        self._taken.add(saved)

    def _free_callees(self, live: MadeCall, saved: MadeCall) -> list[tuple[MadeCall, MadeCall]]:
        ours = [call for call in live.calls if call not in self._calls]
        theirs = [call for call in saved.calls if call not in self._taken]
        groups = common_groups(ours, theirs, lambda call: call.function)
        return [pair for group in groups for pair in pair_up(*group)]

    def _pair_under_other_callers(self, live: MadeCall, saved: MadeCall) -> None:
        """Pair the calls of each function that the two programs reach in different ways.

        A helper that is paired somewhere already is left out: under a new caller it makes new
        variables. So the functions with the most inside them go first.
        """
        groups = common_groups(list(live.walk()), list(saved.walk()), lambda call: call.function)
        for ours, theirs in sorted(groups, key=lambda group: -max(map(_height, group[0]))):
            if self._calls.keys().isdisjoint(ours):
                pairs = list(pair_up(_outermost(ours), _outermost(theirs)))
                self._pair_calls(pairs)
                for live_call, saved_call in pairs:
                    self._pair_beside(live_call.caller, saved_call.caller)

    def _pair_beside(self, live: MadeCall | None, saved: MadeCall | None) -> None:
        """Two callers of one paired call play the same part, so their other calls pair up too."""
        while live is not None and saved is not None and self._calls.get(live) is not saved:
            self._pair_calls(self._free_callees(live, saved))
            live, saved = live.caller, saved.caller

    def _pair_by_key(self, live: MadeCall, saved: MadeCall) -> None:
        """Pair what no statement leads to, where a key says that it is the same variable."""
        calls = list(saved.walk())
        functions = {call.function for call in calls}
        by_key = {made.key: made for call in calls for made in call.variables}
        by_plain = {made.plain: made for made in by_key.values()}
        keeps_plain_keys = self.keeps_plain_keys
        theirs: MadeVariable | None
        for ours in (made for call in live.walk() for made in call.variables):
            same_key, same_plain = by_key.get(ours.key), by_plain.get(ours.plain)
            if same_key and not ours.is_spared and ours.caller.function not in functions:
                theirs = same_key  # The function was renamed, and kept its scope.
            elif same_plain and not _is_same_statement(ours, same_plain):
                is_kept = not (ours.is_renamed or same_plain.is_renamed)
                theirs = same_plain if is_kept or is_named_by_hand(ours) else None
            elif same_plain and keeps_plain_keys and self._has_same_trail(ours, same_plain):
                theirs = same_plain
            else:
                theirs = None
            if theirs and ours not in self.variables and theirs not in self._taken:
                self._pair_variables(ours, theirs)

    def _has_same_trail(self, live: Made, saved: Made) -> bool:
        """Say whether the same statements lead to both, up to a pair of calls.

        They are then unpaired only because one program has a decorator that the other lacks.
        """
        while live.caller and saved.caller and _is_same_statement(live, saved):
            if self._calls.get(live.caller) is saved.caller:
                return True
            live, saved = live.caller, saved.caller
        return False


def is_named_by_hand(variable: MadeVariable) -> bool:
    """Say whether the user spelled a variable's whole plain key, with no number of TensorFlow's."""
    return variable.plain == variable.title and not variable.title.endswith(DEFAULT_NAME)


def _is_same_statement(live: Made, saved: Made) -> bool:
    ours, theirs = (
        (made.offset, made.caller.fingerprint, made.caller.function.rpartition(".")[2])
        for made in (live, saved)
        if made.caller
    )
    return ours == theirs


def _height(call: MadeCall) -> int:
    level, height = [call], 0
    while level:
        level, height = [inner for outer in level for inner in outer.calls], height + 1
    return height


def _outermost(calls: list[MadeCall]) -> list[MadeCall]:
    """Leave out the calls that lie within others of the list, as in a recursion."""
    within = {inner for call in calls for callee in call.calls for inner in callee.walk()}
    return [call for call in calls if call not in within]
