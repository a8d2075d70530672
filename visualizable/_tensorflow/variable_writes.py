"""This module tells how a session's run sets each variable, and fingerprints the values."""

from __future__ import annotations

import hashlib
from typing import Any, Container, Iterable

import numpy as np
import tensorflow.compat.v1 as tf

from . import effects, values
from .graph_variables import VARIABLE_OPS

INITIALIZED, RESTORED, ASSIGNED, UPDATED = "initialized", "restored", "assigned", "updated"


def writes_among(ops: Iterable[Any], fed: Container[str]) -> dict[Any, str]:
    """Map the op of each variable that some ops write to how they do it.

    A variable is "assigned" if it gets a given value or another variable's, and "updated" if its
    value is computed.
    """
    writes = (op for op in ops if effects.WRITES.fullmatch(op.type) and op.inputs)
    found = ((effects.source_op(write.inputs[0]), write) for write in writes)
    return {op: _how(write, op, fed) for op, write in found if op.type in VARIABLE_OPS}


def _how(write: Any, variable: Any, fed: Container[str]) -> str:
    if write.type not in effects.SETS:
        return UPDATED
    source = effects.source_op(write.inputs[1]).type
    if write.inputs[1].name in fed:
        return ASSIGNED
    if source.startswith("Restore"):
        return RESTORED
    if write.name == f"{variable.name}/Assign":
        return INITIALIZED
    is_copy = source in VARIABLE_OPS or source == "ReadVariableOp"
    return ASSIGNED if is_copy or source.startswith(effects.GIVEN) else UPDATED


def fingerprints(session: Any, ops: Iterable[Any]) -> dict[Any, str]:
    """Return a hash of the value of each of these variables that the graph's collection lists."""
    listed = _by_op(session.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))
    arrays = session.run({op.name: listed[op] for op in ops if op in listed})
    return {session.graph.get_operation_by_name(name): _hash(arrays[name]) for name in arrays}


def _by_op(variables: Iterable[Any]) -> dict[Any, Any]:
    return {values.op_of(part): part for whole in variables for part in effects.components(whole)}


def _hash(value: Any) -> str:
    array = np.asarray(value)
    data = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return hashlib.sha256(data).hexdigest()
