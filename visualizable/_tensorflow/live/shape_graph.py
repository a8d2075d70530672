"""A graph that never runs, in which TensorFlow infers the shapes of one op at a time."""

from __future__ import annotations

from typing import Hashable, Mapping, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.protos import (
    function_calls,
    nodes,
    op_defs,
    proto_classes,
    tensor_shapes,
)
from visualizable._tensorflow.protos.tensor_shapes import Sizes, sizes
from visualizable._tensorflow.types import AttrValue, NodeDef, Tensor

_LARGEST_CONSTANT = 4096  # No shape depends on the values of a constant with more elements.


def shape_of(tensor: Tensor) -> Sizes:
    """Return the static shape of a tensor."""
    return tensor_shapes.live_sizes(tensor.shape)


def fits(tensor: Tensor, dtype: int) -> bool:
    """Say whether a tensor has the dtype of this number, or a reference to it."""
    return bool(tensor.dtype.base_dtype.as_datatype_enum == dtype)


class ShapeGraph:
    """Ops that are made only for their shapes, and for the sizes that they compute."""

    def __init__(self) -> None:
        self._graph = tf.Graph()
        self._made: dict[Hashable, list[Tensor] | None] = {}

    def add(self, node: NodeDef, inputs: Sequence[Tensor | None]) -> Sequence[Tensor | None] | None:
        """Return the outputs of an op like `node`, or None if TensorFlow does not make one.

        The op gets only the attributes that this TensorFlow declares, so no stated shape.
        """
        definition = op_defs.definition(node.op)
        given = [tensor for tensor in inputs if tensor is not None]
        if definition is None or len(given) < len(inputs) or function_calls.functions_of(node):
            return None
        if node.op == "Const":
            shape = sizes(nodes.attribute(node, "value").tensor.tensor_shape)
            if tensor_shapes.element_count(shape or ()) > _LARGEST_CONSTANT:
                return [self.stand_in(nodes.attribute(node, "dtype").type, shape)]
        attributes = {attr.name: nodes.attribute(node, attr.name) for attr in definition.attr}
        return self._make(node.op, given, attributes)

    def stand_in(self, dtype: str | int, shape: Sizes) -> Tensor | None:
        """Return a tensor of which only the shape is known, or None for an unknown dtype."""
        try:
            kind = tf.as_dtype(dtype).base_dtype.as_datatype_enum
        except (KeyError, TypeError):
            return None
        stated = tf.AttrValue(shape=tf.TensorShape(shape).as_proto())
        return self._first("Placeholder", dtype=tf.AttrValue(type=kind), shape=stated)

    def variable(self, argument: NodeDef) -> Tensor | None:
        """Return a handle of the variable that an `_Arg` node describes, or else None."""
        argument = proto_classes.for_tensorflow(argument)
        dtypes = nodes.attribute(argument, "_handle_dtypes").list.type
        shapes = nodes.attribute(argument, "_handle_shapes").list.shape
        if not dtypes or not shapes:
            return None
        dtype, shape = tf.AttrValue(type=dtypes[0]), tf.AttrValue(shape=shapes[0])
        return self._first("VarHandleOp", dtype=dtype, shape=shape)

    def size(self, value: int) -> Tensor | None:
        """Return a constant that holds a size."""
        held = tf.AttrValue(tensor=tf.make_tensor_proto(value, tf.int32))
        return self._first("Const", value=held, dtype=tf.AttrValue(type=held.tensor.dtype))

    def size_in(self, scalar: Tensor | None) -> int | None:
        """Return the size that a scalar tensor holds, if constants and shapes decide it."""
        if scalar is None or not scalar.dtype.is_integer:
            return None
        kind = tf.AttrValue(type=scalar.dtype.base_dtype.as_datatype_enum)
        vector = self._make("Pack", [scalar], {"T": kind, "N": tf.AttrValue(i=1)})
        filled = vector and self._make("Fill", [vector[0], scalar], {"T": kind, "index_type": kind})
        shape = shape_of(filled[0]) if filled else None
        return shape[0] if shape else None

    def _first(self, kind: str, **attributes: AttrValue) -> Tensor | None:
        return next(iter(self._make(kind, [], attributes) or ()), None)

    def _make(
        self, kind: str, inputs: Sequence[Tensor], attributes: Mapping[str, AttrValue]
    ) -> list[Tensor] | None:
        """Return the outputs of an op. Making one is slow, so ops that are alike share theirs."""
        stated = (value.SerializeToString() for value in attributes.values())
        key = (kind, *map(_likeness, inputs), *stated)
        if key not in self._made:
            name = f"op{len(self._made)}"
            attributes = {
                key: proto_classes.for_tensorflow(value) for key, value in attributes.items()
            }
            try:
                op = self._graph._create_op_internal(kind, [*inputs], name=name, attrs=attributes)
                self._made[key] = list(op.outputs)
            except (AssertionError, KeyError, TypeError, ValueError, tf.errors.OpError):
                self._made[key] = None
        return self._made[key]


def _likeness(tensor: Tensor) -> Hashable:
    """Return all that a shape can depend on in a tensor. Sizes are not kept in float matrices."""
    shape = shape_of(tensor)
    is_data = tensor.dtype.is_floating and (shape is None or len(shape) > 1)
    return (tensor.dtype, shape) if is_data else id(tensor)
