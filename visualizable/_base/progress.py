"""A progress bar for long work, shown only on a terminal."""

from __future__ import annotations

import contextlib
import sys
from typing import Callable, Iterator


@contextlib.contextmanager
def progress(what: str, ops: int, steps: int, long: int = 10_000) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `steps`. Work on under `long` ops shows no bar."""
    if ops < long or not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # This may run in the user's script or at exit, so it starts no thread and redirects nothing.
    quiet = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with Progress(console=Console(stderr=True), transient=True, **quiet) as bar:  # type: ignore[arg-type]
        task = bar.add_task(f"{what} {ops:,} ops", total=steps)
        bar.refresh()
        yield lambda: bar.update(task, advance=1, refresh=True)
