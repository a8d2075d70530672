"""What a NodeDef takes, gives and states, by the definition of its op."""

from __future__ import annotations

from typing import Iterable, Sequence

from visualizable._tensorflow.types import AttrValue, FunctionDef, GraphDef, NodeDef, OpDef

from . import dtypes, op_defs, proto_classes, tensor_shapes
from .tensor_names import is_control
from .tensor_shapes import Sizes, sizes

SHAPES = "_output_shapes"
ASKED_NAME = "_user_specified_name"  # Tracing marks a function's arguments with this attribute.
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22  # Before this GraphDef version, `[]` meant any shape.


def data_inputs(node: NodeDef) -> list[str]:
    """List a node's inputs, but for those that it only waits for."""
    return [reference for reference in node.input if not is_control(reference)]


def controls(node: NodeDef) -> list[str]:
    """List the inputs that a node only waits for."""
    return [reference for reference in node.input if is_control(reference)]


def input_arguments(op_type: str) -> Sequence[OpDef.ArgDef]:
    """Return the arguments that an op type takes, or none if it has no definition."""
    return getattr(op_defs.definition(op_type), "input_arg", ())


def declared_attributes(op_type: str) -> Sequence[OpDef.AttrDef]:
    """Return the attributes that an op type has, or none if it has no definition."""
    return getattr(op_defs.definition(op_type), "attr", ())


def takes_reference(op_type: str) -> bool:
    return any(argument.is_ref for argument in input_arguments(op_type))


def variable_inputs(op_type: str) -> list[int]:
    """List the positions at which an op without lists of inputs takes a handle or a reference."""
    arguments = enumerate(input_arguments(op_type))
    return [at for at, taken in arguments if taken.is_ref or taken.type == dtypes.RESOURCE]


def attribute(node: NodeDef, name: str) -> AttrValue:
    """Return a node's AttrValue, or the default that exporting strips, and leave `node` alone."""
    if name in node.attr:
        value: AttrValue = node.attr[name]
    else:
        defaults = (one.default_value for one in declared_attributes(node.op) if one.name == name)
        value = next(defaults, proto_classes.unset_attribute())
    return value


def output_types(node: NodeDef, function: FunctionDef | None = None) -> list[tuple[str, int]]:
    """Return, for each output, the name of its argument and the number of its dtype."""
    if node.op == "_Arg":  # TensorFlow 1.15 does not show its definition to Python.
        return [("output", attribute(node, "T").type)]
    signature = op_defs.definition(node.op) if function is None else function.signature
    return _types(node, getattr(signature, "output_arg", ()))


def input_types(node: NodeDef) -> list[int]:
    """Return the number of the dtype that a node takes at each input."""
    return [dtype for _, dtype in _types(node, input_arguments(node.op))]


def _types(node: NodeDef, arguments: Iterable[OpDef.ArgDef]) -> list[tuple[str, int]]:
    found: list[tuple[str, int]] = []
    for argument in arguments:
        if argument.type_list_attr:
            types = list(attribute(node, argument.type_list_attr).list.type)
        else:
            count = attribute(node, argument.number_attr).i if argument.number_attr else 1
            types = [argument.type or attribute(node, argument.type_attr).type] * count
        found += [(argument.name, dtype) for dtype in types]
    return found


def stated_outputs(node: NodeDef, function: FunctionDef | None = None) -> list[tuple[str, Sizes]]:
    """Return the dtypes of a node's outputs, and their shapes as far as the node states them."""
    shapes = [sizes(shape) for shape in attribute(node, SHAPES).list.shape]
    types = [dtypes.name_of(kind) for _, kind in output_types(node, function)]
    types = types or ["?"] * len(shapes)
    return list(zip(types, shapes if len(shapes) == len(types) else [None] * len(types)))


def fed_shape(placeholder: NodeDef, graph_def: GraphDef) -> Sizes:
    """Return the shape that a placeholder accepts, whatever shape it states for its output."""
    shape = sizes(attribute(placeholder, "shape").shape)
    is_old = graph_def.versions.producer < _FIRST_WITH_SCALAR_PLACEHOLDERS
    return None if shape == () and is_old and placeholder.op == "Placeholder" else shape


def state_shapes(node: NodeDef, shapes: Iterable[Sequence[int | None] | None]) -> None:
    """Make a node state these shapes, in place of any that it did."""
    node.attr.pop(SHAPES, None)
    for known in shapes:
        tensor_shapes.state(node.attr[SHAPES].list.shape.add(), known)


def handle_shape(node: NodeDef) -> Sizes:
    """Return the shape of the variable that an `_Arg` stands for, if the node states it."""
    return next(map(sizes, attribute(node, "_handle_shapes").list.shape), None)


def handled(node: NodeDef) -> tuple[str, Sizes] | None:
    """Return the dtype and shape of the variable that an `_Arg` stands for, or else None."""
    types = attribute(node, "_handle_dtypes").list.type if node.op == "_Arg" else ()
    return (dtypes.name_of(types[0]), handle_shape(node)) if types else None
