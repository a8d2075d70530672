"""The graph of some eager ops, with the notes that a record of that graph would have."""

from __future__ import annotations

from typing import Sequence

from visualizable._naming.core.scopes import Kind, Scope, with_outer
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
    graph = EagerGraph(name, ops, is_history=bool(results))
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
    sources = {tensor.op: port for port, tensor in reversed(list(graph.inputs_for.items()))}
    ports = {**{made: (op, 0) for op, made in graph.made.items()}, **sources}
    ops = graph.get_operations()
    readers = {tensor.op: made for made in reversed(ops) for tensor in made.inputs}
    for made in filter(ports.__contains__, reversed(ops)):  # Each op's reader has its note by then.
        (op, number), name, reader = ports[made], made.name, readers.get(made)
        own = op.note if op.namer is namer else None
        read = notes.ops.get(reader.name) if reader else None
        is_input = made in sources and made.type != CONSTANT and op.handle is None
        is_literal = own is not None and op.type == made.type == CONSTANT
        if made in sources and op.labels.get(number) and not is_literal:
            notes.captures[name] = op.labels[number]
        if is_input:  # A tensor from outside may have been taken by an earlier call, too.
            note = own if op.step else read or own
            scope = Scope(namer.root, name, Kind.ASSIGNED)
            notes.ops.update({name: RecordedOp(scope, note.expression)} if note else {})
        elif reader and read and _is_helper(op, made):
            scope = Scope(read.scope, _argument(reader, made), Kind.REQUESTED)
            notes.ops[name] = RecordedOp(scope, read.expression)
        elif own and (made not in sources or is_literal):
            notes.ops[name] = own
        if own and op.key and not (made in sources and number):
            notes.aliases[op.key[1]] = name
    scopes = set(with_outer([namer.root, *(note.scope for note in notes.ops.values())]))
    kept_notes.narrow(namer.notes, notes, scopes, [op for op, _ in ports.values()])
    writing = {op.note.expression for op in graph.made if op.written and op.note}
    notes.trainings = {key: one for key, one in namer.notes.trainings.items() if one[0] in writing}
    notes.has_own_expressions = any(note.expression for note in notes.ops.values())
    return notes


def _is_helper(op: EagerOp, made: Operation) -> bool:
    """Say whether an op belongs inside the one that first reads it, where a graph would make it.

    Such are a variable's handle, a value from outside that is a constant here, and what a tape
    caches. All of those may have been made, or first seen, in any earlier call.
    """
    if made.type == CONSTANT:
        return op.type != CONSTANT or op.is_gradient
    return op.handle is not None


def _argument(reader: Operation, source: Operation) -> str:
    """Return the name of the argument as which one op takes another, such as `values_1`."""
    names: list[str] = []
    for argument in reader.op_def.input_arg:
        if argument.number_attr or argument.type_list_attr:
            stated = reader.get_attr(argument.number_attr or argument.type_list_attr)
            length = stated if argument.number_attr else len(stated)
            names += [f"{argument.name}_{number}" for number in range(length)]
        else:
            names.append(argument.name)
    return names[[tensor.op for tensor in reader.inputs].index(source)]
