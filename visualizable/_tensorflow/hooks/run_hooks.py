"""These hooks count a session's runs at almost no cost, and add no frame to a traceback."""

from __future__ import annotations

import contextlib
import sys
from itertools import islice
from typing import Any, Callable, Iterator, Sized, Tuple, Union

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.protos import effects

from . import executions
from .global_stack_hooks import patched

Fetches = Union[Tuple[str, ...], int]
_QUIET = "_visualizable_quiet"
_SEARCH = 12  # What a run fetches is looked for in this many frames around the hook.


class _Announced:
    """Stands in for a session callable's `__call__`, and reports each look-up of it."""

    def __init__(self, real: Any, about_to_run: Callable[[Any], None]) -> None:
        self._real, self._about_to_run = real, about_to_run

    def __get__(self, made: Any, owner: Any = None) -> Any:
        if made is not None:
            _announce(made._session, self._about_to_run)
        return self._real.__get__(made, owner)

    def __call__(self, made: Any, *args: Any, **kwargs: Any) -> Any:
        return self.__get__(made)(*args, **kwargs)


@contextlib.contextmanager
def runs_announced(about_to_run: Callable[[Any], None]) -> Iterator[None]:
    """Report the graph before each `Session.run`, and before each call that Keras makes of it."""
    callable_ = private.BaseSession._Callable
    hook = _Announced(vars(callable_)["__call__"], about_to_run)
    extend = private.BaseSession._extend_graph

    def announced_extend(session: Any) -> None:
        _announce(session, about_to_run)
        extend(session)

    with patched(private.BaseSession, "_extend_graph", announced_extend):
        with patched(callable_, "__call__", hook):
            yield


def keep_quiet(graph: Any, ops: Sized) -> None:
    """Announce no run of a graph until the collection of its `ops` has grown."""
    setattr(graph, _QUIET, (ops, len(ops)))


def _announce(session: Any, about_to_run: Callable[[Any], None]) -> None:
    ops, count = getattr(session._graph, _QUIET, ((), -1))
    if len(ops) != count and not hasattr(session, executions.PRIVATE):
        about_to_run(session._graph)


def current_fetches() -> Fetches:
    """Return the names that the announced run fetches, or else the number of its callable."""
    for frame in islice(with_callers(sys._getframe(1)), _SEARCH):
        if frame.f_code is _Announced.__get__.__code__:
            return int(read_locals(frame)["made"]._handle)
        if frame.f_code.co_name == "_do_run" and "fetch_list" in frame.f_code.co_varnames:
            local = read_locals(frame)
            return tuple(thing.name for thing in (*local["fetch_list"], *local["target_list"]))
    return ()


def trains(graph: Any, fetches: Fetches) -> bool:
    """Say whether a run is a step. Keras makes a callable only for whole batches, so each is."""
    return isinstance(fetches, int) or effects.of_fetches(graph, fetches, [], {}).trains
