"""Turns each callback into an `EagerOp`, and finds out where each of its inputs comes from."""

from __future__ import annotations

import functools
import weakref
from types import FrameType
from typing import Any, Callable, Mapping, Sequence, Tuple

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import function_copies
from visualizable._tensorflow.live import effects, variable_objects
from visualizable._tensorflow.live.live_values import EAGER_PORT
from visualizable._tensorflow.protos.dtypes import NO_VALUE, RESOURCE
from visualizable._tensorflow.types import Tensor

from . import op_frames
from .eager_ops import (
    CALL,
    FROM_GRADIENT,
    INPUT,
    READ,
    CallSite,
    EagerOp,
    EagerPort,
    next_serial,
)
from .held_values import size_of
from .op_frames import Given, OpType, call_site
from .sources import Sources, described, note_variable, state_of

# An op's call site and name scope, whether it is of a gradient, and its forward op's attributes.
Where = Tuple[CallSite, str, bool, object]
_BACKWARD = "backward_function_name"


class Linker:
    """Makes the ops of one thread, and gives each to `add` with its outputs and its reads.

    Attributes:
        inner: The random values inside the function that has just run, for its call to keep.
    """

    def __init__(self, sources: Sources, add: Callable[..., None]) -> None:
        self._sources, self._backlog, self._ends = sources, sources.backlog, sources.ends
        self._add, self._context = add, private.context.context()
        self.inner: Mapping[str, Any] = {}

    def differentiated(self, attrs: object) -> EagerOp | None:
        """Return the op whose attributes a tape has kept. All ops that have none share them."""
        op = self._taped(id(attrs)) if attrs else None
        return op if op is not None and op.attrs is attrs else None

    def _taped(self, key: object) -> EagerOp | None:
        known = self._sources.taped.get(key)
        return known() if known else None

    def locate(self, frame: FrameType) -> Where:
        """Read from the frames of a running op what `link` needs to know of them."""
        if self._sources.gradient_site is None:
            return call_site(frame), self._context.scope_name, False, None
        site, forward_attrs = op_frames.site_in_gradient(frame, self._sources.gradient_site)
        return site, self._context.scope_name, True, forward_attrs

    def link(
        self,
        kind: OpType,
        inputs: Sequence[Any],
        attrs: object,
        outputs: Sequence[Any],
        where: Where,
        given: Given | None,
        name: str | None = None,
        frame: Any = None,
    ) -> None:
        """Add an op. It has a `frame` while it runs, and later only what it was `given`."""
        sources, backlog = self._sources, self._backlog
        if kind.is_left_out:
            return self._leave_out(outputs, where[0], frame)
        ports: list[EagerPort] = []
        op = EagerOp(kind.name, ports, attrs)
        if op.type == CALL and not _find_function(op, frame):
            return
        op.site, op.scope, is_gradient, forward_attrs = where
        descent = 0
        if is_gradient:
            op.is_gradient, descent = True, FROM_GRADIENT
            op.forward = self.differentiated(forward_attrs)
        token, updates = backlog.token, backlog.step.updates
        reads: list[EagerOp] = []
        tape = sources.tape if self._ends.tapes else 0
        for tensor in inputs:
            port = getattr(tensor, EAGER_PORT, None)
            if port is not None and port[0].step is token:
                source = port[0]
                is_early = source.serial < tape or source.is_kept != backlog.keeps_last
                if is_early or updates or not source.descent:
                    self._may_become_input(port, tensor, frame)
            elif tensor._datatype_enum() == RESOURCE:
                source = sources.resource(tensor, frame)
                port, descent = (source, 0), descent | sources.descents.get(source.tensor_id, 0)
            else:
                if given is None and port is None and not op_frames.holds(frame, tensor):
                    given = op_frames.given_inputs(kind, frame)
                is_known = port is None and given is not None and len(given) == len(inputs)
                argument = given[len(ports)] if given and is_known else ("", tensor)
                source = self._unheard(tensor, port, argument, op.site, frame)
                port, op.serial = (source, 0), next_serial()  # It comes after its sources.
                if source.type == READ:
                    reads.append(source)
            descent |= source.descent
            ports.append(port)
        op.descent = descent
        if self._ends.tapes:
            op.is_taped, sources.taped[id(attrs)] = True, weakref.ref(op)
        for number, tensor in enumerate(outputs):
            setattr(tensor, EAGER_PORT, (op, number))
        if kind.has_state:
            self._note_state(op, kind, inputs, outputs)
        if sources.namer is not None or sources.wants_values:
            op.outputs = list(map(described, outputs))
        if sources.namer is not None:
            sources.namer.name_op(op, name, frame)
        self._add(op, outputs, reads)

    def _leave_out(self, outputs: Sequence[Any], site: CallSite, frame: FrameType) -> None:
        """Make an input of each tensor that an op gives which is in no graph, such as a batch."""
        for tensor in outputs:
            if tensor._datatype_enum() not in NO_VALUE:
                op = self._sources.new(INPUT, tensor, site)
                if self._sources.namer is not None:
                    self._sources.namer.name_source(op, frame)
                setattr(tensor, EAGER_PORT, (op, 0))
                self._add(op)

    def constant(self, tensor: Any, given: object, name: str | None, frame: FrameType) -> None:
        """Add a constant, which no callback reports. Without names, it becomes an input."""
        namer = self._sources.namer
        if namer is not None and (name is not None or not op_frames.converts_for_op(frame)):
            op = self._sources.constant(tensor, given, call_site(frame), frame)
            op.is_gradient = self._sources.gradient_site is not None
            setattr(tensor, EAGER_PORT, (op, 0))
            namer.name_op(op, name, frame)
            self._add(op)

    def _unheard(
        self,
        tensor: Any,
        port: EagerPort | None,
        argument: tuple[str, Any],
        site: CallSite,
        frame: FrameType,
    ) -> EagerOp:
        """Return the source of an input that no op of the step has made."""
        sources, (name, value) = self._sources, argument
        if type(value) is private.EagerTensor:
            return sources.outside(tensor, port, site, frame)
        make = sources.read if op_frames.is_variable(value) else sources.argument
        source = make(tensor, value, site, frame)
        if sources.namer is not None:
            sources.namer.name_part(source, name)
        return source

    def _may_become_input(self, port: EagerPort, tensor: Any, frame: FrameType) -> None:
        """Keep the name and the value of a tensor whose op may turn out to be outside the step."""
        (op, number), sources, backlog = port, self._sources, self._backlog
        is_needed = backlog.holds_ops
        if backlog.keeps_last and not op.is_kept:  # It ran before the record began.
            is_needed = True
        elif op.descent:
            # It may be carried over from before the last update, or have been prepared for a tape.
            updates, is_taping = backlog.step.updates, self._ends.tapes > 0
            is_carried = bool(updates) and op.serial < updates[-1].serial
            if is_carried and (is_taping or not op.descent & FROM_GRADIENT):
                is_needed = True
            elif not (is_taping and op.serial < sources.tape):
                return
        if is_needed and sources.wants_values and number not in op.values:
            if tensor._datatype_enum() not in NO_VALUE:
                sources.hold(op, number, tensor)
        namer = sources.namer
        if namer is None or sources.gradient_site is not None or number in op.labelled:
            return
        if op.type == INPUT or not op.note or not namer.is_in_statement(op, frame):
            label = namer.label(tensor, frame) or op.labels.get(number, "")
            op.labels, op.labelled = {**op.labels, number: label}, (*op.labelled, number)

    def _note_state(
        self, op: EagerOp, kind: OpType, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        """Note what an op reads and writes, and keep what a second run of it would not give."""
        sources, keeps_last = self._sources, self._backlog.keeps_last
        if op.type == READ:
            op.version = state_of(inputs[0]).writes
            if sources.wants_values and outputs[0]._datatype_enum() not in NO_VALUE:
                sources.hold_read(op, outputs[0])
            return
        if op.type == CALL:
            found = self._note_call(op)
            is_fed = bool(found.unfetchable or (found.unrepeatable and not op.inner))
            is_fed |= keeps_last and found.writes
        else:
            if kind.is_write:
                self._write(op, [0])
            is_fed = not kind.is_repeatable or keeps_last
        if is_fed and sources.wants_values:
            op.is_fed = True
            for number, tensor in enumerate(outputs):
                if tensor._datatype_enum() not in NO_VALUE:
                    sources.hold(op, number, tensor)

    def _note_call(self, op: EagerOp) -> effects.Effects:
        definition = op.function.cached_definition
        name = definition.signature.name
        found = effects_of(name, len(op.inputs))
        op.inner, self.inner = self.inner, {}
        self._sources.count(op, sum(map(size_of, op.inner.values())))
        self._write(op, [int(at) for at in found.trained])
        if _BACKWARD in definition.attr:
            self._sources.taped[definition.attr[_BACKWARD].s.decode()] = weakref.ref(op)
        if op.is_gradient and op.forward is None:
            last = self._taped(name)  # One function may have been called several times.
            calls = (one for one, _ in op.inputs if last and one.function is last.function)
            op.forward = next(calls, last)
        if self._backlog.keeps_last:
            held = (source for source, _ in op.inputs if source.variable is not None)
            self._sources.hold_snapshots(op, {one: read_now(one.variable) for one in held})
        return found

    def _write(self, op: EagerOp, positions: Sequence[int]) -> None:
        descents = self._sources.descents
        op.written = [op.inputs[at][0] for at in positions if op.inputs[at][0].handle is not None]
        for source in op.written:
            state_of(source.handle).writes += 1
            if op.descent:
                descents[source.tensor_id] = descents.get(source.tensor_id, 0) | op.descent


def _find_function(op: EagerOp, frame: FrameType) -> bool:
    """Give a call its function, and say whether that was found."""
    op.function, graph = op_frames.called_function(frame)
    op.traced = None if graph is None else weakref.ref(graph)
    for variable in variable_objects.used_by(graph) if graph else ():
        for part in effects.components(variable_objects.plain(variable)):
            if op_frames.is_variable(part):
                note_variable(part)
    return op.function is not None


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
