"""An observer notes what a script builds and runs, and ends it just before its first step."""

from __future__ import annotations

import contextlib
import os
import sys
from collections import Counter
from types import FrameType
from typing import Any, Callable, Iterator

from .._errors import own_fault
from .._record.record import RecordBlock, traces_reported
from .._record.recording import MARK, Recording
from .._source.frame_locals import with_callers
from .._source.include import Include
from .._source.past_lines import PastLines
from .._source.places import place_at
from .._tensorflow import (
    autograph,
    effects,
    frames,
    name_request_hooks,
    purposes,
    trial_hooks,
    variable_writes,
)
from .._tensorflow.executions import Execution, Listener, Signature
from .._tensorflow.variable_writes import ASSIGNED, RESTORED, UPDATED
from .._view import storage
from .._view.building import view_of_graph
from .._view.facts import Frame
from .._watch.steps import listening
from . import name_uses
from .notes import EAGER_STEP, MOST_CALLS, REPEATS, STEP, GraphNotes, NameUse, TrialNotes, Write

_NOTES = "_visualizable_trial"


class Observer(Listener):
    """Fills in the notes of a trial.

    Args:
        notes: The notes.
        folder: Where to store the graphs.
        included: The user's own files.
        end: The function that ends the process.
    """

    def __init__(
        self, notes: TrialNotes, folder: str, included: Include, end: Callable[[], None]
    ) -> None:
        self._notes, self._folder, self._included, self._end = notes, folder, included, end
        self._graphs: list[Any] = []  # These may still grow, and so are stored at the end.
        self._calls: Counter[Signature] = Counter()
        self._writes: dict[Signature, dict[Any, str]] = {}
        self._statements: dict[tuple[str, int, str], Frame] = {}
        self._past = PastLines()
        block = RecordBlock(included)
        block.on_new_graph = self._found
        self._hooks = contextlib.ExitStack()  # This is never closed, since the process ends first.
        self._hooks.enter_context(traces_reported(self._traced))
        self._hooks.enter_context(block.active(None))
        self._hooks.enter_context(listening(self))
        trial_hooks.seed_unseeded_ops()
        trial_hooks.report_name_reads(self._name_read)
        trial_hooks.before_eager_gradient(lambda: self._stop(EAGER_STEP))

    def store_graphs(self) -> None:
        """Store each graph that is not a function's."""
        for graph in list(self._graphs):
            if graph.get_operations():
                self._store(graph)

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        signature = execution.signature
        if signature.effects.fills_queue and not signature.effects.trains:
            return run()  # How far a queue's thread gets is a matter of chance.
        with self._faults_noted():
            self._before(execution)
        run()
        if self._writes.get(signature):
            with self._faults_noted():
                self._note_writes(execution.session, self._writes[signature])

    def _before(self, execution: Execution) -> None:
        signature = execution.signature
        self._calls[signature] += 1
        if execution.session is not None and self._calls[signature] == 1:
            self._note_run(signature)
        elif execution.session is None and signature.effects.trains:
            self._notes.step_function = signature.graph.name
            self._stop(STEP)
        if self._calls[signature] >= MOST_CALLS:
            self._stop(REPEATS)

    def _note_run(self, signature: Signature) -> None:
        graph, notes = signature.graph, _notes_of(signature.graph)
        ops = list(effects.needed_ops(graph, signature.fetches, signature.feeds))
        writes = self._writes[signature] = variable_writes.writes_among(ops, set(signature.feeds))
        if signature.effects.trains:
            # A run that only copies one network's weights to another is not yet the step.
            trained = {writes[op] for op in effects.trainable_ops(graph) if op in writes}
            if UPDATED in trained or not trained:
                notes.step = {op.name for op in ops}
                notes.fetched = {name.partition(":")[0] for name in map(str, signature.fetches)}
                self._stop(STEP)
        statement = self._running_statement()
        for op in ops:
            notes.ran.setdefault(op.name, statement)

    def _note_writes(self, session: Any, writes: dict[Any, str]) -> None:
        given = [op for op, how in writes.items() if how in (RESTORED, ASSIGNED)]
        fingerprints = variable_writes.fingerprints(session, given) if given else {}
        statement = self._running_statement()
        for op, how in writes.items():
            _notes_of(session.graph).writes[op.name] = Write(how, statement, fingerprints.get(op))

    def _stop(self, reason: str) -> None:
        self._notes.ended_by, self._notes.ended_at = reason, self._running_statement()
        self._end()

    def _found(self, graph: Any, recording: Recording) -> None:
        if not graph.building_function:
            self._graphs.append(graph)

    def _traced(self, graph: Any) -> None:
        """Store a function now, while its variables live, unless it joins another graph."""
        is_users = getattr(graph, MARK).notes.has_own_expressions
        if purposes.builds_eagerly() and (is_users or hasattr(graph, name_request_hooks.MARK)):
            with self._faults_noted():
                self._store(graph)

    def _store(self, graph: Any) -> None:
        notes, view = _notes_of(graph), view_of_graph(graph)
        notes.folder = os.path.join(self._folder, str(len(self._notes.graphs)))
        notes.ops = len(view.facts.nodes)
        self._notes.graphs.append(notes)
        self._notes.is_decorated |= hasattr(graph, name_request_hooks.MARK)
        storage.write(view.graph_def, view.facts, notes.folder, True)

    def _name_read(self, op: Any, name: str, reader: FrameType) -> str:
        statement = self._statement(reader)
        if statement is None:
            return name
        uses = _notes_of(op.graph).name_uses.setdefault(op.name, {})
        uses[NameUse(statement)] = None

        def tested(tester: FrameType, test: str, answer: bool) -> None:
            statement = self._statement(tester)
            if statement is not None:
                uses[NameUse(statement, test)] = answer

        return name_uses.watched(name, tested)

    def _running_statement(self) -> Frame | None:
        return next(filter(None, map(self._statement, with_callers(sys._getframe()))), None)

    def _statement(self, frame: FrameType) -> Frame | None:
        """Return the statement that a frame is running, if it is the user's."""
        if frames.is_library(frame.f_code):
            return None
        running = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name
        line = autograph.written_line(running)
        if line not in self._statements and line[0] in self._included:
            place = place_at(*line, self._past.source(*line))
            self._statements[line] = Frame(place.file, place.line, place.function, place.code)
        return self._statements.get(line)

    @contextlib.contextmanager
    def _faults_noted(self) -> Iterator[None]:
        """End the trial at a fault of ours, which must not pass for the script's."""
        try:
            yield
        except Exception as error:
            self._notes.trouble = own_fault(error)
            self._end()


def _notes_of(graph: Any) -> GraphNotes:
    if not hasattr(graph, _NOTES):
        setattr(graph, _NOTES, GraphNotes(graph.name if graph.building_function else None))
    notes: GraphNotes = getattr(graph, _NOTES)
    return notes
