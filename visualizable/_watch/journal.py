"""A journal keeps the last good variables and the inputs of each step since, for a replay."""

from __future__ import annotations

import time
from typing import Any, Hashable, NamedTuple

from .._execution.start import Start
from .._tensorflow import step_state
from .._tensorflow.executions import Execution, Signature
from .._tensorflow.step_state import StepState, Values
from .spoiled import Spoiled

_MOST_STEPS = 200
_MOST_BYTES = 256 * 2**20
_CHECKING_SHARE = 0.03  # Copying and checking the variables may take this share of the steps' time.


class Entry(NamedTuple):
    """Holds what one step was given."""

    number: int
    signature: Signature
    graph: Any  # The signature does not keep it alive.
    feeds: dict[str, Any]  # These are by live name, and include the batches and the random draws.
    bad_results: list[Spoiled]  # These are filled in once the step has run.


class Journal:
    """Holds what is needed to run the latest steps of a session, or of eager code, again.

    Attributes:
        state: Reads the variables.
        before: Their values before the first entry, or None if those are not known.
        entries: The steps since then.
        is_exact: Whether a replay must give what the program got. If not, each step is checked.
    """

    def __init__(self, state: StepState, session: Any) -> None:
        self.state, self.session = state, session
        self.before: Values | None = None
        self.entries: list[Entry] = []
        self.is_exact = not step_state.is_remote(session)
        self._bytes = 0
        self._checking = self._stepping = 0.0

    @property
    def is_due(self) -> bool:
        """Say whether the variables are to be checked and copied before the next step."""
        is_full = len(self.entries) >= _MOST_STEPS or self._bytes > _MOST_BYTES
        is_cheap = self._checking <= _CHECKING_SHARE * self._stepping
        return self.before is None or is_full or is_cheap or not self.is_exact

    def restart(self, values: Values | None, since: float | None = None) -> None:
        """Drop the entries, and go on from these values, whose check began at the time `since`."""
        self.before, self.entries, self._bytes, self._stepping = values, [], 0, 0.0
        if since is not None:
            self._checking = time.perf_counter() - since

    def add(self, number: int, execution: Execution) -> Entry:
        """Note a step that is about to run."""
        signature = execution.signature
        feeds = dict(zip(signature.feeds, map(step_state.kept, execution.values)))
        self.entries.append(Entry(number, signature, signature.graph, feeds, []))
        self.is_exact &= signature.effects.unfetchable is None
        return self.entries[-1]

    def complete(self, entry: Entry, execution: Execution, seconds: float) -> None:
        """Add what a step drew, and how long it took."""
        entry.feeds.update(
            (name, step_state.kept(value)) for name, value in execution.drawn.items()
        )
        self._bytes += sum(map(step_state.size_of, entry.feeds.values()))
        self._stepping += seconds

    def start_of(self, entry: Entry, values: Values) -> Start:
        """Return what a private copy needs to run an entry's step from these variables."""
        keys: dict[str, Hashable] = self.state.keys_of(entry.signature)
        handles = {name for name, value in entry.feeds.items() if step_state.is_resource(value)}
        resources = {name.partition(":")[0]: entry.feeds[name] for name in handles}
        return Start(
            fetches=entry.signature.fetches,
            feeds={
                name: step_state.as_array(value)
                for name, value in entry.feeds.items()
                if name not in handles
            },
            variables={name: values[key] for name, key in keys.items() if key in values},
            session=self.session,
            resources={name: handle for name, handle in resources.items() if name not in keys},
        )
