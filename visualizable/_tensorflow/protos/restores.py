"""This module finds the checkpoint key of each variable, by following a graph's own restore ops."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.formats.runtime_errors import refusals

_HANDING_ON = ("Identity", "ReadVariableOp")
_DEEPEST = 4  # A saver's functions call each other no deeper than this.


class Stored(NamedTuple):
    """This says where a checkpoint keeps one variable."""

    key: str
    part: str  # For a part of a partitioned variable, this is a text such as `4 3 0,2:-`.


def stored_variables(graph_def: Any) -> dict[str, Stored]:
    """Return where each variable is restored from, by the name of its op."""
    library = {function.signature.name: function for function in graph_def.library.function}
    own = {node.name: node.name for node in graph_def.node}
    return dict(_restored(graph_def.node, own, library, _DEEPEST))


def _restored(
    nodes: Sequence[Any], outer: Mapping[str, str], library: Mapping[str, Any], depth: int
) -> Iterator[tuple[str, Stored]]:
    """Search a graph or function. `outer` gives the op of the graph that a name stands for."""
    by_name = {node.name: node for node in nodes}
    for node in nodes:
        if is_assignment(node) and _op(node.input[0]) in outer:
            restore, port = source_of(node.input[1], by_name)
            if restore is not None and restore.op == "RestoreV2":
                keys, parts = (source_of(text, by_name)[0] for text in restore.input[1:3])
                if text_at(keys, port):
                    yield (
                        outer[_op(node.input[0])],
                        Stored(text_at(keys, port), text_at(parts, port)),
                    )
        elif depth and "f" in node.attr and node.attr["f"].func.name in library:
            function = library[node.attr["f"].func.name]
            given = zip(function.signature.input_arg, map(_op, node.input))
            inner = {argument.name: outer[name] for argument, name in given if name in outer}
            yield from _restored(function.node_def, inner, library, depth - 1)


def copied_variables(graph_def: Any) -> dict[str, str]:
    """Map each resource variable that starts as a copy of another to that other, by their ops."""
    by_name = {node.name: node for node in graph_def.node}
    writes = (node for node in graph_def.node if is_assignment(node))
    sources = ((_op(node.input[0]), source_of(node.input[1], by_name)[0]) for node in writes)
    return {name: source.name for name, source in sources if source and source.op == "VarHandleOp"}


def is_assignment(node: Any) -> bool:
    """Say whether a node gives a variable a whole new value."""
    return node.op in ("Assign", "AssignVariableOp") and len(node.input) > 1


def _op(reference: str) -> str:
    return reference.partition(":")[0]


def source_of(reference: str, by_name: Mapping[str, Any]) -> tuple[Any, int]:
    """Return the node and port that a value comes from, past the ops that only hand it on."""
    for _ in by_name:  # This ends even if a damaged graph has a cycle.
        node = by_name.get(_op(reference))
        if node is None or node.op not in _HANDING_ON or not node.input:
            port = reference.rpartition(":")[2] if ":" in reference else ""
            return node, int(port) if port.isdecimal() else 0
        reference = node.input[0]
    return None, 0


def text_at(constant: Any, position: int) -> str:
    """Return one text of a constant, which does not repeat its last one, or else ""."""
    is_constant = constant is not None and constant.op == "Const"
    texts = constant.attr["value"].tensor.string_val if is_constant else ()
    return texts[min(position, len(texts) - 1)].decode("utf-8", "replace") if texts else ""


@refusals()
def read(prefix: str, wanted: Mapping[str, Stored]) -> dict[str, Any]:
    """Return the values that a checkpoint has of some variables, under the same names."""
    reader = tf.train.NewCheckpointReader(prefix)
    return {
        name: _part_of(reader.get_tensor(stored.key), stored.part)
        for name, stored in wanted.items()
        if reader.has_tensor(stored.key)
    }


def _part_of(whole: Any, part: str) -> Any:
    if not part:
        return whole
    ranges = [text.partition(",") for text in part.split()[-1].split(":")]
    return whole[
        tuple(
            slice(int(start), int(start) + int(length)) if length else slice(None)
            for start, _, length in ranges
        )
    ]
