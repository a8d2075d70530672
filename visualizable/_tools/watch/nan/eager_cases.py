"""Puts eager ops before the judge, as one call of the graph that is built of them."""

from __future__ import annotations

import contextlib
import linecache
from typing import Container, Hashable, Iterator, Mapping, NamedTuple, Sequence

from visualizable._graph.execution.copy.start import Start
from visualizable._graph.execution.nan import bad_value, bad_value_text
from visualizable._graph.execution.nan.bad_elements import has_bad, without_bad
from visualizable._graph.execution.nan.bad_value import BadValue
from visualizable._graph.view.facts import Frame, origin_at
from visualizable._naming.record.eager.recorded_graphs import recorded_graph
from visualizable._tensorflow.eager import op_frames
from visualizable._tensorflow.eager.eager_ops import CALL, EagerOp, EagerPort, EagerStep
from visualizable._tensorflow.hooks.executions import Execution, Signature
from visualizable._tensorflow.live.authors import OWN_CODE
from visualizable._tensorflow.live.effects import Effects

from .captured_state import CapturedState, written_by
from .journal import Journal, JournalEntry
from .judge import Judge
from .spoiled import Spoiled
from .step_state import Values, as_array


class Turn(NamedTuple):
    """When some ops ran, in the terms of a journal's entry."""

    number: int
    call: str | None = None
    is_last: bool = False  # The program is to stop here.


def unsearched(
    step: EagerStep, turn: Turn, suspects: Mapping[Hashable, Spoiled], weights: Container[Hashable]
) -> BadValue | None:
    """Return the first bad value of a step that has no graph. Other Infs may be masks."""
    bad = {key: one for key, one in suspects.items() if one.kind == "NaN" or key in weights}
    seen: list[tuple[EagerOp, Hashable, str]] = [
        (key[0], key, "result") for key in bad if isinstance(key, tuple)
    ]
    for op in step.ops:
        touched = (source.tensor_id for source, _ in op.inputs if source.handle is not None)
        seen += [(op, key, "variable") for key in touched if key in bad]
    if not seen:
        return None
    # Reading a variable does not spoil it, but is all there is to cite if it came bad.
    op, key, what = min(seen, key=lambda at: (at[2] != "result", not at[0].written, at[0].serial))
    lines = (line for line in op_frames.lines_of(op.site) if line[0] in OWN_CODE)
    stack = tuple(Frame(*line, linecache.getline(*line[:2]).strip() or None) for line in lines)
    found = bad_value_text.unsearched(op.type, what, origin_at(stack), *bad[key][1:], turn.number)
    return found if turn.call is None else bad_value.after(found, turn.number, turn.call)


class EagerCase:
    """Holds the graph of some ops that have run, with the variables before and after them.

    Args:
        name: The name of the graph.
        ops: The ops, in order.
        results: The outputs that count as returned, with their values where those are at hand.
        state: It has the variables as they are now.
        before: Their values at the last check, as far as they were known.

    Attributes:
        names: The live name of each result.
        keys: The key of each variable, by the live name of its op.
        is_exact: Whether each variable's first value was seen. Else its last one stands in.
        excused: The variables that are not to be judged.
    """

    def __init__(
        self,
        name: str,
        ops: Sequence[EagerOp],
        results: Mapping[EagerPort, object],
        state: CapturedState,
        before: Values,
    ) -> None:
        # The random values of these were out of reach, and their results would hide the cause.
        calls = [op for op in ops if op.type == CALL and op.is_fed]
        retried = [op for op in calls if any(has_bad(as_array(one)) for one in op.values.values())]
        for op in retried:
            op.is_fed = False
        graph = self.graph = recorded_graph(name, ops)
        unfetchable = "random ops in a loop or an XLA function" if retried else None
        self.names = {at: tensor.name for at, tensor in zip(results, graph.add_results(results))}
        handles = {one.name: op.handle for (op, _), one in graph.inputs_for.items()}
        feeds = {**graph.feeds, **{at: one for at, one in handles.items() if one is not None}}
        fetches = [*self.names.values(), *(op.name for op in graph.control_outputs)]
        written = written_by(ops)
        effects = Effects((), bool(written), bool(written), False, (), unfetchable, False)
        self.signature = Signature(graph, fetches, list(feeds), effects)
        self._execution = Execution(self.signature, None, list(feeds.values()))
        self._execution.results = list(results.values())
        state.add(self._execution)
        self._state, self.keys = state, state.keys_of(self.signature)
        self.excused: set[Hashable] = set()
        self._before, self.is_exact = dict(state.values), True
        for live, key in self.keys.items():
            if live in graph.first_values:
                self._before[key] = graph.first_values[live]
            elif key in written:
                self.is_exact &= key in before
                self._before[key] = before[key] if key in before else without_bad(state.values[key])

    def start(self, variables: Values) -> Start:
        """Return what a copy needs to run the ops again, with other values for some variables."""
        journal = Journal(self._state, None)
        entry = self._enter(journal, 0, None)
        return journal.start_of(entry, {**self._before, **variables})

    def put_before(
        self, judge: Judge, journal: Journal, turn: Turn, bad: list[Spoiled], later: set[Hashable]
    ) -> None:
        """Have the variables judged that were bad before the ops ran, and then what those did.

        `later` has the variables that something else has changed since.
        """
        with self._alone(journal):
            journal.last_number, self._state.shown = turn.number - (turn.call is None), self._before
            judge.check(journal)
            journal.restart(self._before)
            self._enter(journal, turn.number, turn.call)
            earlier = {key: self._before[key] for key in later & self._before.keys()}
            self._state.shown = {**self._state.values, **earlier}
            judge.check(journal, bad)

    def put_after(self, judge: Judge, journal: Journal, turn: Turn) -> None:
        """Have the variables judged that something else has spoiled since the ops ran."""
        with self._alone(journal):
            journal.last_number, self._state.shown = turn.number, dict(self._state.values)
            judge.check(journal)

    @contextlib.contextmanager
    def _alone(self, journal: Journal) -> Iterator[None]:
        """Excuse the variables that the graph lacks. Each is judged with a step that uses it."""
        others = (self._state.values.keys() - self.keys.values() | self.excused) - journal.excused
        journal.excused |= others
        try:
            yield
        finally:
            journal.excused -= others
            journal.release()
            self._state.shown = {}

    def _enter(self, journal: Journal, number: int, call: str | None) -> JournalEntry:
        entry = journal.add(number, call, self._execution)
        journal.complete(entry, self._execution, 0)
        return entry
