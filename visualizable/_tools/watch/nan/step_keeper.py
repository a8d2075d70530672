"""The listener that has a program's calls checked, and stops it at a bad value or at a limit."""

from __future__ import annotations

import sys
import time
from typing import Callable

from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.hooks.executions import Execution, Listener
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.types import Session, Variable
from visualizable._tools.watch.steps import call_in_words, precedes_training

from .checks import Checks
from .eager_changes import EagerChanges
from .journal import Journal, JournalEntry
from .judge import Ending
from .step_state import EagerState, SessionState, Values, has_floats

_MOST_SESSIONS = 4  # A journal keeps its session alive, and a script may never close one.


class StepKeeper(Listener):
    """Watches the steps of a program's graphs, and its evaluations and other calls.

    Attributes:
        eager_changes: A listener that the checks need beside this one.
    """

    def __init__(self, checks: Checks) -> None:
        self.eager_changes = EagerChanges(self._assigning, self.unseen_training)
        self._checks, self._eager_state = checks, EagerState()
        self._eager = Journal(self._eager_state, None)
        self._sessions: dict[Session, Journal] = {}
        self._running = 0  # So many steps are under way, in several threads.
        checks.on_fork.append(self._drop_journals)

    def _drop_journals(self) -> object:
        dropped, self._eager_state = (self._eager, self._sessions), EagerState()
        self._eager, self._sessions, self._running = Journal(self._eager_state, None), {}, 0
        return dropped

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        checks = self._checks
        checks.notice_fork()
        if execution.is_in_eager_step:
            return run()
        signature = execution.signature
        with checks.lock:
            number = checks.counter.number(signature)
        is_step = number is not None
        if not checks.finds_nan and (checks.limit is None or not is_step):
            return run()
        journal, entry, call = self._journal_of(execution.session), None, None
        number = number or checks.counter.prepared_by(signature)
        if number is None:
            if not (signature.effects.updates or signature in journal.overflowing):
                return self._beside(journal, execution, run)
            number, call = checks.counter.last_real, call_in_words()
        if checks.ending is not None and not signature.effects.fills_queue:
            checks.stop(checks.ending)
        execution.wants_unrepeatable, is_limit = True, number == checks.limit
        with checks.guarded():
            if (checks.finds_nan or is_limit) and not checks.has_failed:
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
            with checks.guarded():
                checks.counter.count -= is_step
                if entry is not None and checks.finds_nan and runtime_errors.is_about_nan(error):
                    checks.judge.check_failure(journal, error)
                journal.entries = [other for other in journal.entries if other is not entry]
                self._restart(journal)
            raise
        finally:
            self._running -= 1
        with checks.guarded():
            self._end(journal, entry, execution, time.perf_counter() - started)

    def unseen_training(self, how: str) -> None:
        self._checks.note_unseen_training(how)

    def closing(self, session: Session) -> None:
        self._checks.notice_fork()
        # The collector closes other sessions at any point, even under a lock that a check needs.
        if session not in self._sessions:
            return
        # If another thread is reading the session, it must stay open so long.
        with self._checks.lock:
            try:
                if session in self._sessions:
                    self._settle(self._sessions[session], is_last=True)
            finally:
                self._sessions.pop(session, None)

    def finish(self) -> None:
        """Check the steps that have not been checked yet, and the variables as they are left."""
        self._checks.notice_fork()
        with self._checks.guarded():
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
        checks = self._checks
        effects = execution.signature.effects
        if effects.writes:  # It sets variables up or restores them, which no replay would see.
            self._settle(journal)
        if effects.writes or effects.fills_queue or checks.has_failed or checks.ending is not None:
            return run()
        execution.wants_unrepeatable = True
        try:
            run()
        except runtime_errors.OpError as error:
            if runtime_errors.is_about_nan(error):
                with checks.guarded():
                    self._add_apart(journal, execution)
                    checks.judge.check_failure(journal, error)
                    journal.restart(None)
            raise
        with checks.guarded():
            suspects = checks.judge.results.suspects(execution)
            # Eager code may go on to train a function's variables, so the last check covers them.
            if execution.session is None:
                self._cover(journal, execution)
            if suspects:
                journal.complete(self._add_apart(journal, execution), execution, 0)
                checks.judge.check(journal, suspects)
            if any(map(has_floats, execution.results)):
                checks.coverage.note("calls")

    def _end(
        self, journal: Journal, entry: JournalEntry | None, execution: Execution, took: float
    ) -> None:
        """Check a step's results, and end the watch if it is the last step."""
        checks = self._checks
        is_child = checks.is_child
        is_last = checks.counter.count == checks.limit and not (entry and entry.call)
        if is_last and not checks.counter.trains:
            # A child that does not train may only prepare the parent's data.
            is_early = is_child or precedes_training(execution.signature)
            is_last = not (is_early or checks.awaits_training())
        if entry is not None:
            journal.complete(entry, execution, took)
        if entry is not None and checks.finds_nan:
            suspects = checks.judge.results.suspects(execution) if entry.bad_results else []
            # A child may be ended at any moment, as a pool's workers are, so any step is its last.
            if suspects or is_child or is_last:
                checks.judge.check(journal, suspects, is_last)
        if is_child or (entry and entry.call):
            checks.coverage.note("steps" if execution.signature.effects.trains else "calls")
        if checks.ending is None and is_last:
            start = entry and journal.start_of(entry, journal.before or {})
            checks.judge.ending = Ending(
                execution.signature.graph, checks.counter.count, start, None
            )

    def _assigning(self, variable: Variable | None) -> None:
        self._checks.notice_fork()
        journal, key = self._eager, self._eager_state.key_of(variable)
        if not executions.THREAD.is_busy and (key is not None or variable is None):
            self._settle(journal)  # No replay would see the change, which may also hide a NaN.
            if variable is None:
                journal.assigned_at.clear()
            else:
                journal.assigned_at[key] = frames.users_line(sys._getframe())
        elif not executions.THREAD.is_busy and variable is not None and _is_unheard(variable):
            self.unseen_training("in a thread that uses no tape")

    def _add_apart(self, journal: Journal, execution: Execution) -> JournalEntry:
        """Check the steps so far, and start the journal anew with a call that has just run."""
        self._cover(journal, execution)
        journal.restart(self._checked(journal))
        journal.is_exact &= not self._running
        return journal.add(self._checks.counter.last_real, call_in_words(), execution)

    def _cover(self, journal: Journal, execution: Execution) -> None:
        """Have the journal read an execution's variables too, from its next start on."""
        if not journal.state.knows(execution):
            self._restart(journal)
            journal.state.add(execution)

    def _settle(self, journal: Journal, is_last: bool = False) -> None:
        """Check a journal outside any step."""
        if is_last or journal.before is not None:
            with self._checks.guarded():
                self._restart(journal, is_last)

    def _restart(self, journal: Journal, is_last: bool = False) -> None:
        """Check a journal, and start it afresh at the next step."""
        if self._checks.finds_nan and not self._checks.has_failed and (journal.entries or is_last):
            self._checks.judge.check(journal, is_last=is_last)
        journal.restart(None)

    def _checked(self, journal: Journal) -> Values:
        """Return the variables' values. If the watch looks for bad ones, judge those first."""
        return self._checks.judge.check(journal) if self._checks.finds_nan else journal.state.read()


def _is_unheard(variable: Variable) -> bool:
    """Say whether a weight is being assigned in a thread that the capture does not follow."""
    is_unheard = op_hooks.current() is None and op_hooks.can_capture()
    return bool(is_unheard and variable.trainable and variable.dtype.is_floating)
