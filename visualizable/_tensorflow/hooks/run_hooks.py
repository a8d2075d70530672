"""Hooks that announce a session's runs at almost no cost, and add no frame to a traceback."""

from __future__ import annotations

import sys
from itertools import islice
from typing import Any, Callable, Tuple, Union

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.live import effects
from visualizable._tensorflow.types import Graph, Session

from . import executions
from .executions import Listener

Fetches = Union[Tuple[str, ...], int]
_SEARCH = 12  # What a run fetches is looked for in this many frames around the hook.


class _Announced:
    """Stands in for a session callable's `__call__`, and reports each look-up of it."""

    def __init__(self, edits: Edits[Listener], real: Any) -> None:
        self._edits, self._real = edits, real

    def __get__(self, made: Any, owner: type | None = None) -> Any:
        if made is not None:
            _announce(self._edits, made._session)
        return self._real.__get__(made, owner)

    def __call__(self, made: object, *args: object, **kwargs: object) -> object:
        return self.__get__(made)(*args, **kwargs)


@patches.declare(
    "`BaseSession._extend_graph` and the `__call__` of session callables, which announce each run",
    "They are used only by `run`.",
)
def ANNOUNCEMENTS(edits: Edits[Listener]) -> None:
    def announcing(extend: Callable[[Session], None]) -> Callable[[Session], None]:
        def announced_extend(session: Session) -> None:
            _announce(edits, session)
            extend(session)

        return announced_extend

    edits.wrap(private.BaseSession, "_extend_graph", announcing)
    edits.wrap(private.BaseSession._Callable, "__call__", lambda real: _Announced(edits, real))


def _announce(edits: Edits[Listener], session: Session) -> None:
    if not hasattr(session, executions.PRIVATE):
        for listener in reversed(edits.users):  # What is said of a graph precedes its write.
            listener.about_to_run(session._graph)


def current_fetches() -> Fetches:
    """Return the names that the announced run fetches, or else the number of its callable."""
    for frame in islice(with_callers(sys._getframe(1)), _SEARCH):
        if frame.f_code is _Announced.__get__.__code__:
            return int(read_locals(frame)["made"]._handle)
        if frame.f_code.co_name == "_do_run" and "fetch_list" in frame.f_code.co_varnames:
            local = read_locals(frame)
            return tuple(thing.name for thing in (*local["fetch_list"], *local["target_list"]))
    return ()


def trains(graph: Graph, fetches: Fetches) -> bool:
    """Say whether a run is a step. Keras makes a callable only for whole batches, so each is."""
    return isinstance(fetches, int) or effects.of_fetches(graph, fetches, [], {}).trains
