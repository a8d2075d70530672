"""The last good variables and the inputs of each step since, kept for a replay."""

from __future__ import annotations

import time
import weakref
from typing import Hashable, NamedTuple

from visualizable._graph.execution.copy.start import Start
from visualizable._graph.execution.nan.bad_elements import has_bad
from visualizable._tensorflow.hooks.executions import Execution, Signature
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph, Session

from . import step_state
from .spoiled import Spoiled, bad_results, newly_bad, results_of
from .step_state import StepState, Value, Values

_MOST_STEPS = 200
_MOST_BYTES = 256 * 2**20
_CHECKING_SHARE = 0.02  # Copying and checking the variables may take this share of the steps' time.
_BATCHES_IN_LOOP = " (Keras reads its batches there if steps_per_execution is above 1)"


class JournalEntry(NamedTuple):
    """What one step, or another call that is checked, was given."""

    number: int  # For a call that is no step, this is the number of the step before it, or 0.
    call: str | None  # This is None for a step, and else such as "in an evaluation".
    signature: Signature
    graph: Graph  # The signature does not keep it alive.
    feeds: dict[str, Value]  # by live name, with the batches and the random values
    bad_results: list[Spoiled]  # These are filled in once the step has run.


class Journal:
    """Holds what is needed to run the latest steps of a session, or of eager code, again.

    Attributes:
        state: Reads the variables.
        before: Their values before the first entry, or None if those are not known.
        entries: The steps since then.
        is_exact: Whether only the entries change the variables. If not, each step is checked.
        excused: The variables that may be bad, such as a metric's once that has been reported.
        overflowing: The calls whose bad gradients have been left to a loss scaler.
        assigned_at: The file and line at which eager code last assigned each variable.
        checked: The variables that have been checked before.
        last_number: The number of the last entry, also once that is dropped.
    """

    def __init__(self, state: StepState, session: Session | None) -> None:
        self.state, self.session = state, session
        self.before: Values | None = None
        self.entries: list[JournalEntry] = []
        # On a cluster, other workers may write the session's variables.
        self.is_exact = session is None or not session.sess_str
        self.excused: set[Hashable] = set()
        self.overflowing: weakref.WeakSet[Signature] = weakref.WeakSet()
        self.assigned_at: dict[Hashable, tuple[str, int] | None] = {}
        self.checked: set[Hashable] = set()
        self.last_number = 0
        self._bad: Values = {}  # These variables had bad elements when they were last checked.
        # The last entry's graph keeps its variables alive for the last check.
        self._graph: Graph | None = None
        self._bytes = 0
        self._stepping = 0.0
        # The shorter of the last two checks counts: the first also sets a session up to read.
        self._checking = (0.0, 0.0)

    def is_due(self, signature: Signature, call: str | None) -> bool:
        """Say whether the variables are to be checked and copied before the next entry."""
        if self.before is None or not self.is_exact:
            return True
        if not self.entries:
            return False
        last = self.entries[-1]
        # What cannot be replayed must not keep other entries from it, and an evaluation may not be.
        is_apart = (call is None) != (last.call is None)
        if is_apart or signature.effects.unfetchable or last.signature.effects.unfetchable:
            return True
        is_full = len(self.entries) >= _MOST_STEPS or self._bytes > _MOST_BYTES
        return is_full or min(self._checking) < _CHECKING_SHARE * self._stepping

    def why_inexact(self, entry: JournalEntry) -> str | None:
        """Return why a replay may differ from the program's own step, or None if it cannot."""
        unfetchable = entry.signature.effects.unfetchable
        if unfetchable is not None:
            hint = _BATCHES_IN_LOOP if "IteratorGetNext" in unfetchable else ""
            return f"the values of {unfetchable} cannot be kept{hint}"
        return None if self.is_exact else "other workers or threads change the same variables"

    def newly_bad(self, values: Values) -> list[Spoiled]:
        """List the variables that have gone bad since the last call, but for those excused."""
        bad = {key: array for key, array in values.items() if has_bad(array)}
        self.excused &= values.keys()  # A new variable may get the key of one that is gone.
        spoiled = [each for each in newly_bad(self._bad, bad) if each.key not in self.excused]
        self._bad = bad
        return spoiled

    def restart(self, values: Values | None, since: float | None = None) -> None:
        """Drop the entries, and go on from these values, whose check began at the time `since`."""
        self.before, self.entries, self._bytes, self._stepping = values, [], 0, 0.0
        if since is not None:
            self._checking = (self._checking[1], time.perf_counter() - since)

    def release(self) -> None:
        """Drop the entries, and let go of the last one's graph."""
        self.restart(None)
        self._graph = None

    def add(self, number: int, call: str | None, execution: Execution) -> JournalEntry:
        """Note a step, or another call, that is about to run."""
        signature = execution.signature
        feeds = dict(zip(signature.feeds, map(step_state.kept, execution.values)))
        self.last_number, self._graph = number, signature.graph
        self.entries.append(JournalEntry(number, call, signature, signature.graph, feeds, []))
        return self.entries[-1]

    def complete(self, entry: JournalEntry, execution: Execution, seconds: float) -> None:
        """Add a step's batches and random values, its bad results, and how long it took."""
        entry.feeds.update(execution.unrepeatable)
        entry.bad_results.extend(bad_results(results_of(execution)))
        self._bytes += sum(map(step_state.size_of, entry.feeds.values()))
        self._stepping += seconds

    def start_of(self, entry: JournalEntry, values: Values) -> Start:
        """Return what a private copy needs to run an entry's step from these variables."""
        keys: dict[str, Hashable] = self.state.keys_of(entry.signature)
        handles = {name for name, value in entry.feeds.items() if step_state.is_resource(value)}
        resources = {op_of(name): entry.feeds[name] for name in handles}
        fed = (name for name in entry.feeds if name not in handles)
        return Start(
            fetches=entry.signature.fetches,
            feeds={name: step_state.as_array(entry.feeds[name]) for name in fed},
            variables={name: values[key] for name, key in keys.items() if key in values},
            session=self.session,
            resources={name: handle for name, handle in resources.items() if name not in keys},
        )
