"""Notes of each graph's steps, from which `schedule` can time a log."""

from __future__ import annotations

import contextlib
import threading
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

from visualizable._base.errors import own_fault
from visualizable._graph.view.script_steps import ScriptStep, SeenTensor
from visualizable._naming.core.faults import Warner
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.hooks.executions import Execution, Listener, Signature
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph

from . import fed_values
from .eager_log import STEP

_NOTES = "_visualizable_step_notes"
_UPDATES = "_visualizable_updates"
_MOST_KEPT = 32  # A script that makes a new op for each run has no end of signatures.
_MOST_STORED = 4


@dataclass
class _StepTally:
    """One kind of run, with how often it has happened."""

    step: ScriptStep
    writes: bool
    count: int = 1

    def rank(self) -> tuple[bool, int, bool, int]:
        """Return a key that sorts the likeliest step first. It changes when the count doubles."""
        step = self.step
        return not step.trains, -self.count.bit_length(), self.writes, len(step.fetches)


def _ranked(graph: Graph) -> list[_StepTally]:
    return sorted(getattr(graph, _NOTES, ()), key=_StepTally.rank)


def steps_of(graph: Graph) -> tuple[ScriptStep, ...]:
    """Return a graph's training steps, the most frequent first, or else its most frequent run."""
    if isinstance(graph, EagerGraph) and graph.name == STEP:  # Every op of it has run.
        ends = (op for op in graph.get_operations() if not any(t.consumers() for t in op.outputs))
        fetches = (op.outputs[0].name if op.outputs else op.name for op in ends)
        return (ScriptStep(tuple(fetches), True, {}, {}, None),)
    ranked = [counted.step for counted in _ranked(graph)]
    return tuple([step for step in ranked if step.trains][:_MOST_STORED] or ranked[:1])


def updates_of(graph: Graph) -> tuple[str, ...]:
    """Return what a graph's sessions fetched in the runs that wrote a variable."""
    return tuple(getattr(graph, _UPDATES, ()))


class StepNotes(Listener):
    """Describes the first run of each signature, and only counts the later ones.

    `changed` is called with a graph whenever `steps_of` has a new answer for it.
    """

    def __init__(self, changed: Callable[[Graph], None]) -> None:
        self._changed = changed
        self._lock = threading.RLock()
        self._warner = Warner()
        self._known: WeakKeyDictionary[Signature, _StepTally | None] = WeakKeyDictionary()

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        signature = execution.signature
        if signature not in self._known:
            with self._noting(signature):
                self._prepare(execution)
            try:
                run()
            finally:  # A watch may end the program once this very step has run.
                if execution.has_run and signature not in self._known:
                    with self._noting(signature):
                        self._describe(execution)
            return
        run()
        counted = self._known[signature]
        if counted is not None and (counted.count + 1) & counted.count:
            counted.count += 1
        elif counted is not None:
            with self._noting(signature):  # The count doubles, and so changes the rank.
                counted.count += 1

    @contextlib.contextmanager
    def _noting(self, signature: Signature) -> Iterator[None]:
        """Take a note, which may rank the steps anew. No fault in it may stop the user's step."""
        graph = signature.graph
        try:
            with self._lock:
                before = steps_of(graph)
                yield
                if steps_of(graph) != before:
                    self._changed(graph)
        except Exception as error:
            self._known[signature] = None
            self._warner.warn(f"A step is not noted in the log; {own_fault(error)}.", "fault")

    def _prepare(self, execution: Execution) -> None:
        """Pass over a run that is no step, and ask for a step's batch if its shape is open."""
        signature = execution.signature
        if execution.session is not None and signature.effects.writes:
            self._note_update(signature)
        if not _may_be_step(execution):
            self._known[signature] = None
        elif execution.session is not None:
            tensors = map(signature.graph.get_tensor_by_name, _batches(signature))
            execution.wants_unrepeatable |= not all(
                tensor.shape.is_fully_defined() for tensor in tensors
            )

    def _note_update(self, signature: Signature) -> None:
        """A script may load its weights in hundreds of runs, which must not each be written."""
        graph = signature.graph
        known = getattr(graph, _UPDATES, {})
        new = [name for name in signature.fetches if name not in known]
        setattr(graph, _UPDATES, {**known, **dict.fromkeys(new)})
        steps = [step for step in steps_of(graph) if step.trains]
        is_written_as_step = signature.effects.trains and len(steps) < _MOST_STORED
        if steps and not is_written_as_step:
            ops = (graph.get_operation_by_name(op_of(name)) for name in new)
            grouped = {inner for op in ops for inner in op.control_inputs or [op]}
            if grouped - {variable.initializer for variable in graph.get_collection("variables")}:
                self._changed(graph)

    def _describe(self, execution: Execution) -> None:
        signature, graph = execution.signature, execution.signature.graph
        batches = ((name, execution.unrepeatable.get(name)) for name in _batches(signature))
        step = ScriptStep(
            signature.fetches,
            signature.effects.trains,
            _seen(graph, zip(signature.feeds, execution.values), with_settings=True),
            _seen(graph, batches, with_settings=False),
            None if execution.session else fed_values.batch_size_behind(execution.values),
        )
        kept = _ranked(graph)
        counted = next((counted for counted in kept if counted.step == step), None)
        if counted is None:
            counted = _StepTally(step, signature.effects.writes)
            setattr(graph, _NOTES, [*kept[: _MOST_KEPT - 1], counted])
        self._known[signature] = counted


def _may_be_step(execution: Execution) -> bool:
    """Tell a run that works on data from one that sets up, saves, reads out or fills a queue."""
    signature, graph = execution.signature, execution.signature.graph
    if signature.effects.trains or execution.session is None:
        return True
    if signature.effects.fills_queue or any(step.trains for step in steps_of(graph)):
        return False
    fed = map(graph.as_graph_element, signature.feeds)
    # A saver is fed a file's name, in place of a default.
    is_fed = any(given.dtype.name != "string" or given.op.type == "Placeholder" for given in fed)
    computes = signature.returns_tensor and (is_fed or signature.effects.unrepeatable)
    return bool(_batches(signature) or computes)


def _batches(signature: Signature) -> list[str]:
    """List the graph's own unrepeatable tensors that are data, and not random values."""
    found = []
    for name in signature.effects.unrepeatable:
        try:
            op = signature.graph.get_operation_by_name(op_of(name))
        except KeyError:  # The op lies in a function that the graph calls.
            continue
        if not op_kinds.RANDOM.fullmatch(op.type):
            found.append(name)
    return found


def _seen(
    graph: Graph, values: Iterable[tuple[str, object]], with_settings: bool
) -> dict[str, SeenTensor]:
    """Describe some of a graph's tensors by the values that they had, and keep no array."""
    found = {}
    for name, value in values:
        tensor = graph.as_graph_element(name)
        if value is not None and fed_values.is_plain(tensor):
            setting = fed_values.setting_in(tensor, value) if with_settings else None
            dtype = tensor.dtype.base_dtype.name
            found[tensor.name] = SeenTensor(dtype, fed_values.shape_of(value), setting)
    return found
