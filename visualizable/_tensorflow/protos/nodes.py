"""This module tells what a NodeDef means, by the definition of its op."""

from __future__ import annotations

import functools
import operator
from typing import Any, Iterable, Optional, Sequence, Tuple

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.private import op_def_registry

from .function_calls import CALLS as CALLS
from .function_calls import CHOICES as CHOICES
from .function_calls import LOOPS as LOOPS
from .function_calls import called_functions as called_functions
from .graph_variables import dtype_name, sizes

SHAPES = "_output_shapes"
PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
INPUT_OPS = (*PLACEHOLDERS, "_Arg", "IteratorGetNext")
ASKED_NAME = "_user_specified_name"  # Tracing marks a function's arguments with this attribute.
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22  # Before this GraphDef version, `[]` meant any shape.

Sizes = Optional[Tuple[Optional[int], ...]]


@functools.lru_cache(maxsize=None)
def definition(op_type: str) -> Any:
    """Return the OpDef of an op type, or None if this TensorFlow does not have it."""
    if hasattr(op_def_registry, "get"):
        return op_def_registry.get(op_type)
    return op_def_registry.get_registered_ops().get(op_type)


def takes_reference(op_type: str) -> bool:
    return any(argument.is_ref for argument in getattr(definition(op_type), "input_arg", ()))


def variable_inputs(op_type: str) -> list[int]:
    """List the positions at which an op without lists of inputs takes a handle or a reference."""
    arguments = enumerate(getattr(definition(op_type), "input_arg", ()))
    handle = tf.resource.as_datatype_enum
    return [position for position, taken in arguments if taken.is_ref or taken.type == handle]


def attribute(node: Any, name: str) -> Any:
    """Return a node's AttrValue, or the default that exporting strips, and leave `node` alone."""
    if name in node.attr:
        return node.attr[name]
    declared = getattr(definition(node.op), "attr", ())
    return next((attr.default_value for attr in declared if attr.name == name), tf.AttrValue())


def output_types(node: Any, function: Any = None) -> list[tuple[str, int]]:
    """Return, for each output, the name of its argument and the number of its dtype."""
    if node.op == "_Arg":  # TensorFlow 1.15 does not show its definition to Python.
        return [("output", attribute(node, "T").type)]
    signature = definition(node.op) if function is None else function.signature
    return _types(node, getattr(signature, "output_arg", ()))


def input_types(node: Any) -> list[int]:
    """Return the number of the dtype that a node takes at each input."""
    return [dtype for _, dtype in _types(node, getattr(definition(node.op), "input_arg", ()))]


def _types(node: Any, arguments: Iterable[Any]) -> list[tuple[str, int]]:
    found: list[tuple[str, int]] = []
    for argument in arguments:
        if argument.type_list_attr:
            types = list(attribute(node, argument.type_list_attr).list.type)
        else:
            count = attribute(node, argument.number_attr).i if argument.number_attr else 1
            types = [argument.type or attribute(node, argument.type_attr).type] * count
        found += [(argument.name, dtype) for dtype in types]
    return found


def stated_outputs(node: Any, function: Any = None) -> list[tuple[str, Sizes]]:
    """Return the dtypes of a node's outputs, and their shapes as far as the node states them."""
    shapes = [sizes(shape) for shape in attribute(node, SHAPES).list.shape]
    types = [dtype_name(kind) for _, kind in output_types(node, function)]
    types = types or ["?"] * len(shapes)
    return list(zip(types, shapes if len(shapes) == len(types) else [None] * len(types)))


def fed_shape(placeholder: Any, graph_def: Any) -> Sizes:
    """Return the shape that a placeholder accepts, whatever shape it states for its output."""
    shape = sizes(attribute(placeholder, "shape").shape)
    is_old = graph_def.versions.producer < _FIRST_WITH_SCALAR_PLACEHOLDERS
    return None if shape == () and is_old and placeholder.op == "Placeholder" else shape


