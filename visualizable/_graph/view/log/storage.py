"""A view is stored as an event file for TensorBoard, with its facts beside it (docs/format.md)."""

from __future__ import annotations

import hashlib
import json
import os
import time
from typing import Any, Sequence

from visualizable._base.collector import collector_paused
from visualizable._base.files import all_or_nothing, files_at, make_folder, write_text, write_whole
from visualizable._base.progress import progress
from visualizable._graph.view import script_steps
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Facts
from visualizable._graph.view.rewriting import with_shapes
from visualizable._graph.view.sharing.sharing import Shared, Source
from visualizable._tensorflow.formats import event_files, graph_files
from visualizable._tensorflow.protos.nodes import SHAPES

from . import documents
from .labels import FACTS_FILE as FACTS_FILE
from .labels import Label
from .log_directory import BESIDE_OTHERS, OUR_EVENTS


@collector_paused()
def write(
    graph_def: Any, facts: Facts, logdir: str, source: Source, label: Label | None = None
) -> str:
    """Store a view in a log directory, and return the path of its event file.

    Only a view with a `label` is a run of ours, which a later `visualizable run` may remove.
    """
    with all_or_nothing(logdir) as made, progress("Writing", len(facts.nodes), 3) as step_done:
        shared = Shared(graph_def, facts, source)
        graph_def, facts = shared.names.graph_def(graph_def), shared.facts()
        folder = _run_folder(logdir)
        make_folder(folder, made)
        # TensorBoard labels the edges with the shapes that the nodes state.
        shaped, with_own_shapes = with_shapes(graph_def, facts.nodes)
        graph = shaped.SerializeToString()
        step_done()
        events = os.path.join(folder, _event_file_name())
        document = documents.document(facts)
        document.update(
            events=os.path.basename(events),
            sha256=hashlib.sha256(graph).hexdigest(),
            with_own_shapes=with_own_shapes,
        )
        step_done()
        write_whole(events, lambda path: graph_files.write_event_file(path, graph), made)
        data = documents.encode(document, label).encode("ascii")
        facts_file = os.path.join(folder, FACTS_FILE)
        write_whole(facts_file, lambda path: files_at(path).write(path, data), made)
        step_done()
        return events


def write_steps(
    folder: str,
    steps: Sequence[script_steps.ScriptStep],
    source: Source,
    updates: Sequence[str] = (),
) -> None:
    """Replace the script's steps in a stored view, which is far quicker than storing it again."""
    path = os.path.join(folder, FACTS_FILE)
    stored = steps if source else list(map(script_steps.without_numbers, steps))
    document = {**documents.load(path), "script_steps": stored, "script_updates": updates}
    write_text(path, json.dumps(document, separators=(",", ":")))


def _run_folder(logdir: str) -> str:
    """Choose the folder that a view is written to.

    TensorBoard stops following an event file once a later one appears beside it. So where another
    program has written one, the view becomes a run of its own.
    """
    files = files_at(logdir)
    present = files.names(logdir) if files.exists(logdir) else []
    if any(event_files.is_event_file(name) and not OUR_EVENTS.fullmatch(name) for name in present):
        return os.path.join(logdir, BESIDE_OTHERS)
    return logdir


def _event_file_name() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return f"events.out.tfevents.{seconds}.visualizable.{nanoseconds:09}"


def read(folder: str) -> Contents:
    """Return the view that `write` stored, after checking that its two files match."""
    path = os.path.join(folder, FACTS_FILE)
    document = documents.load(path)
    with documents.damage_named(path):
        facts = documents.facts(document, folder)
        events, checksum = documents.events_of(document, folder)
        with_own_shapes = set(document["with_own_shapes"])
    graphs = list(event_files.read_graphs(events))
    if not graphs or hashlib.sha256(graphs[-1]).hexdigest() != checksum:
        raise documents.mismatch(events)
    graph_def = graph_files.parse_binary(graphs[-1])
    documents.check_describes(facts, graph_def, path, events)
    for position, proto in enumerate(graph_def.node):
        if SHAPES in proto.attr and position not in with_own_shapes:
            del proto.attr[SHAPES]
    return Contents(graph_def, facts, path=folder)
