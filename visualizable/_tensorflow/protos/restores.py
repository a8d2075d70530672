"""The reader of restore ops: which checkpoint key each variable of a graph is restored from."""

from __future__ import annotations

import itertools
from typing import Iterable, Iterator, Mapping, NamedTuple

from visualizable._base.walks import grouped
from visualizable._tensorflow.types import FunctionDef, GraphDef, NodeDef

from . import constants, dtypes, op_kinds
from .tensor_names import op_of, port_of

_DEEPEST = 4  # A saver's functions call each other no deeper than this.


class StoredAt(NamedTuple):
    """The place in a checkpoint of one variable."""

    key: str
    part: str = ""  # For a part of a partitioned variable, this is a text such as `4 3 0,2:-`.

    @property
    def whole_shape(self) -> tuple[int, ...] | None:
        """Return the shape of the variable that this is a part of, or None if it is no part."""
        return tuple(map(int, self.part.split()[:-1])) if self.part else None

    @property
    def slices(self) -> tuple[slice, ...]:
        """Return the index of this part in the whole."""
        ranges = (text.partition(",") for text in self.part.split()[-1].split(":"))
        return tuple(
            slice(int(start), int(start) + int(length)) if length else slice(None)
            for start, _, length in ranges
        )


class RestoredTensor(NamedTuple):
    """One output of a restore op."""

    place: StoredAt  # Its key is "" unless a constant gives the keys.
    dtype: str
    variables: list[str]  # These ops are assigned the tensor. A table or an iterator has none.


class RestoreOp(NamedTuple):
    """What one `RestoreV2` reads."""

    name: str
    path_op: str  # This op gives the checkpoint's path.
    path: str  # This is the value of that op, if it is a constant, and else "".
    keys_tensor: str  # To feed this tensor is to make the op read other keys.
    tensors: list[RestoredTensor]


def restore_ops(nodes: Iterable[NodeDef]) -> list[RestoreOp]:
    """Describe the restore ops among the nodes of one graph or function."""
    by_name = {node.name: node for node in nodes}
    writes = _assignments(by_name)
    assigned = grouped(((op_of(source), port_of(source)), name) for name, source in writes)

    def texts(reference: str) -> Iterator[str]:
        """A constant does not repeat its last text, so this does. Another op has empty ones."""
        node = by_name.get(op_of(_source(reference, by_name)))
        stored = constants.texts_of(node) if node and node.op == "Const" else []
        found = [text.decode("utf-8", "replace") for text in stored] or [""]
        return itertools.chain(found, itertools.repeat(found[-1]))

    def described(node: NodeDef) -> RestoreOp:
        path, keys, parts = node.input[:3]
        places = map(StoredAt, texts(keys), texts(parts))
        tensors = [
            RestoredTensor(place, dtypes.name_of(number), assigned[node.name, port])
            for port, (number, place) in enumerate(zip(node.attr["dtypes"].list.type, places))
        ]
        keys_tensor = f"{op_of(keys)}:{port_of(keys)}"
        return RestoreOp(node.name, op_of(path), next(texts(path)), keys_tensor, tensors)

    restores = (node for node in by_name.values() if node.op == "RestoreV2")
    return [described(node) for node in restores if len(node.input) > 2]


def stored_variables(graph_def: GraphDef) -> dict[str, StoredAt]:
    """Return where each variable is restored from, by the name of its op."""
    library = {function.signature.name: function for function in graph_def.library.function}
    own = {node.name: node.name for node in graph_def.node}
    return dict(_restored(graph_def.node, own, library, _DEEPEST))


def _restored(
    nodes: Iterable[NodeDef],
    outer: Mapping[str, str],
    library: Mapping[str, FunctionDef],
    depth: int,
) -> Iterator[tuple[str, StoredAt]]:
    """Search a graph or function. `outer` gives the op of the graph that a name stands for."""
    for restore in restore_ops(nodes):
        for place, _, variables in restore.tensors:
            yield from ((outer[name], place) for name in variables if place.key and name in outer)
    for node in nodes:
        if depth and "f" in node.attr and node.attr["f"].func.name in library:
            function = library[node.attr["f"].func.name]
            given = zip(function.signature.input_arg, map(op_of, node.input))
            inner = {argument.name: outer[name] for argument, name in given if name in outer}
            yield from _restored(function.node_def, inner, library, depth - 1)


def copied_variables(graph_def: GraphDef) -> dict[str, str]:
    """Map each resource variable that starts as a copy of another to that other, by their ops."""
    by_name = {node.name: node for node in graph_def.node}
    sources = ((name, by_name.get(op_of(source))) for name, source in _assignments(by_name))
    return {name: source.name for name, source in sources if source and source.op == "VarHandleOp"}


def _assignments(by_name: Mapping[str, NodeDef]) -> Iterator[tuple[str, str]]:
    """Yield the op of each variable that gets a whole new value, with the source of that value."""
    for node in by_name.values():
        if node.op in op_kinds.ASSIGNMENTS and len(node.input) > 1:
            yield op_of(node.input[0]), _source(node.input[1], by_name)


def _source(reference: str, by_name: Mapping[str, NodeDef]) -> str:
    """Return the tensor that a value comes from, past the ops that only read it."""
    for _ in by_name:  # This ends even if a damaged graph has a cycle.
        node = by_name.get(op_of(reference))
        if node is None or node.op not in op_kinds.READS or not node.input:
            return reference
        reference = node.input[0]
    return ""
