"""The view of a graph from a file, which is checked, and given stand-ins for what it lacks."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError, Message

from visualizable._base.errors import VisualizableError
from visualizable._graph.view.building import building
from visualizable._graph.view.contents import Contents
from visualizable._tensorflow.formats import graph_files
from visualizable._tensorflow.protos import dtypes, nodes, op_defs, tensor_names, tensor_shapes
from visualizable._tensorflow.types import GraphDef, NodeDef

MOST_SCOPES = 100
_SHAPE_TYPES = (tf.int32.as_datatype_enum, tf.int64.as_datatype_enum)


def view_of_message(message: Message, path: str, weights: str | None = None) -> Contents:
    """Check the graph in a parsed file, and make its view. `weights` is a checkpoint's prefix."""
    saved = graph_files.graph_in(message)._replace(weights=weights)
    building.check_size(len(saved.graph_def.node), path)
    _check(saved.graph_def, path)
    missing = set(_add_missing_ops(saved.graph_def, path))
    emptied = set(_empty_stripped_constants(saved.graph_def))
    try:
        contents = building.view_of_saved(saved, path)
    except (DecodeError, UnicodeDecodeError):
        raise VisualizableError(f"{path}: is damaged in its list of variables") from None
    facts = replace(
        contents.facts,
        missing=tuple(node.name for node in contents.facts.nodes if node.live in missing),
        emptied=tuple(node.name for node in contents.facts.nodes if node.live in emptied),
    )
    return replace(contents, facts=facts)


def _check(graph_def: GraphDef, path: str) -> None:
    """Refuse a graph whose ops lack names or types, share a name, or have malformed inputs."""
    if not graph_def.node:
        raise VisualizableError(f"{path}: holds no graph")
    bodies = [(body.node_def, True) for body in graph_def.library.function]
    for protos, in_function in [(graph_def.node, False), *bodies]:
        for fault in _faults(protos, in_function):
            raise VisualizableError(f"{path}: {fault}")


def _faults(protos: Sequence[NodeDef], in_function: bool) -> Iterator[str]:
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
            if not tensor_names.is_well_formed(reference, in_function):
                yield f"is damaged: {name!r:.80} has the input {reference!r:.80}"
        for attribute in _function_attributes(node.op):
            if attribute not in node.attr:
                yield f"is damaged: {name!r:.80} does not name its function, {attribute!r}"


@op_defs.cached_by_type
def _function_attributes(op_type: str) -> list[str]:
    """List the attributes in which an op of this type must name a function."""
    declared = nodes.declared_attributes(op_type)
    functions = [attribute for attribute in declared if attribute.type == "func"]
    return [attribute.name for attribute in functions if not attribute.HasField("default_value")]


def _add_missing_ops(graph_def: GraphDef, path: str) -> list[str]:
    """Add a placeholder for each tensor that is read and not made, and return their names."""
    present = {node.name for node in graph_def.node}
    added: dict[str, NodeDef] = {}
    is_fragment = all(node.input for node in graph_def.node)
    for node in graph_def.node:
        for position, reference in enumerate(node.input):
            name, port, _, is_control = tensor_names.parse(reference)
            if name in present:
                continue
            if is_fragment:
                lack = f"{node.name} needs {reference}, and it has no input or constant at all"
                raise VisualizableError(f"{path}: is only a part of a graph: {lack}")
            if is_control:
                added.setdefault(name, tf.NodeDef(name=name, op="NoOp"))
                continue
            if port:  # A placeholder has only one output.
                name = node.input[position] = f"{name}/output_{port}"
            stand_in = added.setdefault(name, tf.NodeDef(name=name))
            stand_in.op, dtype = "Placeholder", _input_type(node, position)
            if dtype:
                stand_in.attr["dtype"].type = dtype
    graph_def.node.extend(node for name, node in added.items() if name not in present)
    return [name for name, node in added.items() if node.op == "Placeholder"]


def _input_type(node: NodeDef, position: int) -> int:
    """Return the number of the dtype that a node states for one of its inputs, or else 0."""
    for argument in nodes.input_arguments(node.op):
        if argument.type_list_attr:
            return 0
        position -= nodes.attribute(node, argument.number_attr).i if argument.number_attr else 1
        if position < 0:
            return int(argument.type or nodes.attribute(node, argument.type_attr).type)
    return 0


def _empty_stripped_constants(graph_def: GraphDef) -> list[str]:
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


def _is_stripped(node: NodeDef) -> bool:
    if node.op != "Const" or "value" not in node.attr:
        return False
    tensor = node.attr["value"].tensor
    stored = len(tensor.tensor_content)
    if not stored or tensor.dtype == tf.string.as_datatype_enum:
        return False
    count = tensor_shapes.element_count(tensor_shapes.sizes(tensor.tensor_shape) or ())
    return stored != count * dtypes.bytes_of(tensor.dtype)
