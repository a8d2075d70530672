"""Holds back warnings during our own work, and leaves the program's warnings as they were.

`warnings.catch_warnings` would make Python forget which warnings it has shown, and so repeat them.
"""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, Callable, Iterator

from . import patches


@contextlib.contextmanager
def filtered(action: str = "ignore", category: type[Warning] = Warning) -> Iterator[None]:
    """Put one filter before the program's, inside the block."""
    filters: Any = warnings.filters
    entry = action, None, category, None, 0
    filters.insert(0, entry)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # Another thread may have reset the filters.
            filters.remove(entry)


@patches.declare(
    "`warnings.showwarning`, and two filters", "They last while a graph is viewed for the log."
)
def _COLLECTING(edits: patches.Edits[Callable[[str], None]]) -> None:
    def collecting(show: Callable[..., None]) -> Callable[..., None]:
        def showwarning(message: Warning | str, *place: object, **more: object) -> None:
            users = edits.users
            return users[-1](str(message)) if users else show(message, *place, **more)

        return showwarning

    edits.wrap(warnings, "showwarning", collecting)


@contextlib.contextmanager
def collected(category: type[Warning]) -> Iterator[list[str]]:
    """Collect the messages of one category inside the block, and ignore all other warnings."""
    messages: list[str] = []
    with _COLLECTING.applied(lambda text: messages.append(text)):
        with filtered(), filtered("always", category):
            yield messages
