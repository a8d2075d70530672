"""The argument that had a `tf.function` traced again."""

from __future__ import annotations

import re
from collections import deque
from typing import Iterator, Mapping, MutableMapping
from weakref import WeakKeyDictionary

from visualizable._base.text import cite, shortened
from visualizable._source.include import Include
from visualizable._tensorflow.types import Graph

from . import traced_calls
from .traced_calls import Argument

_MOST_KEPT = 32  # A call is compared with this many of its function's latest traces.
_LONGEST_VALUE = 80
_PARAMETER = re.compile(r"[^.\[]*")


class Retraces:
    """Compares each trace of a `tf.function` with the earlier one that is most like it."""

    def __init__(self, own_code: Include, folder: str) -> None:
        self._own_code, self._folder = own_code, folder
        # Each function has the arguments of its traces, and the parameters that were reported.
        self._traces: MutableMapping[object, deque[Mapping[str, Argument]]] = WeakKeyDictionary()
        self._reported: MutableMapping[object, set[str]] = WeakKeyDictionary()
        self._said: set[tuple[str, str, str]] = set()  # A loop may make a function at each step.

    def traced(self, graph: Graph) -> Iterator[str]:
        """Note a trace, and yield a message for each argument that is found to cause one."""
        call = traced_calls.traced_call(graph, self._own_code)
        if call is None:
            return
        traces = self._traces.setdefault(call.function, deque(maxlen=_MOST_KEPT))
        reported, now = self._reported.setdefault(call.function, set()), call.arguments
        before = min(traces, key=lambda old: len(_changes(old, now)), default=now)
        traces.appendleft(now)
        if call.caller is None:
            return
        place = cite(call.caller.f_code.co_filename, call.caller.f_lineno, self._folder)
        for path in _causes(before, now):
            parameter = _PARAMETER.findall(path)[0]
            if parameter not in reported and (place, graph.name, parameter) not in self._said:
                reported.add(parameter)
                self._said.add((place, graph.name, parameter))
                change = f"{path} was {_spell(before.get(path))} and is now {_spell(now.get(path))}"
                yield f"{place}: {graph.name} was traced again, since {change}"


def _changes(before: Mapping[str, Argument], now: Mapping[str, Argument]) -> list[str]:
    """List the paths at which two calls differ, with each container before its parts."""
    return [path for path in {**now, **before} if before.get(path) != now.get(path)]


def _causes(before: Mapping[str, Argument], now: Mapping[str, Argument]) -> list[str]:
    """List the changes to blame. Two objects may be equal, so they are only blamed last."""
    changes = _changes(before, now)
    shared = before.keys() & now.keys()
    objects = {path for path in shared if before[path].kind == now[path].kind == "object"}
    return [path for path in changes if path not in objects] or changes


def _spell(argument: Argument | None) -> str:
    return "left out" if argument is None else shortened(argument.text, _LONGEST_VALUE)