def are_compatible(first: Sizes, second: Sizes) -> bool:
    """Say whether one tensor could have both shapes."""
    if first is None or second is None:
        return True
    pairs = zip(first, second)
    return len(first) == len(second) and all(None in pair or pair[0] == pair[1] for pair in pairs)


def merged(first: Sizes, second: Sizes) -> Sizes:
    """Return all that two compatible shapes say of one tensor."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(other if size is None else size for size, other in zip(first, second))


def common(first: Sizes, second: Sizes) -> Sizes:
    """Return what is known of a tensor that has either of two shapes."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(size if size == other else None for size, other in zip(first, second))


def state_shapes(node: Any, shapes: Iterable[Sequence[int | None] | None]) -> None:
    """Make a node state these shapes, in place of any that it did."""
    node.attr.pop(SHAPES, None)
    for known in shapes:
        shape = node.attr[SHAPES].list.shape.add(unknown_rank=known is None)
        for size in known or ():
            shape.dim.add(size=-1 if size is None else size)


def element_count(sizes: Iterable[int | None]) -> int:
    """Multiply the sizes of a shape, taking an unknown one as 1."""
    return functools.reduce(operator.mul, (size for size in sizes if size is not None), 1)


def bytes_of(dtype: str) -> int:
    """Return the size in bytes of one element of a dtype, or 0 if the dtype is unknown."""
    try:
        return int(tf.as_dtype(dtype).size)
    except TypeError:
        return 0


def constant(node: Any) -> Any:
    """Return the array that a `Const` node holds."""
    return tf.make_ndarray(node.attr["value"].tensor)


def is_recursive(library: Any) -> bool:
    """Say whether a function leads back to itself. Importing such a one may crash TensorFlow."""
    calls = {function.signature.name: _called(function) for function in library.function}
    while calls:
        callers = {name: called for name, called in calls.items() if not called.isdisjoint(calls)}
        if len(callers) == len(calls):
            return True
        calls = callers
    return False


def _called(function: Any) -> set[str]:
    return {name for node in function.node_def for name in (node.op, *functions_of(node))}


def functions_of(node: Any) -> list[str]:
    """List the functions that a node's attributes name."""
    values = node.attr.values()
    return [
        named.name for value in values for named in (value.func, *value.list.func) if named.name
    ]


def imported(graph_def: Any) -> Any:
    """Import a GraphDef into a private graph. Return None if that fails."""
    if is_recursive(graph_def.library):
        return None
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(graph_def, name="")
        except (ValueError, TypeError, tf.errors.OpError):
            return None
    return graph


def handle_shape(node: Any) -> tuple[int | None, ...] | None:
    """Return the shape of the variable that an `_Arg` stands for, if the node states it."""
    return next(map(sizes, attribute(node, "_handle_shapes").list.shape), None)


def handled(node: Any) -> tuple[str, Sizes] | None:
    """Return the dtype and shape of the variable that an `_Arg` stands for, or else None."""
    dtypes = attribute(node, "_handle_dtypes").list.type if node.op == "_Arg" else ()
    return (dtype_name(dtypes[0]), handle_shape(node)) if dtypes else None


def distinct_values(node: Any) -> int | None:
    """Return a hash of a constant's values, unless they are too few or plain to identify it."""
    content = attribute(node, "value").tensor.tensor_content
    return hash(content) if len(set(content[:256])) > 32 else None


def is_uniform(node: Any) -> bool:
    """Say whether a constant holds one value many times over."""
    tensor = attribute(node, "value").tensor
    content, count = tensor.tensor_content, element_count(sizes(tensor.tensor_shape) or ())
    if content:
        return count > 1 and content == content[: len(content) // count] * count
    return (
        count > 1
        and sum(len(values) for field, values in tensor.ListFields() if field.name.endswith("_val"))
        < 2
    )
