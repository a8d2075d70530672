"""The listener that has a program's calls checked, and stops it at a bad value or at a limit."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from typing import Callable, Iterator

from visualizable._base.errors import own_fault
from visualizable._graph.execution.nan.bad_value import BadValue
from visualizable._naming.core.faults import Warner
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.hooks.executions import Execution, Listener
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.types import Session, Variable
from visualizable._tools.watch.steps import StepCounter, call_in_words, precedes_training

from .coverage import Coverage
from .eager_changes import EagerChanges
from .journal import Journal, JournalEntry
from .judge import Ending, Judge
from .step_state import EagerState, SessionState, Values, has_floats

_MOST_SESSIONS = 4  # A journal keeps its session alive, and a script may never close one.
_INHERITED: list[object] = []  # To free a session in a fork would wait for threads that it lacks.


class StepKeeper(Listener):
    """Watches the steps of a program, and its evaluations and other calls.

    Args:
        checks: Whether to look for NaN and Inf.
        limit: The number of the step after which to stop, if any.
        stop: This is called with the ending, and again at each later step. It raises an error.
        on_metric: This is called with each bad value that trains nothing.

    Attributes:
        main_process: The id of the process that will call `finish`. Any other is a child.
        tell_parent: A child calls this with each note of its coverage.
        eager_changes: A listener that the checks need beside this one.
    """

    def __init__(
        self,
        checks: bool,
        limit: int | None,
        stop: Callable[[Ending], None],
        on_metric: Callable[[BadValue], None],
    ) -> None:
        self.main_process = os.getpid()
        self.tell_parent: Callable[[str, str], None] = lambda what, text: None
        self.eager_changes = EagerChanges(self._assigning, self.unseen_training)
        self._checks, self._limit, self._stop, self._on_metric = checks, limit, stop, on_metric
        self._warner, self._has_failed = Warner(), False  # A fault of ours ends the checks.
        self._start_afresh()

    def _start_afresh(self) -> None:
        """Count and keep only this process's steps. A fork cannot use its parent's sessions."""
        self._process, self._lock = os.getpid(), threading.RLock()
        self.counter, self._coverage = StepCounter(), Coverage(tell_parent=self._tell)
        self._judge, self._eager_state = Judge(self.counter, self._coverage), EagerState()
        self._eager = Journal(self._eager_state, None)
        self._sessions: dict[Session, Journal] = {}
        self._running = 0  # So many steps are under way, in several threads.

    def _notice_fork(self) -> None:
        if os.getpid() != self._process:
            _INHERITED.append((self._eager, self._sessions, self._judge))
            self._start_afresh()

    def _tell(self, kind: str, text: str) -> None:
        if self._process != self.main_process:
            self.tell_parent(kind, text)

    @property
    def ending(self) -> Ending | None:
        """Return why the watch has ended, once it has."""
        return self._judge.ending

    @property
    def coverage(self) -> Coverage:
        """Return what has been checked."""
        self._notice_fork()
        self._coverage.steps, self._coverage.trains = self.counter.count, self.counter.trains
        return self._coverage

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        self._notice_fork()
        signature = execution.signature
        with self._lock:
            number = self.counter.number(signature)
        is_step = number is not None
        if not self._checks and (self._limit is None or not is_step):
            return run()
        journal, entry, call = self._journal_of(execution.session), None, None
        number = number or self.counter.prepared_by(signature)
        if number is None:
            if not (signature.effects.updates or signature in journal.overflowing):
                return self._beside(journal, execution, run)
            number, call = self.counter.last_real, call_in_words()
        if self.ending is not None and not signature.effects.fills_queue:
            self._stop(self.ending)
        execution.wants_unrepeatable, is_limit = True, number == self._limit
        with self._guarded():
            if (self._checks or is_limit) and not self._has_failed:
                if signature.effects.trains:
                    self.eager_changes.compare()
                journal.is_exact &= not self._running
                self._cover(journal, execution)
                if (is_limit and not call) or journal.is_due(signature, call):
                    started = time.perf_counter()
                    journal.restart(self._checked(journal), since=started)
                entry = journal.add(number, call, execution)
        started, self._running = time.perf_counter(), self._running + 1
        try:
            run()
        except runtime_errors.OpError as error:  # A histogram of NaNs raises one.
            with self._guarded():
                self.counter.count -= is_step
                if entry is not None and self._checks and runtime_errors.is_about_nan(error):
                    self._judge.check_failure(journal, error)
                journal.entries = [other for other in journal.entries if other is not entry]
                self._restart(journal)
            raise
        finally:
            self._running -= 1
        with self._guarded():
            self._end(journal, entry, execution, time.perf_counter() - started)

    def unseen_training(self, how: str) -> None:
        self.coverage.note("gaps", f"the program trains {how}, which is not watched")

    def closing(self, session: Session) -> None:
        self._notice_fork()
        # The collector closes other sessions at any point, even under a lock that a check needs.
        if session not in self._sessions:
            return
        with self._lock:  # If another thread is reading the session, it must stay open so long.
            try:
                if session in self._sessions:
                    self._settle(self._sessions[session], is_last=True)
            finally:
                self._sessions.pop(session, None)

    def finish(self) -> None:
        """Check the steps that have not been checked yet, and the variables as they are left."""
        self._notice_fork()
        with self._guarded():
            self.eager_changes.compare()
        self._settle(self._eager, is_last=True)
        for session in list(self._sessions):
            self.closing(session)

    def _journal_of(self, session: Session | None) -> Journal:
        if session is None:
            return self._eager
        journal = self._sessions.get(session)
        if journal is None:
            journal = self._sessions[session] = Journal(SessionState(session), session)
            for oldest in list(self._sessions)[:-_MOST_SESSIONS]:
                self.closing(oldest)
        return journal

    def _beside(self, journal: Journal, execution: Execution, run: Callable[[], None]) -> None:
        """Run a call that updates nothing. It needs no entry unless its results are bad."""
        effects = execution.signature.effects
        if effects.writes:  # It sets variables up or restores them, which no replay would see.
            self._settle(journal)
        if effects.writes or effects.fills_queue or self._has_failed or self.ending is not None:
            return run()
        execution.wants_unrepeatable = True
        try:
            run()
        except runtime_errors.OpError as error:
            if runtime_errors.is_about_nan(error):
                with self._guarded():
                    self._add_apart(journal, execution)
                    self._judge.check_failure(journal, error)
                    journal.restart(None)
            raise
        with self._guarded():
            suspects = self._judge.results.suspects(execution)
            # Eager code may go on to train a function's variables, so the last check covers them.
            if execution.session is None:
                self._cover(journal, execution)
            if suspects:
                journal.complete(self._add_apart(journal, execution), execution, 0)
                self._judge.check(journal, suspects)
            if any(map(has_floats, execution.results)):
                self.coverage.note("calls")

    def _end(
        self, journal: Journal, entry: JournalEntry | None, execution: Execution, took: float
    ) -> None:
        """Check a step's results, and end the watch if it is the last step."""
        is_child = self._process != self.main_process
        is_last = self.counter.count == self._limit and not (entry and entry.call)
        if is_last and not self.counter.trains:
            # A child that does not train may only prepare the parent's data.
            is_last = not (is_child or precedes_training(execution.signature))
        if entry is not None:
            journal.complete(entry, execution, took)
        if entry is not None and self._checks:
            suspects = self._judge.results.suspects(execution) if entry.bad_results else []
            # A child may be ended at any moment, as a pool's workers are, so any step is its last.
            if suspects or is_child or is_last:
                self._judge.check(journal, suspects, is_last)
        if is_child or (entry and entry.call):
            self.coverage.note("steps" if execution.signature.effects.trains else "calls")
        if self.ending is None and is_last:
            start = entry and journal.start_of(entry, journal.before or {})
            self._judge.ending = Ending(execution.signature.graph, self.counter.count, start, None)

    def _assigning(self, variable: Variable | None) -> None:
        self._notice_fork()
        journal, key = self._eager, self._eager_state.key_of(variable)
        if not executions.THREAD.is_busy and (key is not None or variable is None):
            self._settle(journal)  # No replay would see the change, which may also hide a NaN.
            if variable is None:
                journal.assigned_at.clear()
            else:
                journal.assigned_at[key] = frames.users_line(sys._getframe())

    def _add_apart(self, journal: Journal, execution: Execution) -> JournalEntry:
        """Check the steps so far, and start the journal anew with a call that has just run."""
        self._cover(journal, execution)
        journal.restart(self._checked(journal))
        journal.is_exact &= not self._running
        return journal.add(self.counter.last_real, call_in_words(), execution)

    def _cover(self, journal: Journal, execution: Execution) -> None:
        """Have the journal read an execution's variables too, from its next start on."""
        if not journal.state.knows(execution):
            self._restart(journal)
            journal.state.add(execution)

    def _settle(self, journal: Journal, is_last: bool = False) -> None:
        """Check a journal outside any step."""
        if is_last or journal.before is not None:
            with self._guarded():
                self._restart(journal, is_last)

    def _restart(self, journal: Journal, is_last: bool = False) -> None:
        """Check a journal, and start it afresh at the next step."""
        if self._checks and not self._has_failed and (journal.entries or is_last):
            self._judge.check(journal, is_last=is_last)
        journal.restart(None)

    def _checked(self, journal: Journal) -> Values:
        """Return the variables' values. If the watch looks for bad ones, judge those first."""
        return self._judge.check(journal) if self._checks else journal.state.read()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """Do some of our own work, and then stop the program if that work has ended the watch."""
        had_ended, started = self.ending is not None, time.perf_counter()
        with self._lock, executions.unheard():
            try:
                yield
            except Exception as error:
                self._has_failed = True
                self.coverage.note("gaps", "the checks have failed")
                self._warner.warn(f"The steps are no longer checked; {own_fault(error)}.", "fault")
            metrics, self._judge.metrics = self._judge.metrics, []
        executions.THREAD.checking += time.perf_counter() - started
        for found in metrics:
            self._on_metric(found)
        if self.ending is not None and not had_ended:
            self._stop(self.ending)
