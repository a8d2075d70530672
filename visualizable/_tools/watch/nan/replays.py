"""Replays a journal on private copies, to find the step and the op that went bad."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import replace
from typing import Generator, Hashable, Iterable, NamedTuple, Sequence

import numpy as np

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.execution.copy.given import LiveOps
from visualizable._graph.execution.copy.replay import Replay
from visualizable._graph.execution.copy.start import CannotRun, Start
from visualizable._graph.execution.nan import nan_search
from visualizable._graph.execution.nan.nan_search import SearchOutcome
from visualizable._graph.view.building.building import view_of_graph
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.hooks.executions import Signature
from visualizable._tensorflow.types import Graph

from .journal import Journal, JournalEntry
from .spoiled import Spoiled, bad_results, differing, newly_bad
from .step_state import Values

_ASTRAY = "a copy gives other values, as if something had changed a variable between the steps"


class Verdict(NamedTuple):
    """What a replay found."""

    entry: JournalEntry  # This is the step that went bad, or else the last.
    searched: SearchOutcome
    start: Start | None  # That step started from this.
    why_not: str | None = None  # This kept the steps from being replayed.


def live_analysis(graph: Graph) -> Analysis:
    """Return a new analysis of a live graph."""
    return Analysis(view_of_graph(graph))


class Replayer:
    """Runs the steps of a journal again. It keeps each graph's analysis while it lives.

    Attributes:
        now: The program's own variables, which tell whether a replay went as the program did.
    """

    def __init__(self, journal: Journal) -> None:
        self.journal, self.now = journal, journal.state.read()
        self.analysis = functools.lru_cache(maxsize=None)(live_analysis)

    def search(self, also: Sequence[str] = ()) -> Verdict:
        """Find the first step that spoils a variable, or else search the last.

        `also` names more tensors of the last step to search.
        """
        last = self.journal.entries[-1]
        try:
            bad_step = self._first_bad_step()
            if bad_step is None and last.signature.effects.writes:
                return Verdict(last, SearchOutcome([], set()), None, _ASTRAY)
            # A step that writes nothing began as it ended.
            entry, values = bad_step or (last, self.now)
            start = self.journal.start_of(entry, values)
            bad = (str(result.key) for result in entry.bad_results)  # A summary may hold some.
            fetches = dict.fromkeys([*start.fetches, *bad, *(also if entry is last else ())])
            start = replace(start, fetches=list(fetches))
            searched = nan_search.search(self.analysis(entry.graph), start)
        except (CannotRun, runtime_errors.OpError) as error:
            return Verdict(last, SearchOutcome([], set()), None, runtime_errors.cause_of(error))
        return Verdict(entry, searched, start)

    def _first_bad_step(self) -> tuple[JournalEntry, Values] | None:
        """Return that step with the variables before it, or None if the replay goes astray."""
        journal = self.journal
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
                spoiled = {variable.key for variable in newly_bad(values, after)} - journal.excused
                if found is None and (entry is last or spoiled):
                    found = entry, values
                changed.update(differing(values, after))
                values = {**values, **after}
                used.update(after)
        return found if changed >= used.intersection(differing(first_values, self.now)) else None

    def after_last_change(
        self, journal: Journal, signature: Signature, keys: Iterable[Hashable]
    ) -> list[JournalEntry]:
        """List a signature's steps in an earlier journal after some variables last changed."""
        before = journal.before or {}
        values = {key: before[key] for key in keys if key in before}
        still: list[JournalEntry] | None = None
        with contextlib.suppress(CannotRun, runtime_errors.OpError):
            for entry, _, after in self._replayed(journal) if len(journal.entries) > 1 else ():
                if any(True for _ in differing(values, after)):
                    still = []
                elif still is not None and entry.signature is signature:
                    still.append(entry)
                values = {key: after.get(key, values[key]) for key in values}
            return still or []
        return []

    def _replayed(
        self, journal: Journal
    ) -> Generator[tuple[JournalEntry, bool, Values], None, None]:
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
                after = {
                    keys[name]: np.asarray(value) for name, value in written.items() if name in keys
                }
                values.update(after)
                yield entry, bool(extra), after

    def op_of(self, spoiled: Spoiled) -> tuple[Graph, Analysis, Op]:
        """Return a graph that has a bad variable or result, its analysis, and the op there."""
        state, graphs = self.journal.state, [entry.graph for entry in self.journal.entries[-1:]]
        holders = sorted(state.holders(spoiled.key), key=lambda at: at[0] not in graphs)
        graph, live = holders[0] if holders else (graphs[0], str(spoiled.key))
        analysis = self.analysis(graph)
        return graph, analysis, LiveOps(analysis).port(live)[0]


def _bad_in_replay_only(entry: JournalEntry, start: Start, results: Sequence[object]) -> list[str]:
    """Return the names of a replay's bad results that the program's own step did not have."""
    own = {result[:2] for result in entry.bad_results}
    spoiled = bad_results(dict(zip((name for name in start.fetches if ":" in name), results)))
    return [str(result.key) for result in spoiled if result[:2] not in own]
