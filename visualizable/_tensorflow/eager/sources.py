"""The stand-ins for what no captured op has made: variables, constants and tensors from outside."""

from __future__ import annotations

import weakref
import zlib
from types import FrameType
from typing import Any, Callable, Hashable

import numpy as np

from visualizable._source.compiled.literals import is_literal
from visualizable._tensorflow import private
from visualizable._tensorflow.live.live_values import EAGER_PORT
from visualizable._tensorflow.protos import dtypes
from visualizable._tensorflow.types import Variable

from . import held_values, op_frames
from .backlog import Backlog
from .eager_listeners import Namer
from .eager_ops import CONSTANT, FROM_WEIGHT, INPUT, READ, CallSite, EagerOp, EagerPort, identity_of
from .step_ends import StepEnds

_STATE = "_visualizable_state"
_NEGLIGIBLE = 1024  # The limit on ops bounds the values of so few bytes.
_LARGEST_CONSTANT = 2**16  # The value of a tensor with more elements serves only a second run.


class HandleState:
    """What lasts of a variable from step to step. It lies on the handle, and holds nothing."""

    variable: Callable[[], Variable | None] = type(None)
    is_sought = False  # The frames have been searched for the variable.
    is_weight: bool | None = None
    writes = 0


def state_of(handle: object) -> HandleState:
    state: HandleState | None = getattr(handle, _STATE, None)
    if state is None:
        state = HandleState()
        setattr(handle, _STATE, state)
    return state


def note_variable(variable: Any) -> None:
    """Have a variable found by its handle from now on."""
    state_of(variable._handle).variable = weakref.ref(variable)


