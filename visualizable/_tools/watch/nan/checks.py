"""What the keepers of graphs' steps and of eager steps share: one count, one judge, one ending."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import weakref
from typing import Callable, Iterator

from visualizable._base.errors import own_fault
from visualizable._graph.execution.nan.bad_value import BadValue
from visualizable._naming.core.faults import Warner
from visualizable._tensorflow.hooks import executions
from visualizable._tools.watch.steps import StepCounter, unused_optimizers

from .coverage import Coverage
from .judge import Ending, Judge

_AWAITING = "the script has an optimizer that it has yet to use, so --steps waits for its training"
_INHERITED: list[object] = []  # To free a session in a fork would wait for threads that it lacks.


class Checks:
    """The state of one watch in one process.

    Args:
        finds_nan: Whether to look for NaN and Inf.
        limit: The number of the step after which to stop, if any.
        stop: This is called with the ending, and again at each later step. It raises an error.
        on_metric: This is called with each bad value that trains nothing.

    Attributes:
        main_process: The id of the process that will end the watch. Any other is a child.
        tell_parent: A child calls this with each note of its coverage.
        say: This tells the user one line.
        on_fork: Each of these drops what a keeper has of the parent's steps, and returns it.
        has_failed: Whether a fault of ours has ended the checks.
    """

    def __init__(
        self,
        finds_nan: bool,
        limit: int | None,
        stop: Callable[[Ending], None],
        on_metric: Callable[[BadValue], None],
    ) -> None:
        self.finds_nan, self.limit, self.stop, self._on_metric = finds_nan, limit, stop, on_metric
        self.main_process = os.getpid()
        self.tell_parent: Callable[[str, str], None] = lambda what, text: None
        self.say: Callable[[str], None] = lambda line: None
        self._earlier_optimizers = weakref.WeakSet(unused_optimizers() if limit else ())
        self._awaits_training = False
        self.on_fork: list[Callable[[], object]] = []
        self._warner, self.has_failed = Warner(), False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process, self.lock = os.getpid(), threading.RLock()
        self.counter, self._coverage = StepCounter(), Coverage(tell_parent=self._tell)
        self.judge = Judge(self.counter, self._coverage)

    def notice_fork(self) -> None:
        """Count and keep only this process's steps. A fork cannot use its parent's sessions."""
        if os.getpid() != self._process:
            _INHERITED.append(self.judge)
            self._start_afresh()
            _INHERITED.extend([drop() for drop in self.on_fork])

    def _tell(self, kind: str, text: str) -> None:
        if self.is_child:
            self.tell_parent(kind, text)

    @property
    def is_child(self) -> bool:
        """Say whether this process is a child of the script's."""
        return self._process != self.main_process

    @property
    def ending(self) -> Ending | None:
        """Return why the watch has ended, once it has."""
        return self.judge.ending

    @property
    def coverage(self) -> Coverage:
        """Return what has been checked."""
        self.notice_fork()
        self._coverage.steps, self._coverage.trains = self.counter.count, self.counter.trains
        return self._coverage

    def note_unseen_training(self, how: str) -> None:
        """Note that the program trains in a way that leaves it without a verdict."""
        self.coverage.note("gaps", f"the program trains {how}, which is not watched")

    def awaits_training(self) -> bool:
        """Say whether a stand-in for the last step only precedes training, as a rollout does."""
        if not self._awaits_training and any(
            one not in self._earlier_optimizers for one in unused_optimizers()
        ):
            self._awaits_training = True
            self.say(_AWAITING)
        return self._awaits_training

    def warn_of_fault(self, what: str, error: Exception) -> None:
        """Warn, once, of what a fault of ours has led to."""
        self._warner.warn(f"{what}; {own_fault(error)}.", what)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Do some of our own work, and then stop the program if that work has ended the watch."""
        had_ended, started = self.ending is not None, time.perf_counter()
        with self.lock, executions.unheard():
            try:
                yield
            except Exception as error:
                self.has_failed = True
                self.coverage.note("gaps", "the checks have failed")
                self.warn_of_fault("The steps are no longer checked", error)
            metrics, self.judge.metrics = self.judge.metrics, []
        executions.THREAD.checking += time.perf_counter() - started
        for found in metrics:
            self._on_metric(found)
        if self.ending is not None and not had_ended:
            self.stop(self.ending)
