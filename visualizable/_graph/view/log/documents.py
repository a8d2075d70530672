"""This module turns a view's facts into JSON and back. It imports no TensorFlow."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from typing import Any, Iterator, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at
from visualizable._graph.view import observations, script_steps
from visualizable._graph.view.facts import Box, Configured, Facts, Frame, Node, Output, Variable

from .labels import FACTS_FILE, Label
from .paths import found_paths, relative_paths

FORMAT = 1
_DAMAGE = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


def encode(stored: dict[str, Any], label: Label | None) -> str:
    """Return the text of a file, which starts with its format and its label."""
    head = {"format": FORMAT, "run": label and label._asdict()}
    return json.dumps({**head, **stored}, separators=(",", ":"))


def document(facts: Facts) -> dict[str, Any]:
    """Return facts as the plain data that is stored."""
    stored = relative_paths({frame.file for frame in facts.frames})
    return {
        "frames": [
            (stored[frame.file], frame.line, frame.function, frame.code) for frame in facts.frames
        ],
        "classes": [facts.class_of(frame) for frame in facts.frames],
        "stacks": facts.stacks,
        "nodes": _rows(facts.nodes),
        "functions": {name: _rows(nodes) for name, nodes in facts.functions.items()},
        "former_names": _former_names(facts),
        "traced_at": facts.traced_at,
        "from_run": facts.from_run,
        "code_keys": facts.code_keys,
        "name": facts.name,
        "results": facts.results,
        "script_steps": facts.script_steps,
        "script_updates": facts.script_updates,
        "emptied": facts.emptied,
        "missing": facts.missing,
        "variables": facts.variables,
        "settings": facts.settings,
        "boxes": facts.boxes,
        "signatures": facts.signatures,
        "signature_inputs": facts.signature_inputs,
        "inputs": facts.inputs,
        "input_shapes": facts.input_shapes,
        "sources": {stored[file]: text for file, text in facts.sources.items()},
        "digests": {stored[file]: digest for file, digest in facts.digests.items()},
        "observed": observations.document(facts.observed),
    }


def _rows(nodes: Sequence[Node]) -> list[tuple[Any, ...]]:
    """List the stored rows. Former names are kept apart, and a row may point only backwards."""
    backwards = (
        node._replace(forward=None) if (node.forward or 0) > position else node
        for position, node in enumerate(nodes)
    )
    return [node[:-1] for node in backwards]


def _former_names(facts: Facts) -> dict[str, dict[str, str]]:
    functions = ((name, facts.nodes_of(name)) for name in ("", *facts.functions))
    return {
        function: {node.name: node.former for node in nodes if node.former}
        for function, nodes in functions
        if any(node.former for node in nodes)
    }


@contextlib.contextmanager
def damage_named(path: str) -> Iterator[None]:
    """Turn any fault in the parsed JSON of a file into an error that names the file."""
    try:
        yield
    except _DAMAGE as error:
        raise VisualizableError(f"{path}: is damaged ({type(error).__name__}: {error})") from None


def events_of(document: dict[str, Any], folder: str) -> tuple[str, str]:
    """Return the path of a view's event file, and the checksum of the graph in it."""
    return os.path.join(folder, os.path.basename(document["events"])), document["sha256"]


def mismatch(events: str) -> VisualizableError:
    """Return the error for an event file that lacks the graph which was stored in it."""
    return VisualizableError(f"{events}: is cut off or damaged: it does not match {FACTS_FILE}")


def check_describes(facts: Facts, graph_def: Any, path: str, events: str) -> None:
    """Refuse the facts in the file `path` unless they are those of the graph from `events`."""
    if graph_def is None or not _describes(facts, graph_def):
        raise VisualizableError(f"{path}: is damaged (its ops are not those of {events})")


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


def load(path: str) -> dict[str, Any]:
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


