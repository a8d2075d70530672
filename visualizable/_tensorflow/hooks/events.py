"""The stream of events about what a program runs, and the patches that each event comes from."""

from __future__ import annotations

import contextlib
from typing import Iterator

from . import eager_hooks, function_hooks, run_hooks, session_hooks
from .executions import Listener

# A later patch wraps an earlier one. The announcement comes last, so that it precedes `around`.
_SOURCES = {
    session_hooks.SESSIONS: ("around", "unseen_training", "closing"),
    function_hooks.FUNCTIONS: ("around",),
    eager_hooks.BATCHES: ("took_batch", "rewound"),
    eager_hooks.UPDATES: ("taking_gradient", "took_gradient", "writing"),
    run_hooks.ANNOUNCEMENTS: ("about_to_run",),
}


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send a listener the events that it overrides, inside earlier listeners, until the end."""
    kind = type(listener)
    with contextlib.ExitStack() as sources:
        for patch, events in _SOURCES.items():
            if any(getattr(kind, event) is not getattr(Listener, event) for event in events):
                sources.enter_context(patch.applied(listener))
        yield
