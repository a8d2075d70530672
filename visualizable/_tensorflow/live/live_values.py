"""TensorFlow's live values, told apart without running user code or making an op."""

from __future__ import annotations

from typing import Any, Tuple

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow.private import EagerTensor, Variable, context

from . import objects

# On TensorFlow 1.15 each `tf.X` is a call in Python, too slow for every value of a build.
_MODULE, _OPERATION, _TENSOR, _STRING = tf.Module, tf.Operation, tf.Tensor, tf.string

EAGER_PORT = "_visualizable_port"  # A captured eager tensor has its op and its number under this.
OpKey = Tuple[int, str]  # A key is the id of a graph, and the name of an op in it.


def is_variable(value: object) -> bool:
    return issubclass(type(value), Variable)


def is_layer(value: object) -> bool:
    return issubclass(type(value), _MODULE) or objects.opens_own_scope(type(value))


def op_of(value: Any) -> Any:
    """Return the op behind an op, a graph tensor or a graph variable, or None for anything else."""
    kind = type(value)
    if issubclass(kind, _OPERATION):
        return value
    if issubclass(kind, EagerTensor) or not issubclass(kind, (_TENSOR, Variable)):
        return None
    try:
        op = value.op
    except AttributeError:  # An eager variable has no op.
        return None
    return op if isinstance(op, _OPERATION) else op_of(getattr(value, "_primary", None))


def op_key(value: object) -> OpKey | None:
    if type(value) is EagerTensor:
        port = getattr(value, EAGER_PORT, None)
        return port[0].key if port else None
    op = op_of(value)
    return None if op is None else (id(op.graph), op.name)


def port_key(value: Any) -> tuple[OpKey, int] | None:
    """Return the op of a graph tensor and which of its outputs it is, or None for anything else."""
    key = op_key(value) if issubclass(type(value), _TENSOR) else None
    if key is None:
        return None
    return key, getattr(value, EAGER_PORT)[1] if type(value) is EagerTensor else value.value_index


def label(value: object) -> str | None:
    """Return the short name that a string or a layer goes by, or None if it has none."""
    if type(value) is str:
        return value if len(value) <= 40 else None
    return objects.own_scope_name(value) if is_layer(value) else None


def is_summary(value: Any) -> bool:
    """Say whether a value is a tensor that holds a summary for TensorBoard."""
    op = op_of(value) if issubclass(type(value), _TENSOR) and value.dtype is _STRING else None
    return op is not None and "Summary" in op.type


def eager_value(variable: Any) -> np.ndarray:
    """Read an eager variable, unseen by any tape or trace."""
    with context.eager_mode():
        read = tf.raw_ops.ReadVariableOp(resource=variable._handle, dtype=variable._dtype)
        return np.asarray(read.numpy())
