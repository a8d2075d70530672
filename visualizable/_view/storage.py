"""A view is stored as an event file for TensorBoard, with its facts beside it (docs/format.md)."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from typing import Any

from .._collector import collector_paused
from .._errors import VisualizableError
from .._files import all_or_nothing, files_at, make_folder, write_whole
from .._progress import progress
from .._tensorflow import event_files, graph_files, structures
from .._tensorflow.nodes import SHAPES
from .contents import Contents
from .facts import Box, Facts, Frame, Node, Output, Variable
from .paths import found_paths, relative_paths
from .rewriting import with_shapes

FORMAT = 1
FACTS_FILE = "visualizable.json"
_OUR_EVENTS = re.compile(r"events\.out\.tfevents\.\d+\.visualizable\.\d+")
_DAMAGE = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


@collector_paused()
def write(graph_def: Any, facts: Facts, logdir: str, source: bool) -> str:
    """Store a view in a log directory, and return the path of its event file."""
    with all_or_nothing(logdir) as made, progress("Writing", len(facts.nodes), 3) as step_done:
        folder = _run_folder(logdir)
        make_folder(folder, made)
        # TensorBoard labels the edges with the shapes that the nodes state.
        shaped, with_own_shapes = with_shapes(graph_def, facts.nodes)
        graph = shaped.SerializeToString()
        step_done()
        events = os.path.join(folder, _event_file_name())
        document = _document(facts, source)
        document.update(
            events=os.path.basename(events),
            sha256=hashlib.sha256(graph).hexdigest(),
            with_own_shapes=with_own_shapes,
        )
        step_done()
        write_whole(events, lambda path: graph_files.write_event_file(path, graph), made)
        data = json.dumps(document, separators=(",", ":")).encode("ascii")
        facts_file = os.path.join(folder, FACTS_FILE)
        write_whole(facts_file, lambda path: files_at(path).write(path, data), made)
        step_done()
        return events


def _run_folder(logdir: str) -> str:
    """Choose the folder that a view is written to.

    TensorBoard stops following an event file once a later one appears beside it. So where another
    program has written one, the view becomes a run of its own.
    """
    files = files_at(logdir)
    present = files.names(logdir) if files.exists(logdir) else []
    if any(event_files.is_event_file(name) and not _OUR_EVENTS.fullmatch(name) for name in present):
        return os.path.join(logdir, "visualizable")
    return logdir


def _event_file_name() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return f"events.out.tfevents.{seconds}.visualizable.{nanoseconds:09}"


def _document(facts: Facts, source: bool) -> dict[str, Any]:
    stored = relative_paths({frame.file for frame in facts.frames})
    return {
        "format": FORMAT,
        "frames": [
            (stored[frame.file], frame.line, frame.function, frame.code if source else None)
            for frame in facts.frames
        ],
        "stacks": facts.stacks,
        "nodes": facts.nodes,
        "functions": facts.functions,
        "results": facts.results,
        "emptied": facts.emptied,
        "missing": facts.missing,
        "variables": facts.variables,
        "boxes": facts.boxes,
        "signatures": facts.signatures,
        "signature_inputs": facts.signature_inputs,
        "inputs": facts.inputs,
        "input_shapes": facts.input_shapes,
        "sources": {stored[file]: text for file, text in facts.sources.items() if source},
    }


def read(folder: str) -> Contents:
    """Return the view that `write` stored, after checking that its two files match."""
    path = os.path.join(folder, FACTS_FILE)
    document = _load(path)
    try:
        facts = _facts(document, folder)
        events = os.path.join(folder, os.path.basename(document["events"]))
        checksum, with_own_shapes = document["sha256"], set(document["with_own_shapes"])
    except _DAMAGE as error:
        raise VisualizableError(f"{path}: is damaged ({type(error).__name__}: {error})") from None
    graphs = list(event_files.read_graphs(events))
    if not graphs or hashlib.sha256(graphs[-1]).hexdigest() != checksum:
        raise VisualizableError(f"{events}: is cut off or damaged: it does not match {FACTS_FILE}")
    graph_def = graph_files.parse_binary(graphs[-1])
    if graph_def is None or not _describes(facts, graph_def):
        raise VisualizableError(f"{path}: is damaged (its ops are not those of {events})")
    for position, proto in enumerate(graph_def.node):
        if SHAPES in proto.attr and position not in with_own_shapes:
            del proto.attr[SHAPES]
    return Contents(graph_def, facts, path=folder)


def _describes(facts: Facts, graph_def: Any) -> bool:
    """Tell whether the facts are about this graph's ops and functions, and about no others."""
    bodies = {body.signature.name: body.node_def for body in graph_def.library.function}
    stored = {"": facts.nodes, **facts.functions}
    names = {function: [node.name for node in nodes] for function, nodes in stored.items()}
    protos = {"": graph_def.node, **bodies}
    return (
        names == {function: [node.name for node in nodes] for function, nodes in protos.items()}
        and facts.boxes.keys() == names.keys()
        and {result.partition(":")[0] for result in facts.results} <= set(names[""])
    )


