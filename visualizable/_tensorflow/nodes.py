"""What a NodeDef means, by the definition of its op."""

from __future__ import annotations

import functools
from typing import Any, Iterable, Sequence

import tensorflow.compat.v1 as tf

from .graph_variables import sizes
from .private import op_def_registry

SHAPES = "_output_shapes"


@functools.lru_cache(maxsize=None)
def definition(op_type: str) -> Any:
    """None for an op that this TensorFlow does not have."""
    if hasattr(op_def_registry, "get"):
        return op_def_registry.get(op_type)
    return op_def_registry.get_registered_ops().get(op_type)


def takes_reference(op_type: str) -> bool:
    return any(one.is_ref for one in getattr(definition(op_type), "input_arg", ()))


def attribute(node: Any, name: str) -> Any:
    """The AttrValue, or its default: exporting strips those. Indexing would add it to `node`."""
    if name in node.attr:
        return node.attr[name]
    declared = getattr(definition(node.op), "attr", ())
    return next((one.default_value for one in declared if one.name == name), tf.AttrValue())


def output_types(node: Any, function: Any = None) -> list[tuple[str, int]]:
    """For each output, the name of the argument that it belongs to, and its dtype's number."""
    found: list[tuple[str, int]] = []
    signature = definition(node.op) if function is None else function.signature
    for argument in getattr(signature, "output_arg", ()):
        if argument.type_list_attr:
            types = list(attribute(node, argument.type_list_attr).list.type)
        else:
            count = attribute(node, argument.number_attr).i if argument.number_attr else 1
            types = [argument.type or attribute(node, argument.type_attr).type] * count
        found += [(argument.name, one) for one in types]
    return found


def stated_outputs(node: Any) -> list[tuple[str, tuple[int | None, ...] | None]]:
    """The dtypes, and the shapes as far as the node states them."""
    shapes = [sizes(shape) for shape in attribute(node, SHAPES).list.shape]
    types = [tf.as_dtype(one).base_dtype.name if one else "?" for _, one in output_types(node)]
    types = types or ["?"] * len(shapes)
    return list(zip(types, shapes if len(shapes) == len(types) else [None] * len(types)))


def state_shapes(node: Any, shapes: Iterable[Sequence[int | None] | None]) -> None:
    for known in shapes:
        shape = node.attr[SHAPES].list.shape.add(unknown_rank=known is None)
        for size in known or ():
            shape.dim.add(size=-1 if size is None else size)


def bytes_of(dtype: str) -> int:
    """Of one element."""
    try:
        return int(tf.as_dtype(dtype).size)
    except TypeError:
        return 0


def constant(node: Any) -> Any:
    """The array in a `Const`."""
    return tf.make_ndarray(node.attr["value"].tensor)


def imported(graph_def: Any) -> Any:
    """A private graph, which infers the shapes. None if this TensorFlow cannot import it."""
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(graph_def, name="")
        except (ValueError, TypeError, tf.errors.OpError):
            return None
    return graph
