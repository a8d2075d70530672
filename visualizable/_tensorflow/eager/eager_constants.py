"""Which of the values that eager ops were given belong to their graph, and which are its data."""

from __future__ import annotations

import re
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.protos import op_defs
from visualizable._tensorflow.types import AttrValue

from .eager_ops import CALL, CONSTANT, EagerOp, EagerPort

_MOST_ELEMENTS = 128  # TensorFlow captures a larger tensor as an input, and not as a constant.
_LARGEST_ARRAY = 2**16  # An array with more elements is always an input.
# An input with one of these names or types says how to compute, and so must be known beforehand.
_SETTING = re.compile(
    r"T(idx|shape|perm|paddings|multiples|len|axis|dim|block_shape|crops)|Index|index_type"
    r"|.*(shape|sizes?|axis|dims?)"
)


class Constants:
    """The outputs that are constants in the graph of some ops, unless those ops compute them.

    If it `keeps_arrays`, a NumPy array is one unless it is known to be from outside.
    """

    def __init__(self, ops: Sequence[EagerOp], keeps_arrays: bool) -> None:
        self._own, self._keeps_arrays = set(ops), keeps_arrays
        self._settings = {port for op in ops for port in _settings_of(op)}
        self._read_forward = {port for op in ops if not op.is_gradient for port in op.inputs}

    def __contains__(self, port: EagerPort) -> bool:
        op, number = port
        if number not in op.values:
            return False
        value = as_array(op.values[number])
        if value.size <= _MOST_ELEMENTS and (port in self._settings or op.is_nameless):
            return True
        if op.is_nameless and port not in self._read_forward and _is_zeros(value):
            return True  # A tape has cached these for an output that has no gradient.
        if op.type != CONSTANT or value.size > _LARGEST_ARRAY:
            return False
        if op.array is not None:
            return op.array == "new" and self._keeps_arrays
        return op.step is None or op in self._own or not value.ndim


def _settings_of(op: EagerOp) -> Iterator[EagerPort]:
    """Yield the inputs of an op that are shapes, axes or the like."""
    definition = None if op.type == CALL else op_defs.definition(op.type)
    arguments = list(definition.input_arg) if definition else []
    for argument, port in zip(arguments[::-1], op.inputs[::-1]):  # A list comes before those.
        if _SETTING.fullmatch(argument.type_attr) or _SETTING.fullmatch(argument.name):
            yield port


def attributes_of(tensor: Any) -> dict[str, AttrValue]:
    """Return the attributes of the op that is a constant with an eager tensor's value."""
    value = as_array(tensor)
    stored = value.flat[0] if value.size > _MOST_ELEMENTS and _is_zeros(value) else value
    proto = tf.make_tensor_proto(stored, tensor.dtype, value.shape)
    return {"value": tf.AttrValue(tensor=proto), "dtype": tf.AttrValue(type=proto.dtype)}


def _is_zeros(value: np.ndarray) -> bool:
    return value.dtype != object and not value.any()


def as_array(value: Any) -> np.ndarray:
    """Return the value of an eager tensor, whose memory the array may share."""
    array = value._numpy() if isinstance(value, private.EagerTensor) else value
    return np.asarray(array, object if isinstance(array, bytes) else None)
