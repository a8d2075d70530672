"""The flags of `run` that watch the script's steps."""

from __future__ import annotations

import contextlib
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Callable, NamedTuple

from visualizable._base.terminal import say_beside_script
from visualizable._tools.watch.nan.coverage import NO_STEP, NOTES, Coverage, steps_in_words

from .children import Family, Parent

if TYPE_CHECKING:
    from visualizable._tools.watch.nan.checks import Checks
    from visualizable._tools.watch.nan.judge import Ending

FOUND_NAN = 3  # the exit code after a NaN or an Inf.
NO_VERDICT = 2  # This one replaces 0 if the training could not be checked for those.
_UNTRAINED = "No training step has run, so if the script trains later, give --steps more."
_IN_CHILD = "That was in a child process, and ends the whole run."


class WatchFlags(NamedTuple):
    """The values of `--nan`, `--profile` and `--steps`."""

    nan: bool = False
    profile: bool = False
    steps: int | None = None


class ScriptWatch:
    """Watches the steps of one of a script's processes, says what it sees, and stops the script.

    Attributes:
        exit_code: The code with which the watch has stopped the script, once it has.
    """

    def __init__(self, flags: WatchFlags, family: Family, parent: Parent) -> None:
        self.exit_code: int | None = None
        self._flags, self._family, self._parent = flags, family, parent
        self._hooks = contextlib.ExitStack()
        self._checks: Checks | None = None
        self._has_profiled = False  # There is a profile, or a line that says why not.

    def begin(self) -> None:
        """Start watching. Call this once the script has imported TensorFlow."""
        from visualizable._tools.watch.watch import Watch, watching_steps

        watching = watching_steps(Watch(), *self._flags, self._stop, _report, self._profiled)
        self._checks = self._hooks.enter_context(watching)
        self._checks.main_process = self._family.main
        self._checks.tell_parent, self._checks.say = self._family.note, _report

    def around(self, start: Callable[[], None]) -> None:
        """Run the script. If the watch has stopped it, exit as that says, whatever it did then."""
        has_succeeded = False
        try:
            try:
                start()
            except SystemExit as error:
                has_succeeded = error.code in (0, None)
                self._wait()
                raise
            has_succeeded = True
            self._wait()
        finally:
            self._finish(has_succeeded)
            if self.exit_code is not None:
                raise SystemExit(self.exit_code)

    def _wait(self) -> None:
        """Check the last steps, and wait for the children that have more to run."""
        self._check_last_steps()
        if self._parent.close() is None:
            self._parent.wait()

    def _check_last_steps(self) -> None:
        if not self._family.is_child:
            with contextlib.suppress(SystemExit):
                self._hooks.close()

    def _finish(self, has_succeeded: bool) -> None:
        """Take the exit code that a child asks for, or else say what was watched."""
        self._check_last_steps()
        asked, coverage = self._parent.close(), self._coverage()
        self._family.close()
        self.exit_code = self.exit_code if asked is None else asked
        if self.exit_code == FOUND_NAN or self._family.is_child:
            return
        is_stopped, child_steps = self.exit_code == 0, coverage.notes["steps", ""]
        has_steps = coverage.steps or child_steps
        if self._flags.nan:
            if self._checks or has_steps or has_succeeded:
                _report(coverage.verdict())
            if (has_succeeded or is_stopped) and not coverage.has_verdict:
                self.exit_code = NO_VERDICT
        elif self._checks and not (has_steps or is_stopped or self._has_profiled):
            _report(NO_STEP)
        if self._flags.profile and child_steps and not is_stopped:
            _report("a child process gives a profile only once it has run 10 steps")

    def _profiled(self, profile: object) -> None:
        self._has_profiled = True
        _report(profile)

    def _coverage(self) -> Coverage:
        """Return what this process and its children have checked."""
        own = self._checks.coverage if self._checks else Coverage()
        told = Counter((kind, text) for kind in NOTES for text in self._family.notes(kind))
        return replace(own, notes=own.notes + told)

    def _stop(self, ending: Ending) -> None:
        if self.exit_code is None:
            self.exit_code = 0 if ending.found is None else FOUND_NAN
            trains = self._checks is None or self._checks.counter.trains
            report = str(ending.found or f"stopped after {steps_in_words(ending.number, trains)}")
            report += "" if trains or ending.found else f". {_UNTRAINED}"
            _report(f"{report}\n  {_IN_CHILD}" if self._family.is_child else report)
            self._family.end(self.exit_code)
        raise SystemExit(self.exit_code)


def _report(text: object) -> None:
    say_beside_script(*f"visualizable: {text}".splitlines())
