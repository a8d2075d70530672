"""The graph of some eager ops, with the notes that a record of that graph would have."""

from __future__ import annotations

from typing import Sequence

from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.record.recording import MARK, GraphNotes, RecordedOp, Recording
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_ops import CONSTANT, EagerOp, EagerPort

from . import kept_notes
from .eager_recording import EagerRecording


def recorded_graph(
    name: str, ops: Sequence[EagerOp], results: Sequence[EagerPort] = ()
) -> EagerGraph:
    """Build the graph of some ops. With `results` it is a tensor's history, and else a step."""
    graph = EagerGraph(name, ops, keeps_arrays=bool(results))
    graph.structured_outputs = graph.add_results(results) if results else None
    recording = Recording(graph, lambda *replica_of: None)
    setattr(graph, MARK, recording)
    namer = next((op.namer for op in reversed(ops) if op.namer), None)
    if isinstance(namer, EagerRecording):
        recording.notes = _notes(graph, namer)
    return graph


def _notes(graph: EagerGraph, namer: EagerRecording) -> GraphNotes:
    notes = GraphNotes(None, namer.notes.planner_id)
    notes.graph_id, notes.keras.around = namer.notes.graph_id, None
    named = {op: made.name for op, made in graph.made.items() if op.namer is namer}
    for (op, number), tensor in graph.inputs_for.items():
        name, label = tensor.op.name, op.labels.get(number)
        if op.type == tensor.op.type == CONSTANT and op.namer is namer and op.note:
            named[op] = name
            continue
        if op.note is not None:
            notes.ops[name] = RecordedOp(Scope(namer.root, name, Kind.ASSIGNED), op.note.expression)
        if label:
            notes.captures[name] = label
        if op.key is not None and op.namer is namer and not number:
            notes.aliases[op.key[1]] = name
    for op, name in named.items():
        assert op.key is not None
        notes.ops[name], notes.aliases[op.key[1]] = op.note, name
    scopes = kept_notes.scopes_of(named, namer, [namer.root])
    kept_notes.narrow(namer.notes, notes, scopes, named)
    writing = {op.note.expression for op in named if op.written}
    notes.trainings = {key: one for key, one in namer.notes.trainings.items() if one[0] in writing}
    notes.has_own_expressions = any(note.expression for note in notes.ops.values())
    return notes
