"""This is the `verify` command."""

from __future__ import annotations

import contextlib
import signal
import sys
import tempfile
from typing import Callable, Iterator

from .._errors import VisualizableError, own_fault
from .._terminal import say
from .notes import TrialNotes
from .running import Program, run_trial

SAME, DIFFERENT, TROUBLE = 0, 1, 2


def verify(program: Program, import_tensorflow: Callable[[], None]) -> int:
    """Run a program without and with the decorators, print what differs, and return the status.

    Args:
        program: What to run.
        import_tensorflow: This is called after the runs, which so get the environment unchanged.
    """
    name = program.script or program.module
    say(
        f"visualizable: {name} will run twice, without and then with the decorators, "
        "each time up to its first training step",
        sys.stderr,
    )
    try:
        with _cleaning_up_at_signals(), tempfile.TemporaryDirectory() as folder:
            plain, decorated = (run_trial(program, folder, flag) for flag in (False, True))
            import_tensorflow()
            return _judge(str(name), plain, decorated)
    except Exception as error:  # Python's own status for an error would read as "different".
        is_explained = isinstance(error, (VisualizableError, OSError))
        say(f"visualizable: {error if is_explained else own_fault(error)}", sys.stderr)
        return TROUBLE


def _judge(name: str, plain: TrialNotes, decorated: TrialNotes) -> int:
    from . import wording
    from .comparison import compare_trials
    from .run_differences import WITH, WITHOUT

    if plain.error and decorated.error:
        say(f"visualizable: {name} fails with the decorators, and also without them:", sys.stderr)
        for line in wording.error_lines(plain.error):
            say(line, sys.stderr)
        return TROUBLE
    has_failed = bool(plain.error or decorated.error)
    if not (has_failed or plain.graphs or decorated.graphs or plain.step_function):
        hint = "In eager mode only a tf.function makes one."
        raise VisualizableError(f"{name} built no graph, and {wording.ending(plain)}. {hint}")
    found = compare_trials(plain, decorated)
    if not has_failed and wording.ending(plain) != wording.ending(decorated):
        for when, trial in ((WITHOUT, plain), (WITH, decorated)):
            found.courses.append(f"{when.capitalize()}, the script {wording.ending(trial)}.")
    for line in wording.verdict(plain, decorated, found):
        say(line, sys.stdout)
    return DIFFERENT if has_failed or found.differs else SAME


@contextlib.contextmanager
def _cleaning_up_at_signals() -> Iterator[None]:
    """Turn signals into exceptions, so that the script is ended and its files are removed."""
    with contextlib.ExitStack() as handlers:
        for number in (known for known in signal.Signals if known.name in ("SIGTERM", "SIGHUP")):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, frame: sys.exit(128 + number))
                handlers.callback(signal.signal, number, signal.SIG_DFL)
        yield