def _load(path: str) -> dict[str, Any]:
    """Parse a facts file, and check that this release can read its format."""
    data = files_at(path).read(path)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        cause = "is cut off, or is not JSON" if data else "is empty"
        raise VisualizableError(f"{path}: {cause}") from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise VisualizableError(
            f"{path}: was not written by visualizable: it has no format version"
        )
    if version > FORMAT:
        raise VisualizableError(
            f"{path}: has format version {version}, and this release reads up to {FORMAT}; "
            "upgrade visualizable"
        )
    return dict(document)


def _facts(document: dict[str, Any], folder: str) -> Facts:
    """Rebuild the facts from their JSON, whose types and positions cannot be trusted."""
    frames = [
        Frame(str(file), int(line), str(function), _text(code))
        for file, line, function, code in document["frames"]
    ]
    found = found_paths(frames, folder)
    # Each row may point only backwards, so that following them always ends.
    stacks = tuple(
        (_position(caller, row), _position(int(frame), len(frames)) or 0)
        for row, (caller, frame) in enumerate(document["stacks"])
    )
    return Facts(
        nodes=_nodes(document["nodes"], len(stacks)),
        functions={name: _nodes(rows, len(stacks)) for name, rows in document["functions"].items()},
        frames=tuple(frame._replace(file=found[frame.file]) for frame in frames),
        stacks=stacks,
        results=tuple(map(str, document["results"])),
        emptied=tuple(map(str, document["emptied"])),
        missing=tuple(map(str, document.get("missing", ()))),
        variables=tuple(_variable(row, len(document["nodes"])) for row in document["variables"]),
        boxes={
            function: {path: _box(row, len(stacks)) for path, row in rows.items()}
            for function, rows in document["boxes"].items()
        },
        sources={found[file]: str(text) for file, text in document["sources"].items()},
        signatures={
            key: tuple(map(str, names)) for key, names in document.get("signatures", {}).items()
        },
        signature_inputs={
            key: _texts(names) for key, names in document.get("signature_inputs", {}).items()
        },
        inputs=_texts(document.get("inputs", {})),
        input_shapes={
            name: _output(("", shape)).shape
            for name, shape in document.get("input_shapes", {}).items()
        },
    )


def _texts(names: dict[str, Any]) -> dict[str, str]:
    return {key: str(name) for key, name in names.items()}


def _variable(row: Any, nodes: int) -> Variable:
    name, key, node, dtype, shape, trainable, of_optimizer = row
    described = _output((dtype, shape))
    return Variable(
        str(name), str(key), _position(node, nodes), *described, trainable, of_optimizer
    )


def _box(row: Any, stacks: int) -> Box:
    kind, name, stack, inputs, outputs = row
    list(structures.leaves([inputs, outputs]))  # This raises for anything but a structure.
    return Box(str(kind), str(name), _position(stack, stacks), inputs, outputs)


def _nodes(rows: list[Any], stacks: int) -> tuple[Node, ...]:
    return tuple(
        Node(
            str(name),
            str(live),
            str(original),
            _text(variable),
            _position(stack, stacks),
            _position(forward, position),
            None if outputs is None else tuple(map(_output, outputs)),
        )
        for position, (name, live, original, variable, stack, forward, outputs) in enumerate(rows)
    )


def _output(row: Any) -> Output:
    dtype, shape = row
    sizes = None if shape is None else tuple(None if size is None else int(size) for size in shape)
    return Output(str(dtype), sizes)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _position(position: Any, limit: int) -> int | None:
    """Return a stored position or None, having checked that it is below `limit`."""
    if position is not None and not (type(position) is int and 0 <= position < limit):
        raise ValueError(f"position {position!r} is out of range")
    return None if position is None else int(position)
