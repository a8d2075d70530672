"""The user's variables, tables and device settings, read without changing any."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from typing import Any, Callable, Iterable, Mapping, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._tensorflow.formats.runtime_errors import refusals
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.private import EagerTensor, context, stop_recording
from visualizable._tensorflow.types import ConfigProto, Graph, NodeDef, Operation, Session, Tensor

from . import live_values, variable_objects

UNINITIALISED = (tf.errors.FailedPreconditionError, tf.errors.NotFoundError)
_ALIGNMENT = 64  # A session copies each array that it is fed, unless it starts at such an address.
_LARGE = 2**20  # An array of this many bytes is worth moving to such an address.


class Table(NamedTuple):
    """The entries of a lookup table, or the tensors that give them."""

    keys: Any
    values: Any


def bare_session(session: Any) -> Any:
    """Return the session inside any that wrap it to run hooks, to recover or to debug."""
    inner = session
    while hasattr(inner, "_sess"):
        inner = inner._sess
        if inner is None:
            raise VisualizableError("the session is closed")
    if inner is not None and not (hasattr(inner, "run") and hasattr(inner, "graph")):
        raise ArgumentError(f"session takes a TensorFlow session, not {session!r:.60}.")
    return inner


def settings(session: object) -> ConfigProto:
    """Return a copy of the session's configuration, or without one of that of eager code."""
    config: ConfigProto = tf.ConfigProto()
    config.CopyFrom(getattr(bare_session(session), "_config", None) or context.context().config)
    return config


def existing_read(op: Operation) -> Tensor | None:
    """Return a tensor that gives a variable's value and runs nothing else, or else None."""
    if op.type != "VarHandleOp":
        return op.outputs[0]
    return next((user.outputs[0] for user in _plain_users(op, "ReadVariableOp")), None)


def existing_export(op: Operation) -> Table | None:
    """Return the tensors that give a table's entries and run nothing else, or else None."""
    return next((Table(*user.outputs) for user in _plain_users(op, "LookupTableExportV2")), None)


def _plain_users(op: Operation, op_type: str) -> list[Operation]:
    users = (user for user in op.outputs[0].consumers() if user.type == op_type)
    return [user for user in users if not user.control_inputs and op.graph.is_fetchable(user)]


def read(session: Session, tensors: Mapping[str, object]) -> dict[str, Any]:
    """Read variables by name, but for those that are not initialised or have no tensor to read."""
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    return _read(session, tensors, lambda: session.run(tensors))


def reader(session: Session, tensors: Mapping[str, object]) -> Callable[[], dict[str, Any]]:
    """Return a function that does what `read` does, in half the time for small variables."""
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    if not tensors:
        return dict
    with executions.unheard():
        return functools.partial(_read, session, tensors, session.make_callable(tensors))


@refusals()
def _read(
    session: Session, tensors: Mapping[str, object], read_all: Callable[[], dict[str, object]]
) -> dict[str, object]:
    found = {}
    with executions.unheard():
        try:
            found = read_all()
        except UNINITIALISED:
            for name, tensor in tensors.items():
                with contextlib.suppress(*UNINITIALISED):
                    found[name] = session.run(tensor)
    return {name: _aligned(value) for name, value in found.items()}


def _aligned(array: object) -> object:
    """Move a large array that nobody else holds within its own memory, so that feeds share it."""
    if not isinstance(array, np.ndarray) or not array.flags.owndata or array.dtype == object:
        return array
    if array.nbytes < _LARGE or array.ctypes.data % _ALIGNMENT == 0:
        return array
    shape, size, length = array.shape, array.size, array.nbytes
    array.resize(size + _ALIGNMENT, refcheck=False)
    skipped = -array.ctypes.data % _ALIGNMENT // array.itemsize
    ctypes.memmove(array[skipped:].ctypes.data, array.ctypes.data, length)
    return array[skipped : skipped + size].reshape(shape)


def captured_values(
    graph: Graph, also: Iterable[object], session: Session | None
) -> dict[str, np.ndarray]:
    """Return the values that a function's graph takes from outside, by the op that takes each.

    An array may share the memory of an eager variable, and must not be written to.
    """
    found, in_graph = {}, {}
    for variable, op in variable_objects.captured(graph, also):
        outer = live_values.op_of(variable_objects.plain(variable))
        if outer is None:
            with context.eager_mode(), stop_recording(), executions.unheard():
                found[op.name] = variable_objects.plain(variable).read_value()._numpy()
        elif session is not None and outer.graph is session.graph:
            in_graph[op.name] = existing_read(outer)
    for outside, inside in getattr(graph, "captures", ()):
        is_plain = outside.dtype not in (tf.resource, tf.variant)
        if isinstance(outside, EagerTensor) and is_plain and inside.op.type == "Placeholder":
            found[inside.op.name] = outside._numpy()
    return {**found, **(read(session, in_graph) if session is not None and in_graph else {})}


def captured_handles(graph: Graph) -> dict[str, Tensor]:
    """Return the eager handles that a function's graph takes, by the op that takes each."""
    captures = getattr(graph, "captures", ())
    eager = ((outside, inside) for outside, inside in captures if isinstance(outside, EagerTensor))
    return {inside.op.name: outside for outside, inside in eager if outside.dtype == tf.resource}


def exported(handle: object, table: NodeDef) -> Table | None:
    """Return an eager table's entries, or None if it gives none. `table` is its copy's NodeDef."""
    keys, entries = (tf.as_dtype(table.attr[name].type) for name in ("key_dtype", "value_dtype"))
    with context.eager_mode(), contextlib.suppress(tf.errors.OpError):
        found = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=keys, Tvalues=entries)
        return Table(*(tensor.numpy() for tensor in found))
    return None
