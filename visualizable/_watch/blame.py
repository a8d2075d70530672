"""This module replays a journal on private copies, to find the step and the op that went bad."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any, Generator, Hashable, NamedTuple

from .._analysis.analysis import Analysis, analysis_of
from .._execution import bad_value, nan_search
from .._execution.bad_value import BadValue
from .._execution.given import LiveOps
from .._execution.replay import Replay
from .._execution.start import CannotRun, Start
from .._tensorflow import runtime_errors
from .._tensorflow.step_state import Values
from .._view.building import view_of_graph
from .._view.view import View
from .journal import Entry, Journal
from .spoiled import Spoiled, bad_results, differing, first_spoiled

_ASTRAY = "a copy gives other values, as if something had changed a variable between the steps"


class Verdict(NamedTuple):
    """Holds what a replay found."""

    entry: Entry  # This is the step that went bad, or else the last.
    found: BadValue | None
    start: Start | None  # That step started from this.
    why_not: str | None = None  # This kept the steps from being replayed.


class Replayer:
    """Runs the steps of journals again. It keeps each graph's analysis while it lives."""

    def __init__(self) -> None:
        self._views: dict[int, View] = {}

    def analysis(self, graph: Any) -> Analysis:
        """Return the analysis of a live graph."""
        if id(graph) not in self._views:
            self._views[id(graph)] = View(view_of_graph(graph))
        return analysis_of(self._views[id(graph)])

    def judge(self, journal: Journal, now: Values) -> Verdict:
        """Find the first step of a journal that spoils a variable, or else search its last.

        `now` has the program's own variables, which tell whether the replay went as it did.
        """
        last = journal.entries[-1]
        try:
            bad_step = self._first_bad_step(journal, now)
            if bad_step is None and last.signature.effects.writes:
                return Verdict(last, None, None, _ASTRAY)
            entry, values = bad_step or (last, now)  # A step that writes nothing began as it ended.
            start = journal.start_of(entry, values)
            found = nan_search.search(self.analysis(entry.graph), start)
        except (CannotRun, runtime_errors.OpError) as error:
            return Verdict(last, None, None, runtime_errors.cause_of(error))
        return Verdict(entry, found and replace(found, step=entry.number), start)

    def is_set_on_purpose(self, verdict: Verdict) -> bool:
        """Say whether an Inf is only the value of an untrained variable, such as a best loss."""
        found, variables = verdict.found, self.analysis(verdict.entry.graph).facts.variables
        untrained = {variable.name for variable in variables if variable.trainable is False}
        return found is not None and found.kind == "Inf" and found.name in untrained

    def _first_bad_step(self, journal: Journal, now: Values) -> tuple[Entry, Values] | None:
        """Return that step with the variables before it, or None if the replay goes astray."""
        last, first_values = journal.entries[-1], journal.before or {}
        if len(journal.entries) == 1:
            return last, first_values
        found, values = None, first_values
        used: set[Hashable] = set()
        changed: set[Hashable] = set()
        with contextlib.closing(self._replayed(journal)) as steps:
            for entry, is_astray, after in steps:
                if is_astray:
                    return None
                if found is None and (entry is last or first_spoiled(values, after)):
                    found = entry, values
                changed.update(differing(values, after))
                values = {**values, **after}
                used.update(after)
        return found if changed >= used.intersection(differing(first_values, now)) else None

    def _replayed(self, journal: Journal) -> Generator[tuple[Entry, bool, Values], None, None]:
        """Yield each step, whether its results went astray, and the variables that it leaves."""
        values = dict(journal.before or {})
        with contextlib.ExitStack() as copies:
            replays: dict[object, Replay] = {}
            for entry in journal.entries:
                signature, start = entry.signature, journal.start_of(entry, values)
                if signature not in replays:
                    replay = Replay(self.analysis(entry.graph), start)
                    replays[signature] = copies.enter_context(replay)
                keys = journal.state.keys_of(signature)
                results, written = replays[signature].step(start)
                is_last = entry is journal.entries[-1]
                extra = [] if is_last else _bad_in_replay_only(entry, start, results)
                if extra:  # A result may race with the step's own update, so it is run without.
                    alone = replace(start, fetches=extra)
                    extra = _bad_in_replay_only(entry, alone, replays[signature].step(alone)[0])
                after = {keys[name]: value for name, value in written.items() if name in keys}
                values.update(after)
                yield entry, bool(extra), after

    def unexplained(self, journal: Journal, spoiled: Spoiled, why: str) -> BadValue:
        """Describe a variable or a result that went bad, in steps that could not be replayed."""
        last, numbers = journal.entries[-1], [entry.number for entry in journal.entries]
        holders = (
            (entry.graph, name)
            for entry in reversed(journal.entries)
            for name, key in journal.state.keys_of(entry.signature).items()
            if key == spoiled.key
        )
        graph, live = next(holders, (last.graph, str(spoiled.key)))
        analysis = self.analysis(graph)
        op, _ = LiveOps(analysis).port(live)
        steps = range(min(numbers), max(numbers) + 1)
        return bad_value.unexplained(analysis, op, spoiled.kind, spoiled.element, steps, why)


def _bad_in_replay_only(entry: Entry, start: Start, results: list[Any]) -> list[str]:
    """Return the names of a replay's bad results that the program's own step did not have."""
    spoiled = bad_results(start.fetches, results)
    return [str(result.key) for result in spoiled if result not in entry.bad_results]
