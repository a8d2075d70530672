"""Chooses the eager steps that become runs of a log, and stops the capture once they are stored."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import (
    Any,
    Callable,
    FrozenSet,
    Hashable,
    Iterator,
    NamedTuple,
    Sequence,
    Tuple,
)

from visualizable._base.errors import own_fault
from visualizable._graph.view.log.labels import EAGER_STEP
from visualizable._naming.record.eager import chosen_ops
from visualizable._naming.record.eager.frequent_calls import most_frequent_call
from visualizable._naming.record.eager.recorded_graphs import recorded_graph
from visualizable._naming.record.record import eager_namer
from visualizable._tensorflow.eager import op_hooks, tensor_loops
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_listeners import (
    MOST_OPS,
    Differentiated,
    EagerListener,
    Namer,
    Want,
)
from visualizable._tensorflow.eager.eager_ops import CallSite, EagerOp, EagerStep, next_serial
from visualizable._tensorflow.protos import dtypes
from visualizable._tensorflow.types import Graph

STEP, CALL = EAGER_STEP, "eager_call"
Updates = FrozenSet[Tuple[CallSite, Hashable]]  # Each is a place and the weight written there.
Store = Callable[[EagerGraph, Any, CallSite], None]
_TRACES = "_visualizable_traces"
_CAPTURE = Want.NAMES | Want.STEPS
_MOST_WAKINGS = 8  # So many tapes at new places each have a step captured.
_MOST_AWAITED = 16  # So many steps may pass until such a tape comes again, as a generator's does.
_MOST_SETUPS = 16  # So many steps without a tape may each update other weights than the last.
_MOST_OVERFLOWS = 4  # Data may be prepared for so many times `MOST_OPS` before a step with no tape.


@dataclass(frozen=True)
class _Updating:
    """What tells whether two steps show the same training. It keeps nothing alive."""

    updates: Updates = frozenset()
    tapes: frozenset[CallSite] = frozenset()  # These are without their callers.
    types: frozenset[str] = frozenset()  # of the ops that depend on a weight

    def covers(self, other: _Updating) -> bool:
        """Say whether this is the other with more, or the same code called from another line."""
        own, others = ({weight for _, weight in one.updates} for one in (self, other))
        if other.updates <= self.updates or other.tapes < self.tapes:
            return others <= own
        return (own, self.tapes, self.types) == (others, other.tapes, other.types)


class _Captured(NamedTuple):
    """A graph that has yet to be stored."""

    graph: EagerGraph
    site: CallSite
    training: _Updating = _Updating()

    @property
    def has_inputs(self) -> bool:
        return any(one.dtype.as_datatype_enum != dtypes.RESOURCE for one in self.graph.inputs)


def functions_of_step(graph: Graph) -> list[Graph]:
    """List the traces of the `tf.function`s that a stored step calls."""
    traces = (reference() for reference in getattr(graph, _TRACES, ()))
    return [trace for trace in traces if trace is not None]


class EagerLog(EagerListener):
    """Captures a program's first eager step, and later one for each tape at a new place.

    Args:
        store: This writes a graph, in the place of any earlier one with the same key. The site is
            that of its first update, or of its first use of a variable.
        say: This tells the user one line.
    """

    wants = _CAPTURE

    def __init__(self, store: Store, say: Callable[[str], None]) -> None:
        self._store, self._say = store, say
        self._stored: list[_Updating] = []  # Their positions are their keys.
        self._held: _Captured | None = None  # This step is stored unless a better one comes.
        self._call: _Captured | None = None  # This is stored if the program never trains.
        self._known: set[CallSite] = set()  # These tapes do not start the capture again.
        self._entered: dict[CallSite, int] = {}  # the serial at which each other one first began
        self._wakings, self._overflows, self._awaited = _MOST_WAKINGS, _MOST_OVERFLOWS, 0
        self._setups = _MOST_SETUPS
        self._is_late = False  # The capture has begun in the middle of the step that is running.
        self._seeks_call = True  # The program has not trained.

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Capture eager code while the context is open."""
        try:
            with op_hooks.following(self):
                yield
        finally:
            self.flush()

    def flush(self) -> None:
        """Store all that has been captured, as the program is about to end."""
        op_hooks.finish(self)
        self._store_rest()

    def _store_rest(self) -> None:
        held, call = self._held, self._call
        if call is not None and not (held and (self._awaited or held.has_inputs)):
            self._held = self._call = None
            self._store(call.graph, CALL, call.site)
        self._stop()

    def new_namer(self, differentiated: Differentiated) -> Namer:
        return eager_namer(differentiated)

    def entered_tape(self, site: CallSite) -> None:
        if site in self._known:
            return
        if self.wants != _CAPTURE and self._wakings:
            self._wakings -= 1
            self._known.add(site)
            self.wants, self._is_late = _CAPTURE, True
        elif self.wants:
            self._entered.setdefault(site, next_serial())

    def ended_step(self, step: EagerStep) -> None:
        if self.wants == Want.STEPS:
            self.wants, self._is_late = _CAPTURE, True
        elif self.wants and step.updates[-1].namer:  # Else it was of another thread.
            last = step.updates[-1].serial
            self._known.update(site for site, serial in self._entered.items() if serial < last)
            self._entered.clear()
            is_late, self._is_late = self._is_late, False
            if step.results or (step.is_whole and not is_late):
                self._consider(step, is_late)

    def _consider(self, step: EagerStep, is_late: bool) -> None:
        """Hold a step that updates something new, and store it once no better one can come."""
        updates = frozenset((op.site, one.tensor_id) for op in step.updates for one in op.written)
        new = updates.difference(*(stored.updates for stored in self._stored))
        if not new:
            self._awaited -= 1
            return None if self._awaited > 0 else self._stop()
        is_again = self._held is not None and not new.isdisjoint(self._held.training.updates)
        # Without a tape, only its second time tells training from the setting up of weights.
        is_taped = any(op.is_gradient for op in step.ops)
        if is_again and not (is_taped or self._awaited):
            return self._stop()
        if self._awaited and not is_again:
            self._store_held()
        self._held = self._guarded(
            STEP, lambda: _training_of(step, updates, step.tapes & self._known)
        )
        if self._held is None or is_again or (is_taped and not is_late):
            return self._stop()
        self._awaited = _MOST_AWAITED if is_taped else 0
        self._setups -= not is_taped
        if not self._setups:
            self._stop()

    def _store_held(self) -> None:
        found, self._held = self._held, None
        if found is not None:
            parts = (at for at, one in enumerate(self._stored) if found.training.covers(one))
            key = next(parts, len(self._stored))
            self._stored[key : key + 1] = [found.training]
            self._store(found.graph, key, found.site)

    def _stop(self) -> None:
        """Capture no more until a new tape comes, and from then on only steps."""
        self.wants, self._seeks_call, self._call, self._awaited = Want.NOTHING, False, None, 0
        self._entered.clear()
        self._store_held()

    def ended_pass(self, step: EagerStep) -> None:
        if self.wants == Want.STEPS:
            self.wants, self._is_late = _CAPTURE, True

    def ended_iteration(self, step: EagerStep) -> None:
        if self.wants == _CAPTURE and step.ops[-1].namer and step.is_whole:
            self._known.update(self._entered)
            self._store_held()
            self._held = self._guarded(STEP, lambda: _iteration_of(step))
            self._stop()

    def trained_in_graph(self) -> None:
        if not self._awaited:
            self._held = None
            self._stop()

    def overflowed(self, step: EagerStep) -> None:
        if not self.wants:
            return
        self._known.update(self._entered)
        # Once the model is trained, a gradient that updates nothing only explains or attacks it.
        is_one = len(step.results) < 2 and (not step.results or step.ops[-1].is_gradient)
        if step.began is not None and (self._seeks_call or is_one):
            self._say(f"eager code is no longer captured: no step has ended in {MOST_OPS:,} ops")
            self._wakings = 0
        self._note_call(step)
        self._overflows -= 1
        is_preparing = self._seeks_call and step.began is None and not (self._call or self._held)
        self.wants = Want.STEPS if is_preparing and self._overflows > 0 else Want.NOTHING
        if self._awaited:
            self._stop()

    def finished(self, rest: EagerStep) -> None:
        self._note_call(rest)
        self._store_rest()

    def failed(self, error: Exception) -> None:
        self._say(f"eager code is no longer captured; {own_fault(error)}")

    def _note_call(self, rest: EagerStep) -> None:
        if self.wants == _CAPTURE and self._seeks_call and self._call is None:
            self._call = self._guarded(CALL, lambda: _call_among(rest.ops))

    def _guarded(self, name: str, find: Callable[[], _Captured | None]) -> _Captured | None:
        try:
            return find()
        except Exception as error:
            self._say(f"no {name} is written; {own_fault(error)}")
            return None


def _call_among(ops: Sequence[EagerOp]) -> _Captured | None:
    ops = most_frequent_call(ops)
    reads = [op for op in ops if any(source.handle is not None for source, _ in op.inputs)]
    return _Captured(recorded_graph(CALL, ops), reads[0].site) if reads else None


def _iteration_of(step: EagerStep) -> _Captured:
    ops = tensor_loops.ops_of(step)
    graph = recorded_graph(STEP, ops)
    setattr(graph, _TRACES, [op.traced for op in graph.made if op.traced])
    site = next((op.site for op in reversed(ops) if op.is_gradient), ops[-1].site)
    tapes = frozenset(tape[:2] for tape in step.tapes)
    return _Captured(graph, site, _Updating(frozenset((tape, None) for tape in tapes), tapes))


def _training_of(step: EagerStep, updates: Updates, tapes: set[CallSite]) -> _Captured:
    graph = recorded_graph(STEP, chosen_ops.training(step))
    setattr(graph, _TRACES, [op.traced for op in graph.made if op.traced])
    site = next(op.site for op in step.updates if op in graph.made)
    types = frozenset(op.type for op in graph.made if op.descent)
    return _Captured(graph, site, _Updating(updates, frozenset(tape[:2] for tape in tapes), types))
