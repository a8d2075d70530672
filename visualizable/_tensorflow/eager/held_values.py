"""The limit on the bytes that captured ops keep alive, whatever the program is doing."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections import defaultdict
from typing import Any, Iterable

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.protos.dtypes import NO_VALUE, STRING

from .eager_ops import READ, EagerOp, EagerPort, in_order

MOST_BYTES = 256 * 2**20  # Beyond this the oldest values go. Earlier tapes have twice as much.
_VERSIONS = 2  # A step reads a variable before and after its update, so these values are free.


def size_of(value: Any) -> int:
    """Return about how many bytes an eager tensor or an array takes."""
    if not isinstance(value, private.EagerTensor):
        return int(getattr(value, "nbytes", 0))
    if value._datatype_enum() == STRING:
        return sum(map(len, np.asarray(value._numpy(), object).flat))
    return int(value._num_elements() * max(value.dtype.size, 1))


def size_of_results(tensors: Iterable[Any]) -> int:
    """Return how many bytes those of some things take that are tensors with values."""
    eager = (one for one in tensors if type(one) is private.EagerTensor)
    return sum(size_of(one) for one in eager if one._datatype_enum() not in NO_VALUE)


def size_of_variable(source: EagerOp) -> int:
    """Return how many bytes a stand-in's variable takes, or 0 if that is not known."""
    variable = source.variable
    if variable is None:
        return 0
    return int((variable.shape.num_elements() or 0) * variable.dtype.size)


def drop_oldest(ops: Iterable[EagerOp], tape: int) -> None:
    """Let go of what some ops and their inputs hold beyond the limits, and mark those ops.

    The latest `tape` keeps all its values, as it holds as much itself. So does the newest op.
    """
    found = {one for op in ops for one in (op, *(source for source, _ in op.inputs))}
    room = {False: MOST_BYTES, True: 2 * MOST_BYTES}  # by whether a tape was at work
    versions: dict[EagerOp, dict[int, bool]] = defaultdict(dict)  # whether each is kept
    is_newest = True

    def fits(size: int, op: EagerOp) -> bool:
        nonlocal is_newest
        if not size or (tape and op.held_in == tape):
            return True
        room[bool(op.held_in)] -= size
        may_stay, is_newest = is_newest or room[bool(op.held_in)] >= 0, False
        return may_stay

    def keeps_read(source: EagerOp, version: int, op: EagerOp) -> bool:
        """A read shares its memory with the variable and its other reads, until a write."""
        known = versions[source]
        if version not in known:
            known[version] = len(known) < _VERSIONS or fits(size_of(op.values[0]), op)
        return known[version]

    newest_first = in_order(found)[::-1]
    for op in newest_first:
        if op.handle is not None:
            # Only the op and this call refer to a variable that the program has dropped.
            if sys.getrefcount(op.variable) <= 2 and not fits(size_of_variable(op), op):
                _empty(op)
        elif op.type == READ:
            if op.values and not keeps_read(op.inputs[0][0], op.version, op):
                op.values, op.is_dropped = {}, True
        elif op.held_bytes and not fits(op.held_bytes, op):
            op.values, op.snapshots, op.inner, op.held_bytes, op.is_dropped = {}, {}, {}, 0, True
    for op in newest_first:
        if op.type == READ and op.inputs and op.inputs[0][0].is_dropped:
            op.values = {}
        elif op.snapshots:
            op.snapshots = {at: one for at, one in op.snapshots.items() if not at.is_dropped}
    if min(room.values()) < 0:
        _return_memory()


def _return_memory() -> None:
    """Have glibc give back what was freed. Between our small notes it would never be used again."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # Other systems lack this.
        ctypes.CDLL(None).malloc_trim(0)


def _empty(source: EagerOp) -> None:
    """Give a stand-in a handle like its own, to a variable that has no value."""
    variable: Any = source.variable
    name = private.anonymous_name()
    handle = tf.raw_ops.VarHandleOp(dtype=variable.dtype, shape=variable.shape, shared_name=name)
    handle._handle_data = source.handle._handle_data
    source.handle, source.variable, source.is_dropped = handle, None, True


def drop_finite(held: Iterable[dict[EagerPort, Any]]) -> None:
    """Let go of the oldest results beyond the limit. They serve only to look for NaNs."""
    room = MOST_BYTES // 2
    for results in held:
        for port, value in reversed(list(results.items())):
            size = size_of_results([value])
            room -= size
            if size and room < 0 and _is_finite(value):
                results[port] = None


def _is_finite(tensor: Any) -> bool:
    is_inexact = tensor.dtype.is_floating or tensor.dtype.is_complex
    return not is_inexact or bool(np.isfinite(tensor._numpy()).all())
