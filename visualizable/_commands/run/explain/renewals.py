"""The cause of retracing that no argument shows: a model or function that is new at each call."""

from __future__ import annotations

import itertools
import weakref
from dataclasses import dataclass
from typing import Iterator, MutableMapping

from visualizable._base.text import cite
from visualizable._graph.view.building.stacks import StackTable
from visualizable._graph.view.facts import Facts
from visualizable._naming.core import wiring
from visualizable._naming.core.tracking.instances import Instance, instance_of
from visualizable._source.include import Include
from visualizable._tensorflow.live.export import Line
from visualizable._tensorflow.types import Graph

from . import citations, new_functions, traced_calls
from .new_functions import RunningFunction


@dataclass
class _Function:
    """What is known of one `tf.function`."""

    line: Line
    made: int  # This tells the order in which functions are made and first traced.
    traces: int = 0
    is_renewed: bool = False  # It was made after its caller had used another of its name.


class Renewals:
    """Names the statement that makes a function, or its model, again and again."""

    def __init__(self, own_code: Include, folder: str) -> None:
        self._own_code, self._folder, self._clock = own_code, folder, itertools.count()
        self._known: MutableMapping[object, _Function] = weakref.WeakKeyDictionary()
        self._last_new: dict[tuple[str, str], int] = {}  # The key is a call's place and name.
        # Each model has the names of its functions, once for each time that one was made.
        self._functions: MutableMapping[Instance, list[str]] = weakref.WeakKeyDictionary()
        self._reported: set[str] = set()

    def made(self, function: object) -> None:
        """Note the user's line that makes a function."""
        maker = traced_calls.library_frames(self._own_code)[-1].f_back
        if maker is not None:
            line = maker.f_code.co_filename, maker.f_lineno, maker.f_code.co_name
            self._known[function] = _Function(line, next(self._clock))

    def traced(self, graph: Graph) -> None:
        """Count a trace, unless it is only that of a branch or a loop's body."""
        call = new_functions.running(self._own_code)
        if call is None or call.name != graph.name or call.function not in self._known:
            return
        known, key = self._known[call.function], (self._place(call), call.name)
        known.traces += 1
        if known.traces == 1:
            known.is_renewed = known.made > self._last_new.get(key, known.made)
            self._last_new[key] = next(self._clock)
            if call.owner is not None:
                self._functions.setdefault(instance_of(call.owner), []).append(call.name)

    def traced_often(self) -> Iterator[str]:
        """Yield why the running function is traced too often, unless its arguments are why."""
        call = new_functions.running(self._own_code)
        if call is None or call.function not in self._known:
            return
        known, place = self._known[call.function], self._place(call)
        is_new = known.is_renewed and known.traces < new_functions.TOO_OFTEN
        if is_new and place not in self._reported:
            self._reported.add(place)
            yield f"{place}: {call.name} was traced again, since {self._cause(call)}"

    def _place(self, call: RunningFunction) -> str:
        return cite(call.caller.f_code.co_filename, call.caller.f_lineno, self._folder)

    def _cause(self, call: RunningFunction) -> str:
        table, what = StackTable(), "it is a new function each time"
        names = [] if call.owner is None else self._functions.get(instance_of(call.owner), [])
        if names.count(call.name) == 1:
            what = f"it belongs to a new {type(call.owner).__name__} each time"
            making = wiring.making_of(call.owner)
            row = table.add_expression(making.wiring.expression) if making else None
        elif names:
            return f"its {type(call.owner).__name__} makes it anew, as Keras does after `compile`"
        else:
            row = table.add_traceback([self._known[call.function].line])
        stack = Facts((), {}, tuple(table.frames), tuple(table.rows)).stack(row)
        return f"{what}, made at {citations.statement(stack, self._folder)}" if stack else what
