"""The variables that eager steps use, as they were when each was last checked."""

from __future__ import annotations

import weakref
from typing import Any, Iterable, Sequence

import numpy as np

from visualizable._tensorflow import private
from visualizable._tensorflow.eager.eager_constants import as_array
from visualizable._tensorflow.eager.eager_ops import READ, EagerOp
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.hooks.executions import Execution
from visualizable._tensorflow.protos.tensor_names import op_of

from .step_state import StepState, Values, is_resource

_SWEPT_AFTER = 2**26  # A program may make and drop variables, and never end a step.


class CapturedState(StepState):
    """Holds a value for each variable that lives. The key is the `_id` of its handle.

    A value shares its memory with the variable, until that is next written.

    Attributes:
        values: The latest values.
        checked: The variables whose values have been looked at since they were last restored.
        shown: What `read` gives. The step that is judged has run, so it must not look for itself.
        has_missed: Whether some variable was let go before it could be checked.
    """

    def __init__(self) -> None:
        super().__init__()
        self.values: Values = {}
        self.checked: set[object] = set()
        self.shown: Values = {}
        self.has_missed, self._new_bytes = False, 0
        self._peeked: Values = {}
        self._slots: set[Any] = set()  # A fused update changes these beside its weight.
        self._handles: dict[int, weakref.ref[Any]] = {}

    def keep(self, handles: Iterable[Any]) -> None:
        """Read those of some variables that are not known yet, as they are about to change."""
        for handle in handles:
            if handle._id not in self.checked:
                is_new = handle._id not in self.values
                if self._read(handle) and is_new:
                    self._new_bytes += self.values[handle._id].nbytes
        if self._new_bytes > _SWEPT_AFTER:
            self._drop_dead()

    def _drop_dead(self) -> None:
        self._new_bytes = 0
        for key in [key for key, handle in self._handles.items() if handle() is None]:
            del self._handles[key], self.values[key]
            self.checked.discard(key)

    def advance(self, ops: Sequence[EagerOp], later: Sequence[EagerOp]) -> tuple[Values, Values]:
        """Return all the values before some ops, and the new values of the variables they used.

        The `later` ops have begun the next step, and may have changed some variables again.
        """
        self._drop_dead()
        before, checked, self._peeked = dict(self.values), self.checked, {}
        used = {one for op in ops for one, _ in op.inputs if one.handle is not None}
        self.has_missed |= any(one.is_dropped for one in used)
        written = written_by(ops)
        due = (
            one.handle for one in used if one.tensor_id in written or one.tensor_id not in checked
        )
        self._slots &= self._handles.keys()
        self._slots |= written - {one.tensor_id for op in ops for one in op.written}
        keys = [handle._id for handle in due if self._read(handle)]
        last = {one.tensor_id: op.serial for op in (ops if later else ()) for one in op.written}
        for op in (op for op in reversed(later) if op.type == READ and op.values):
            read_key = op.inputs[0][0].tensor_id
            if read_key in keys and op.serial > last.get(read_key, 0):
                self.values[read_key] = as_array(op.values[0])
        return before, {key: self.values[key] for key in keys}

    def peek(self, handles: Iterable[Any]) -> Values:
        """Return the present values of some known variables, which count only after `accept`."""
        slots = (self._handles[key]() for key in self._slots & self._handles.keys())
        known = (one for one in (*handles, *slots) if one is not None and one._id in self._handles)
        values = ((one._id, _value(one)) for one in known)
        with executions.unheard(), private.stop_recording():
            self._peeked = {key: value for key, value in values if value is not None}
        return self._peeked

    def accept(self) -> None:
        """Take the values of the last `peek` as checked."""
        self.values.update(item for item in self._peeked.items() if item[0] in self._handles)
        self._peeked = {}

    def forget(self) -> None:
        """Drop all values, as the variables are about to change unseen."""
        self.values, self.checked, self._handles = {}, set(), {}

    def add(self, execution: Execution) -> None:
        given = zip(map(op_of, execution.signature.feeds), execution.values)
        keys = {name: value._id for name, value in given if is_resource(value)}
        self._keys[execution.signature] = {
            at: key for at, key in keys.items() if key in self.values
        }

    def read(self) -> Values:
        return self.shown

    def _read(self, handle: Any) -> bool:
        value = read(handle)
        if value is not None:
            self.values[handle._id], self._handles[handle._id] = value, weakref.ref(handle)
        return value is not None


def written_by(ops: Iterable[EagerOp]) -> set[Any]:
    """Return the keys of the variables that some ops may change. A fused update has several."""
    inputs = (source for op in ops if op.written for source, _ in op.inputs)
    return {source.tensor_id for source in inputs if source.handle is not None}


def read(handle: Any) -> np.ndarray | None:
    """Return the value of a handle's variable, or None if it has none, as a table has not."""
    with executions.unheard(), private.stop_recording():
        return _value(handle)


def _value(handle: Any) -> np.ndarray | None:
    described = getattr(getattr(handle, "_handle_data", None), "shape_and_type", None)
    if not described:
        return None
    try:
        value = private.variable_ops.read_variable_op(handle, described[0].dtype)
    except runtime_errors.OpError:  # It is still to be restored.
        return None
    return None if is_resource(value) else as_array(value)
