"""The graph of some eager ops, with the notes that a record of that graph would have."""

from __future__ import annotations

from typing import Mapping, Sequence

from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.record.recording import MARK, GraphNotes, RecordedOp, Recording
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_ops import CONSTANT, EagerOp, EagerPort
from visualizable._tensorflow.types import Operation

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
    planned = {made: op for op, made in graph.made.items() if op.namer is namer and op.note}
    for (op, number), tensor in graph.inputs_for.items():
        name, label = tensor.op.name, op.labels.get(number)
        is_known = op.namer is namer and op.note is not None
        if is_known and op.type == tensor.op.type == CONSTANT:
            planned[tensor.op] = op
        elif label or tensor.op.type != CONSTANT:
            if op.note is not None:
                scope = Scope(namer.root, name, Kind.ASSIGNED)
                notes.ops[name] = RecordedOp(scope, op.note.expression)
            if is_known and op.key and not number:
                notes.aliases[op.key[1]] = name
            if label:
                notes.captures[name] = label
    for made, op in planned.items():
        notes.ops[made.name] = op.note
        notes.aliases.update({op.key[1]: made.name} if op.key else {})
    _place_helpers(graph, notes, planned)
    scopes = kept_notes.with_outer([namer.root, *(note.scope for note in notes.ops.values())])
    kept_notes.narrow(namer.notes, notes, scopes, planned.values())
    writing = {op.note.expression for op in planned.values() if op.written}
    notes.trainings = {key: one for key, one in namer.notes.trainings.items() if one[0] in writing}
    notes.has_own_expressions = any(note.expression for note in notes.ops.values())
    return notes


def _place_helpers(
    graph: EagerGraph, notes: GraphNotes, planned: Mapping[Operation, EagerOp]
) -> None:
    """Put TensorFlow's own constants inside the op that first reads them, as in a graph.

    A tape caches its zeros, ones and shapes, so they may have been made in any earlier call.
    """
    ops = graph.get_operations()
    readers = {tensor.op: made for made in reversed(ops) for tensor in made.inputs}
    for made in reversed(ops):
        op, reader = planned.get(made), readers.get(made)
        is_constant = made.type == CONSTANT and made.name not in notes.captures
        if op is None:
            is_helper = is_constant
        else:
            is_helper = op.is_gradient and (is_constant or (made.type == "Fill" and not op.forward))
        if is_helper and reader is not None and reader.name in notes.ops:
            outer, expression = notes.ops[reader.name]
            scope = Scope(outer, _argument(reader, made), Kind.REQUESTED)
            notes.ops[made.name] = RecordedOp(scope, expression)


def _argument(reader: Operation, source: Operation) -> str:
    """Return the name of the argument as which one op takes another, unless it takes lists."""
    names: list[str] = [argument.name for argument in reader.op_def.input_arg]
    sources = [tensor.op for tensor in reader.inputs]
    return names[sources.index(source)] if len(names) == len(sources) else CONSTANT