def facts(document: dict[str, Any], folder: str) -> Facts:
    """Rebuild the facts from their JSON, whose types and positions cannot be trusted."""
    frames = [
        Frame(str(file), int(line), str(function), _text(code))
        for file, line, function, code in document["frames"]
    ]
    found, former = found_paths(frames, folder), document.get("former_names", {})
    frames = [frame._replace(file=found[frame.file]) for frame in frames]
    classes, updates = zip(frames, document.get("classes", ())), document.get("script_updates")
    # Each row may point only backwards, so that following them always ends.
    stacks = tuple(
        (_position(caller, row), _position(int(frame), len(frames)) or 0)
        for row, (caller, frame) in enumerate(document["stacks"])
    )
    return Facts(
        nodes=_nodes(document["nodes"], len(stacks), former.get("", {})),
        functions={
            name: _nodes(rows, len(stacks), former.get(name, {}))
            for name, rows in document["functions"].items()
        },
        frames=tuple(frames),
        classes={frame: str(owner) for frame, owner in classes if owner},
        stacks=stacks,
        name=_text(document.get("name")),
        results=tuple(map(str, document["results"])),
        from_run=tuple(map(str, document.get("from_run", ()))),
        code_keys=tuple(map(str, document.get("code_keys", ()))),
        script_steps=script_steps.parse(document.get("script_steps", ())),
        script_updates=None if updates is None else tuple(map(str, updates)),
        emptied=tuple(map(str, document["emptied"])),
        missing=tuple(map(str, document.get("missing", ()))),
        variables=tuple(_variable(row, len(document["nodes"])) for row in document["variables"]),
        settings=_settings(document.get("settings"), len(document["nodes"]), len(stacks)),
        boxes={
            function: {path: _box(row, len(stacks)) for path, row in rows.items()}
            for function, rows in document["boxes"].items()
        },
        sources={found[file]: str(text) for file, text in document["sources"].items()},
        digests={found[file]: str(digest) for file, digest in document.get("digests", {}).items()},
        traced_at={
            name: _position(row, len(stacks)) for name, row in document.get("traced_at", {}).items()
        },
        signatures={
            key: tuple(map(str, names)) for key, names in document.get("signatures", {}).items()
        },
        signature_inputs={
            key: _texts(names) for key, names in document.get("signature_inputs", {}).items()
        },
        observed=observations.parse(document.get("observed", {})),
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


def _settings(rows: Any, nodes: int, stacks: int) -> tuple[Configured, ...] | None:
    found = (
        Configured(_position(op, nodes), _position(row, stacks), {k: _text(v[k]) for k in v.keys()})
        for op, row, v in rows or ()
    )
    return tuple(found) or None


def _box(row: Any, stacks: int) -> Box:
    kind, name, stack, inputs, outputs = row
    _check_structure([inputs, outputs])
    return Box(str(kind), str(name), _position(stack, stacks), inputs, outputs)


def _check_structure(structure: Any) -> None:
    """Raise a `TypeError` for anything but texts and nulls in lists and objects."""
    if structure is not None and not isinstance(structure, str):
        for inner in structure.values() if isinstance(structure, dict) else structure:
            _check_structure(inner)


def _nodes(rows: list[Any], stacks: int, former: dict[str, str]) -> tuple[Node, ...]:
    return tuple(
        Node(
            str(name),
            str(live),
            str(original),
            _text(variable),
            _position(stack, stacks),
            _position(forward, position),
            None if outputs is None else tuple(map(_output, outputs)),
            _text(former.get(name)),
        )
        for position, (name, live, original, variable, stack, forward, outputs) in enumerate(rows)
    )


def _output(row: Any) -> Output:
    dtype, shape = row
    return _shared_output(dtype, None if shape is None else tuple(shape))


@functools.lru_cache(maxsize=1024)
def _shared_output(dtype: Any, shape: Any) -> Output:
    """Return one object for all the outputs of a dtype and a shape, of which a graph has few."""
    sizes = None if shape is None else tuple(None if size is None else int(size) for size in shape)
    return Output(str(dtype), sizes)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _position(position: Any, limit: int) -> int | None:
    """Return a stored position or None, having checked that it is below `limit`."""
    if position is not None and not (type(position) is int and 0 <= position < limit):
        raise ValueError(f"position {position!r} is out of range")
    return None if position is None else int(position)
