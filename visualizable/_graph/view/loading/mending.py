"""This module checks a graph from a file, and stands in for what its author left out."""

from __future__ import annotations

import functools
import re
from typing import Any, Iterator, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.protos import nodes
from visualizable._tensorflow.protos.graph_variables import sizes

MOST_SCOPES = 100
_REFERENCE = re.compile(r"\^[^:^]+|[^:^]+(:[0-9]{1,6})?")
_REFERENCE_IN_FUNCTION = re.compile(r"\^[^:^]+|[^:^]+(:[^:]+)?(:[0-9]{1,6})?")
_SHAPE_TYPES = (tf.int32.as_datatype_enum, tf.int64.as_datatype_enum)


def check(graph_def: Any, path: str) -> None:
    """Refuse a graph whose ops lack names or types, share a name, or have malformed inputs."""
    if not graph_def.node:
        raise VisualizableError(f"{path}: holds no graph")
    groups = [(graph_def.node, _REFERENCE)]
    groups += [(body.node_def, _REFERENCE_IN_FUNCTION) for body in graph_def.library.function]
    for protos, reference_form in groups:
        for fault in _faults(protos, reference_form):
            raise VisualizableError(f"{path}: {fault}")


def _faults(protos: Sequence[Any], reference_form: re.Pattern[str]) -> Iterator[str]:
    seen = set()
    for number, node in enumerate(protos, 1):
        name = node.name
        if not name or not node.op:
            yield f"is damaged: its op number {number} has no {'type' if name else 'name'}"
        if name in seen:
            yield f"is damaged: two of its ops have the same name, {name!r:.80}"
        seen.add(name)
        depth = name.count("/")
        if depth > MOST_SCOPES:
            yield f"has an op that is {depth:,} scopes deep, and the limit is {MOST_SCOPES}"
        for reference in node.input:
            if not reference_form.fullmatch(reference):
                yield f"is damaged: {name!r:.80} has the input {reference!r:.80}"
        for attribute in _function_attributes(node.op):
            if attribute not in node.attr:
                yield f"is damaged: {name!r:.80} does not name its function, {attribute!r}"


@functools.lru_cache(maxsize=None)
def _function_attributes(op_type: str) -> list[str]:
    """List the attributes in which an op of this type must name a function."""
    declared = getattr(nodes.definition(op_type), "attr", ())
    functions = [attribute for attribute in declared if attribute.type == "func"]
    return [attribute.name for attribute in functions if not attribute.HasField("default_value")]


def add_missing_ops(graph_def: Any, path: str) -> list[str]:
    """Add a placeholder for each tensor that is read and not made, and return their names."""
    present = {node.name for node in graph_def.node}
    added: dict[str, Any] = {}
    is_fragment = all(node.input for node in graph_def.node)
    for node in graph_def.node:
        for position, reference in enumerate(node.input):
            name, _, port = reference.lstrip("^").partition(":")
            if name in present:
                continue
            if is_fragment:
                lack = f"{node.name} needs {reference}, and it has no input or constant at all"
                raise VisualizableError(f"{path}: is only a part of a graph: {lack}")
            if reference.startswith("^"):
                added.setdefault(name, tf.NodeDef(name=name, op="NoOp"))
                continue
            if int(port or 0):  # A placeholder has only one output.
                name = node.input[position] = f"{name}/output_{port}"
            stand_in = added.setdefault(name, tf.NodeDef(name=name))
            stand_in.op, dtype = "Placeholder", _input_type(node, position)
            if dtype:
                stand_in.attr["dtype"].type = dtype
    graph_def.node.extend(node for name, node in added.items() if name not in present)
    return [name for name, node in added.items() if node.op == "Placeholder"]


def _input_type(node: Any, position: int) -> int:
    """Return the number of the dtype that a node states for one of its inputs, or else 0."""
    for argument in getattr(nodes.definition(node.op), "input_arg", ()):
        if argument.type_list_attr:
            return 0
        position -= nodes.attribute(node, argument.number_attr).i if argument.number_attr else 1
        if position < 0:
            return int(argument.type or nodes.attribute(node, argument.type_attr).type)
    return 0


def empty_stripped_constants(graph_def: Any) -> list[str]:
    """Clear the constants whose bytes do not fill their shapes, and name those of the graph.

    Tools that shrink a graph put a remark in place of the bytes. Integers may be sizes, for which
    zeros would give wrong shapes, so such a constant becomes a placeholder.
    """
    stripped = [node.name for node in graph_def.node if _is_stripped(node)]
    bodies = [node for body in graph_def.library.function for node in body.node_def]
    for node in filter(_is_stripped, [*graph_def.node, *bodies]):
        tensor = node.attr["value"].tensor
        tensor.ClearField("tensor_content")
        if tensor.dtype in _SHAPE_TYPES:
            node.op = "Placeholder"
            node.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
            del node.attr["value"]
    return stripped


def _is_stripped(node: Any) -> bool:
    if node.op != "Const" or "value" not in node.attr:
        return False
    tensor = node.attr["value"].tensor
    stored = len(tensor.tensor_content)
    if not stored or tensor.dtype == tf.string.as_datatype_enum:
        return False
    count = nodes.element_count(sizes(tensor.tensor_shape) or ())
    return stored != count * nodes.bytes_of(tensor.dtype)
