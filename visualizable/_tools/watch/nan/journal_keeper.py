"""The journals of one process's sessions and eager code, and when each is checked."""

from __future__ import annotations

import time
from typing import Sequence

from visualizable._tensorflow.hooks.executions import Execution
from visualizable._tensorflow.types import Session
from visualizable._tools.watch.steps import StepCounter, call_in_words

from .coverage import Coverage
from .journal import Journal, JournalEntry
from .judge import Judge
from .spoiled import Spoiled
from .step_state import EagerState, SessionState, Values


class JournalKeeper:
    """Adds calls to their journals, and has the judge check a journal before it starts anew.

    Args:
        checks: Whether to look for NaN and Inf.
        counter: It numbers the program's steps.
        coverage: It gets what the all-clear must mention.

    Attributes:
        has_failed: Whether a fault of ours has ended the checks.
        running: So many steps are under way, in several threads.
    """

    def __init__(self, checks: bool, counter: StepCounter, coverage: Coverage) -> None:
        self._checks, self._counter = checks, counter
        self.judge = Judge(counter, coverage)
        self.eager_state = EagerState()
        self.eager = Journal(self.eager_state, None)
        self.sessions: dict[Session, Journal] = {}
        self.has_failed, self.running = False, 0

    def journal_of(self, session: Session | None) -> Journal:
        """Return the journal of a session, or for None that of eager code."""
        if session is not None and session not in self.sessions:
            self.sessions[session] = Journal(SessionState(session), session)
        return self.eager if session is None else self.sessions[session]

    def add(
        self, journal: Journal, number: int, call: str | None, execution: Execution, is_last: bool
    ) -> JournalEntry:
        """Check and copy the variables if that is due, and note what a step is given."""
        journal.is_exact &= not self.running
        self.cover(journal, execution)
        if is_last or journal.is_due(execution.signature, call):
            started = time.perf_counter()
            journal.restart(self.checked(journal), since=started)
        return journal.add(number, call, execution)

    def add_apart(self, journal: Journal, execution: Execution) -> JournalEntry:
        """Check the steps so far, and start the journal anew with a call that has just run."""
        self.cover(journal, execution)
        journal.restart(self.checked(journal))
        journal.is_exact &= not self.running
        return journal.add(self._counter.last_real, call_in_words(), execution)

    def cover(self, journal: Journal, execution: Execution) -> None:
        """Have the journal read an execution's variables too, from its next start on."""
        if not journal.state.knows(execution):
            self.restart(journal)
            journal.state.add(execution)

    def restart(self, journal: Journal, is_last: bool = False) -> None:
        """Check a journal, and start it afresh at the next step."""
        if self._checks and not self.has_failed and (journal.entries or is_last):
            self.checked(journal, is_last=is_last)
        journal.restart(None)

    def checked(
        self, journal: Journal, results: Sequence[Spoiled] = (), is_last: bool = False
    ) -> Values:
        """Return the variables' values. If they or some `results` went bad, judge that first."""
        if self._checks and self.judge.ending is None:
            return self.judge.check(journal, list(results), is_last)
        return journal.state.read()