class Sources:
    """Makes the stand-ins of one thread. Each lives as long as an op reads it.

    Args:
        backlog: It holds their values.
        ends: It knows whether the thread is training.
        is_outside: Says whether a NumPy array is older than all that is captured.

    Attributes:
        namer: It names the ops, if names are wanted.
        wants_values: Whether to hold all that a second run would need.
        tape: The serial at which the latest outermost tape was entered.
        gradient_site: Where a tape was asked for the gradient that is being computed, if one is.
        descents: The descent of what the step has written to each variable, by its handle's id.
        taped: Each op that a tape may differentiate, by the id of its attributes, and each call by
            the name of its backward function.
    """

    def __init__(
        self, backlog: Backlog, ends: StepEnds, is_outside: Callable[[object], bool]
    ) -> None:
        self.backlog, self.ends, self._is_outside = backlog, ends, is_outside
        self.namer: Namer | None = None
        self.wants_values, self.tape = False, 0
        self.gradient_site: CallSite | None = None
        self.descents: dict[Hashable, int] = {}
        # Plain references and a `sweep` cost a tenth of what a WeakValueDictionary does.
        self.taped: dict[object, weakref.ref[EagerOp]] = {}
        self._by_tensor: dict[int, weakref.ref[EagerOp]] = {}
        self._arrays: dict[
            int, tuple[weakref.ref[Any], int]
        ] = {}  # each with its first op's serial

    def sweep(self) -> None:
        """Drop the entries of the ops that are gone."""
        self.taped = {key: op for key, op in self.taped.items() if op()}
        self._by_tensor = {key: op for key, op in self._by_tensor.items() if op()}
        self._arrays = {key: one for key, one in self._arrays.items() if one[0]() is not None}

    def hold(self, op: EagerOp, number: int, tensor: Any) -> None:
        """Keep a value, until newer ones need the room."""
        self.backlog.hold(op, number, tensor)
        self.count(op, held_values.size_of(tensor))

    def count(self, op: EagerOp, size: int) -> None:
        """Note that an op holds some more bytes."""
        if size > _NEGLIGIBLE:
            op.held_bytes += size
            op.held_in = self.tape if self.ends.tapes or self.gradient_site else 0
            self.backlog.bytes_left -= size

    def hold_read(self, read: EagerOp, tensor: Any) -> None:
        """Keep a variable's value. All its reads up to the next write share that memory."""
        self.backlog.hold(read, 0, tensor)
        source = read.inputs[0][0]
        if source.version <= read.version:
            source.version = read.version + 1
            self.count(read, held_values.size_of(tensor))
        elif self.ends.tapes:
            read.held_in = self.tape

    def hold_snapshots(self, call: EagerOp, snapshots: dict[EagerOp, Any]) -> None:
        """Keep the variables of a call. Only a value that has changed takes memory of its own."""
        call.snapshots = snapshots
        for source, value in snapshots.items():
            seen, source.version = source.version, state_of(source.handle).writes + 1
            self.count(call, held_values.size_of(value) if 0 < seen < source.version else 0)

    def new(self, kind: str, tensor: Any, site: CallSite) -> EagerOp:
        """Return a new input or constant for a tensor."""
        op, dtype = EagerOp(kind), tensor._datatype_enum()
        op.site, op.tensor_id = site, tensor._id
        if dtype in dtypes.NO_VALUE:
            op.outputs = [(dtype, None)]
            return op
        shape = tensor._shape_tuple()
        op.outputs = [(dtype, shape)]
        if not shape and dtype != dtypes.STRING:
            self.backlog.hold(op, 0, tensor)
        elif self.wants_values or tensor._num_elements() <= _LARGEST_CONSTANT:
            self.hold(op, 0, tensor)
        return op

    def constant(self, tensor: Any, given: object, site: CallSite, frame: FrameType) -> EagerOp:
        """Return the op of a tensor that was made of a Python value or an array."""
        op = self.new(CONSTANT, tensor, site)
        is_array = isinstance(given, np.ndarray) and given.ndim > 0
        if is_array:
            op.array = "outside" if self._is_outside(given) else "new"
            op.identity = None if self.namer is None else self._identity(given, op)
            if (
                op.values
                and tensor.dtype.name != "string"
                and np.may_share_memory(tensor._numpy(), given)
            ):
                # TensorFlow does not copy an aligned array, which the program may fill anew.
                op.values = {
                    0: private.EagerTensor(np.array(given), tensor.device, op.outputs[0][0])
                }
        elif not (tensor._rank() or isinstance(given, (str, bytes))):
            return op
        if self.namer is None:
            return op
        may_be_internal = self.gradient_site is not None or _is_like_setting(tensor)
        if may_be_internal and not op_frames.is_passed_in(given, frame):
            return op  # A search for a name that is not there takes milliseconds.
        if is_array or not is_literal(given, frame):
            label = self.namer.label(given, frame)
            op.array, op.labels = op.array or "new", {0: label} if label else {}
        return op

    def _identity(self, array: Any, op: EagerOp) -> Hashable:
        """Return what the tensors that are made of one array share, until that is changed."""
        known = self._arrays.get(id(array))
        if known is None or known[0]() is not array:
            known = self._arrays[id(array)] = weakref.ref(array), op.serial
        return "array", known[1], zlib.crc32(array.tobytes())

    def argument(self, tensor: Any, given: object, site: CallSite, frame: FrameType) -> EagerOp:
        """Return the constant that an op function has made. A tape may give it to the gradient."""
        op = self.constant(tensor, given, site, frame)
        self._by_tensor[tensor._id] = weakref.ref(op)
        return op

    def read(self, tensor: Any, variable: Any, site: CallSite, frame: FrameType) -> EagerOp:
        """Return the read that TensorFlow has made, unheard, of a variable that an op was given."""
        handle = variable._handle
        source = self.resource(handle, frame)
        read = EagerOp(READ, [(source, 0)], ("dtype", tensor._datatype_enum()))
        read.site, read.descent = site, source.descent | self.descents.get(handle._id, 0)
        read.version, read.outputs = state_of(handle).writes, [described(tensor)]
        setattr(tensor, EAGER_PORT, (read, 0))
        if self.wants_values:
            self.hold_read(read, tensor)
        return read

    def outside(
        self, tensor: Any, before: EagerPort | None, site: CallSite, at: FrameType
    ) -> EagerOp:
        """Return the input for a tensor from outside the step. Its op `before` may be known."""
        known = self._by_tensor.get(tensor._id)
        op = known() if known else None
        if op is None:
            op = self.new(INPUT, tensor, site)
            self._by_tensor[tensor._id] = weakref.ref(op)
            op.is_nameless = True
            if before is not None:
                op.is_cut, op.identity = before[0].is_cut, identity_of(before)
            elif self.gradient_site is not None and not op.values and op.outputs[0][1]:
                self.hold(op, 0, tensor)  # A tape's cached zeros are a constant at any size.
        if op.namer is not self.namer and self.namer is not None and op.type == INPUT:
            self.namer.name_source(op, at)
            is_cached = self.gradient_site is not None and _is_like_setting(tensor)
            label = None if is_cached else self.namer.label(tensor, at)
            op.labels, op.is_nameless = {0: label or ""}, label is None
        return op

    def resource(self, handle: Any, frame: FrameType) -> EagerOp:
        """Return the stand-in for a variable, or for any other resource."""
        known = self._by_tensor.get(handle._id)
        op = known() if known else None
        if op is None:
            op = _stand_in(handle, frame)
            self.backlog.bytes_left -= held_values.size_of_variable(op)
            self._by_tensor[handle._id] = weakref.ref(op)
        if op.namer is not self.namer and self.namer is not None:
            self.namer.name_source(op, frame)
            # Only a variable that has no name of its own is shown under its holder's.
            is_unnamed = op.variable is None or op.variable.name.endswith("Variable:0")
            op.labels = {0: (is_unnamed and self.namer.label(handle, frame)) or ""}
        return op


def _is_like_setting(tensor: Any) -> bool:
    """Say whether a tensor is a few integers, as TensorFlow's own shapes and axes are."""
    return bool(tensor.dtype.name == "int32" and tensor._num_elements() <= 8)


def _stand_in(handle: Any, frame: FrameType | None) -> EagerOp:
    op, state = EagerOp(INPUT), state_of(handle)
    variable = state.variable()
    if variable is None and frame is not None and not state.is_sought:
        variable, state.is_sought = op_frames.variable_of(handle, frame), True
        state.variable = type(None) if variable is None else weakref.ref(variable)
    op.handle, op.tensor_id, op.variable = handle, handle._id, variable
    if variable is not None and variable.trainable:
        if state.is_weight is None:
            state.is_weight = variable.dtype.is_floating or variable.dtype.is_complex
        if state.is_weight:
            op.is_weight, op.descent = True, FROM_WEIGHT
    return op


def described(tensor: Any) -> tuple[int, tuple[int, ...] | None]:
    """Return a tensor's dtype and shape. A list of tensors has no shape."""
    dtype = tensor._datatype_enum()
    return dtype, None if dtype in dtypes.NO_VALUE else tensor._shape_tuple()
