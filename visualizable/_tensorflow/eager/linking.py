"""Turns each callback into an `EagerOp`, and finds out where each of its inputs comes from."""

from __future__ import annotations

import functools
import weakref
from types import FrameType
from typing import Any, Callable, Sequence

import numpy as np

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import function_copies
from visualizable._tensorflow.live import effects, variable_objects
from visualizable._tensorflow.live.live_values import EAGER_PORT
from visualizable._tensorflow.protos import dtypes
from visualizable._tensorflow.types import Tensor, Variable

from . import op_frames
from .backlog import Backlog
from .eager_listeners import Namer
from .eager_ops import (
    CALL,
    CONSTANT,
    FROM_GRADIENT,
    FROM_WEIGHT,
    INPUT,
    READ,
    EagerOp,
    EagerPort,
    next_serial,
)
from .op_frames import OpType
from .step_ends import StepEnds

_STATE = "_visualizable_state"
_BACKWARD = "backward_function_name"


class _HandleState:
    """What lasts of a variable from step to step. It lies on the handle, and holds nothing."""

    variable: Callable[[], Variable | None] = type(None)
    is_sought = False  # The frames have been searched for the variable.
    is_new = False  # Its next write gives it its first value.
    writes = 0


class Linker:
    """Makes the ops of one thread.

    Args:
        backlog: It holds their values.
        ends: It knows whether the thread is training.
        is_outside: Says whether a NumPy array is older than all that is captured.

    Attributes:
        namer: It names the ops, if names are wanted.
        wants_values: Whether to hold all that a second run would need.
        gradients: How many tapes are differentiating.
    """

    def __init__(
        self, backlog: Backlog, ends: StepEnds, is_outside: Callable[[object], bool]
    ) -> None:
        self.namer: Namer | None = None
        self.wants_values, self.gradients = False, 0
        self._backlog, self._ends, self._is_outside = backlog, ends, is_outside
        self._descents: dict[int, int] = {}  # of what was written to each variable, by its handle
        self._sources: weakref.WeakValueDictionary[int, EagerOp] = weakref.WeakValueDictionary()
        # The key is the id of a forward op's attributes, or the name of a call's backward function.
        self._taped: weakref.WeakValueDictionary[object, EagerOp] = weakref.WeakValueDictionary()

    def restart(self) -> None:
        """Begin a new step."""
        self._descents.clear()

    def differentiated(self, attrs: object) -> EagerOp | None:
        """Return the op whose attributes a tape has kept. All ops that have none share them."""
        return self._taped.get(id(attrs)) if attrs else None

    def descent_of(self, tensor: Any) -> int:
        """Return whether a tensor, or a handle's variable, comes from a weight or a gradient."""
        port = getattr(tensor, EAGER_PORT, None)
        return port[0].descent if port else self._descents.get(getattr(tensor, "_id", 0), 0)

    def op(
        self, kind: OpType, inputs: Sequence[Any], attrs: object, frame: FrameType
    ) -> list[EagerOp]:
        """Return an op, after any reads of variables that TensorFlow has made for it unheard."""
        op = EagerOp(kind.name, (), attrs)
        made = self._link(op, inputs, frame, kind)
        if op.type == READ:
            op.version = _state_of(inputs[0]).writes
        elif kind.is_write:
            self._write(op, [0])
        if self._ends.tapes:
            self._taped[id(attrs)] = op
        return made

    def call(self, inputs: Sequence[Any], frame: FrameType) -> list[EagerOp]:
        """Return the call of a function, or nothing if the function cannot be found."""
        op = EagerOp(CALL)
        op.function, variables = op_frames.called_function(frame)
        if op.function is None:
            return []
        for variable in variables:
            for part in effects.components(variable_objects.plain(variable)):
                if op_frames.is_variable(part):
                    _state_of(part._handle).variable = weakref.ref(part)
        made = self._link(op, inputs, frame, None)
        definition = op.function.cached_definition
        name = definition.signature.name
        self._write(op, [int(at) for at in effects_of(name, len(inputs)).trained])
        if _BACKWARD in definition.attr:
            self._taped[definition.attr[_BACKWARD].s.decode()] = op
        if op.is_gradient and op.forward is None:
            last = self._taped.get(name)  # One function may have been called several times.
            calls = (one for one, _ in op.inputs if last and one.function is last.function)
            op.forward = next(calls, last)
        if self._backlog.keeps_last:
            held = (source for source, _ in op.inputs if source.variable is not None)
            op.snapshots = {source: read_now(source.variable) for source in held}
        return made

    def left_out(self, kind: OpType, outputs: Sequence[Any], frame: FrameType) -> None:
        """Make an input of each tensor that an op gives which is in no graph, such as a batch."""
        for tensor in outputs:
            if kind.name == "VarHandleOp":
                _state_of(tensor).is_new = True
            elif tensor._datatype_enum() not in dtypes.NO_VALUE:
                op = self._source(INPUT, tensor, frame)
                self._backlog.add(op)
                setattr(tensor, EAGER_PORT, (op, 0))

    def is_first_value(self, handle: object) -> bool:
        """Say whether a write that has just run has only set a new variable up."""
        state = _state_of(handle)
        is_new, state.is_new = state.is_new, False
        return is_new

    def constant(self, tensor: Any, given: object, frame: FrameType) -> EagerOp:
        """Return the op of a tensor that was made of a Python value or an array."""
        op = self._source(CONSTANT, tensor, None)
        if isinstance(given, np.ndarray) and given.ndim:
            op.array = "outside" if self._is_outside(given) else "new"
            is_data = self.namer is not None and (given.dtype != np.int32 or given.size > 8)
            label = self.namer.label(given, frame) if self.namer and is_data else None
            op.labels = {0: label} if label else {}
        return op

    def _link(
        self, op: EagerOp, inputs: Sequence[Any], frame: FrameType, kind: OpType | None
    ) -> list[EagerOp]:
        """Give an op its inputs, its call site and its descent, and list it after its reads."""
        op.site, attrs = op_frames.call_site(frame)
        token, namer = self._backlog.token, self.namer
        ports: list[EagerPort] = []
        made: list[EagerOp] = []
        given: list[tuple[str, object]] | None = None
        descent = 0
        for tensor in inputs:
            port = getattr(tensor, EAGER_PORT, None)
            if port is not None and port[0].step is token:
                if not port[0].descent or self._is_carried(port[0]):
                    self._may_become_input(port, tensor, frame)
            elif tensor._datatype_enum() == dtypes.RESOURCE:
                port = self._resource(tensor, frame), 0
                descent |= self._descents.get(tensor._id, 0)
            else:
                if given is None:
                    given = op_frames.given_inputs(kind, frame) if kind else []
                argument, value = given[len(ports)] if len(given) == len(inputs) else ("", tensor)
                if port is not None or value is tensor or type(value) is private.EagerTensor:
                    port = self._outside(tensor, frame), 0
                else:
                    port = self._converted(tensor, value, frame), 0
                    port[0].site = op.site
                    made += [port[0]] if port[0].type == READ else []
                    if namer is not None:
                        namer.name_part(port[0], argument)
            descent |= port[0].descent
            ports.append(port)
        if self.gradients:
            op.is_gradient, descent = True, descent | FROM_GRADIENT
            op.forward = self.differentiated(attrs)
        op.inputs, op.descent = ports, descent
        op.serial = next_serial()  # Its sources have been made since.
        return [*made, op]

    def _is_carried(self, op: EagerOp) -> bool:
        """Say whether a new tape reads an op from before the last update, which may end a step."""
        updates = self._backlog.step.updates
        return bool(self._ends.tapes and updates) and op.serial < updates[-1].serial

    def _may_become_input(self, port: EagerPort, tensor: Tensor, frame: FrameType) -> None:
        """Keep the name and the value of a tensor whose op may turn out to be outside the step."""
        (op, number), namer = port, self.namer
        if self.wants_values and number not in op.values and self._backlog.holds_ops:
            if tensor._datatype_enum() not in dtypes.NO_VALUE:
                self._backlog.hold(op, number, tensor, not self._ends.is_training)
        if namer is not None and number not in op.labels and not self.gradients:
            if op.type == INPUT or not namer.is_in_statement(op, frame):
                op.labels = {**op.labels, number: namer.label(tensor, frame) or ""}

    def _converted(self, tensor: Any, value: Any, frame: FrameType) -> EagerOp:
        """Return the op for a tensor that an op function has made of its argument."""
        if not op_frames.is_variable(value):
            return self.constant(tensor, value, frame)
        variable = self._resource(value._handle, frame)
        read = EagerOp(READ, [(variable, 0)], ("dtype", tensor._datatype_enum()))
        read.descent = variable.descent | self._descents.get(value._handle._id, 0)
        read.version, read.outputs = _state_of(value._handle).writes, [described(tensor)]
        if self.wants_values:
            self._backlog.hold(read, 0, tensor)
        return read

    def _outside(self, tensor: Any, frame: FrameType) -> EagerOp:
        """Return the input that stands for a tensor from before the step, or of another thread."""
        op = self._sources.get(tensor._id)
        if op is None:
            op = self._sources[tensor._id] = self._source(INPUT, tensor, frame)
            label = self.namer.label(tensor, frame) if self.namer else None
            op.labels, op.is_nameless = {0: label or ""}, label is None
        return op

    def _source(self, kind: str, tensor: Any, frame: FrameType | None) -> EagerOp:
        op = EagerOp(kind)
        op.outputs, op.tensor_id = [described(tensor)], tensor._id
        if op.outputs[0][0] not in dtypes.NO_VALUE:
            self._backlog.hold(op, 0, tensor, not self._ends.is_training)
        if frame is not None:
            op.site = op_frames.call_site(frame)[0]
            if self.namer is not None:
                self.namer.name_source(op, frame)
        return op

    def _resource(self, handle: Any, frame: FrameType) -> EagerOp:
        """Return the stand-in for a variable, or for any other resource."""
        op = self._sources.get(handle._id)
        if op is None:
            op = self._sources[handle._id] = EagerOp(INPUT)
            state = _state_of(handle)
            variable = state.variable()
            if variable is None and not state.is_sought:
                variable, state.is_sought = op_frames.variable_of(handle, frame), True
                state.variable = type(None) if variable is None else weakref.ref(variable)
            op.handle, op.tensor_id, op.variable = handle, handle._id, variable
            if variable is not None and variable.trainable:
                op.is_weight = variable.dtype.is_floating or variable.dtype.is_complex
                op.descent = FROM_WEIGHT if op.is_weight else 0
        if self.namer is not None and op.namer is not self.namer:
            self.namer.name_source(op, frame)
            # Only a variable that has no name of its own is shown under its holder's.
            is_unnamed = op.variable is None or op.variable.name.endswith("Variable:0")
            op.labels = {0: (is_unnamed and self.namer.label(handle, frame)) or ""}
        return op

    def _write(self, op: EagerOp, positions: Sequence[int]) -> None:
        sources = [op.inputs[at][0] for at in positions]
        op.written = [source for source in sources if source.handle is not None]
        for source in op.written:
            _state_of(source.handle).writes += 1
            key = source.handle._id
            self._descents[key] = self._descents.get(key, 0) | op.descent


def _state_of(handle: object) -> _HandleState:
    state: _HandleState | None = getattr(handle, _STATE, None)
    if state is None:
        state = _HandleState()
        setattr(handle, _STATE, state)
    return state


def described(tensor: Any) -> tuple[int, tuple[int, ...] | None]:
    """Return a tensor's dtype and shape. A list of tensors has no shape."""
    dtype = tensor._datatype_enum()
    return dtype, None if dtype in dtypes.NO_VALUE else tensor._shape_tuple()


def read_now(variable: Any) -> Tensor:
    """Return a variable's value, which shares its memory until the variable is written."""
    with private.stop_recording():
        read: Tensor = private.variable_ops.read_variable_op(variable._handle, variable._dtype)
        return read


@functools.lru_cache(maxsize=1024)
def effects_of(function: str, arguments: int) -> effects.Effects:
    """Describe a function. `trained` lists the positions of all the variables that it writes."""
    library = function_copies.definition
    return effects.of_function(library(function), library, {at: str(at) for at in range(arguments)})
