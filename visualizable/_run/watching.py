"""This module carries out the flags of `run` that watch the script's steps."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Callable, NamedTuple

from .._terminal import say_beside_script

if TYPE_CHECKING:
    from .._watch.keeper import Ending, StepKeeper

FOUND_NAN = 3  # This is the exit code after a NaN or an Inf.


class WatchFlags(NamedTuple):
    """These are the values of `--nan`, `--profile` and `--steps`."""

    nan: bool = False
    profile: bool = False
    steps: int | None = None


class ScriptWatch:
    """Watches a script's steps, says what it sees, and stops the script.

    Attributes:
        exit_code: The code with which the watch has stopped the script, once it has.
    """

    def __init__(self, flags: WatchFlags) -> None:
        self.exit_code: int | None = None
        self._flags, self._process = flags, os.getpid()
        self._hooks = contextlib.ExitStack()
        self._keeper: StepKeeper | None = None

    def begin(self) -> None:
        """Start watching. Call this once the script has imported TensorFlow."""
        if any(self._flags):
            from .._watch.watch import Watch, watching_steps

            watching = watching_steps(Watch(), *self._flags, self._stop, _report)
            self._keeper = self._hooks.enter_context(watching)

    def around(self, start: Callable[[], None]) -> None:
        """Run the script. If the watch has stopped it, exit as that says, whatever it did then."""
        try:
            start()
        finally:
            self._finish()
            if self.exit_code is not None:
                raise SystemExit(self.exit_code)

    def _finish(self) -> None:
        """Check the last steps, and say if there was nothing to watch."""
        keeper = self._keeper
        if keeper is None or os.getpid() != self._process:
            return
        from .._watch.watch import NO_STEP

        with contextlib.suppress(SystemExit):
            self._hooks.close()
        if self.exit_code is None and not keeper.counter.count:
            _report(NO_STEP)
        elif self.exit_code is None and self._flags.nan and not keeper.has_failed:
            _report(f"no NaN or Inf in {_steps(keeper.counter.count, keeper.counter.trains)}")

    def _stop(self, ending: Ending) -> None:
        if self.exit_code is None:
            self.exit_code = 0 if ending.found is None else FOUND_NAN
            trains = self._keeper is None or self._keeper.counter.trains
            _report(ending.found or f"stopped after {_steps(ending.number, trains)}")
        raise SystemExit(self.exit_code)


def _steps(count: int, trains: bool) -> str:
    what = "step" if trains else "run"
    return f"{count:,} {what}{'s' * (count != 1)}{'' if trains else ' of its most frequent call'}"


def _report(text: object) -> None:
    say_beside_script(*f"visualizable: {text}".splitlines())
