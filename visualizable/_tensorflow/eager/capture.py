"""The capture of one thread: the callback that hears its ops, and tells the listeners of steps."""

from __future__ import annotations

import contextlib
import sys
import threading
from types import FrameType
from typing import Any, Callable, Hashable, Iterator, Mapping, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.live.live_values import EAGER_PORT
from visualizable._tensorflow.protos import dtypes

from . import op_frames
from .backlog import Backlog
from .eager_listeners import EagerListener, Want
from .eager_ops import (
    CALL,
    FROM_GRADIENT,
    FROM_WEIGHT,
    READ,
    CallSite,
    EagerOp,
    EagerStep,
    next_serial,
)
from .linking import Linker, described, effects_of
from .step_ends import StepEnds

_INITIALISING = "initialize_variables"  # `tf.function` sets up new variables in this function.
_GRAPHS, _THREAD = private.STACK, executions.THREAD


class Capture:
    """Hears the eager ops of one thread, for as long as any listener wants something.

    Args:
        listeners: Returns the listeners, the earliest first.
        hooks: Returns a context in which TensorFlow reports what is wanted to this capture.

    Attributes:
        inner: The random values inside the function that has just run, for its call to keep.
    """

    def __init__(
        self,
        listeners: Callable[[], Sequence[EagerListener]],
        hooks: Callable[[Capture, Want], contextlib.ExitStack],
    ) -> None:
        self.thread, self.wants = threading.current_thread(), Want.NOTHING
        self.inner: Mapping[str, Any] = {}
        self._listeners, self._open_hooks, self._hooks = listeners, hooks, contextlib.ExitStack()
        self._is_busy = self._has_ended = False
        self._context = private.context.context()
        self._backlog, self._ends = Backlog(), StepEnds()
        self._linker = Linker(self._backlog, self._ends, self._is_outside)
        self._tape: int | None = None  # The outermost open tape was entered at this serial.
        self._pass = EagerStep()  # the pass so far, if steps are wanted
        self._tape_site: CallSite = ()
        self._has_told = False  # The listeners have heard something, and may want less or more.
        self._raised: BaseException | None = None  # A listener wants to stop the program.

    @property
    def is_deaf(self) -> bool:
        """Say whether what runs now is our own work, or only serves a graph that is being built."""
        return bool(self._is_busy or _GRAPHS.stack or _THREAD.is_busy)

    @property
    def step(self) -> EagerStep:
        """Return the step so far."""
        return self._backlog.step

    def is_in_step(self, inputs: Sequence[object]) -> bool:
        """Say whether a function that is about to get these inputs is part of an eager step."""
        if not self.wants or self.is_deaf:
            return False
        descents = map(self._linker.descent_of, inputs)
        is_taped = self._ends.tapes or self._linker.gradients
        return bool(is_taped or any(descent & FROM_GRADIENT for descent in descents))

    def refresh(self) -> None:
        """Hear as much as the listeners now want."""
        wants, listeners = Want.NOTHING, () if self._has_ended else self._listeners()
        for listener in listeners:
            wants |= listener.wants
        if wants == self.wants:
            return
        linker, backlog, self.wants = self._linker, self._backlog, wants
        if Want.NAMES in wants and linker.namer is None:
            naming = next(one for one in listeners if Want.NAMES in one.wants)
            linker.namer = naming.new_namer(linker.differentiated)
        elif Want.NAMES not in wants and linker.namer is not None:
            namer, linker.namer = linker.namer, None
            namer.close()
        if Want.VIEWS not in wants:
            backlog.hand_over()
        if not wants:
            self._restart()
        backlog.holds_ops, backlog.keeps_last = Want.STEPS in wants, Want.VIEWS in wants
        linker.wants_values = Want.VALUES in wants
        hooks, self._hooks = self._hooks, self._open_hooks(self, wants)
        hooks.close()

    def __call__(
        self,
        kind: str | bytes,
        inputs: Sequence[Any],
        attrs: object,
        outputs: Sequence[Any] | None,
        name: str | None = None,
        op_name: str | None = None,
        graph: object = None,
    ) -> object:
        if graph is not None:
            return outputs  # The next callback is given what this one returns.
        if self._is_busy or _GRAPHS.stack or _THREAD.is_busy:
            return None
        self._is_busy = True
        try:
            frame = op_frames.op_function(sys._getframe(1))
            for op in self._link(kind, inputs, attrs, outputs or (), name, frame):
                self._add(op)
        except Exception as error:
            self._fail(error)
        finally:
            self._is_busy = False
        if self._has_told:
            self._settle()
        return None

    def _link(
        self,
        reported: str | bytes,
        inputs: Sequence[Any],
        attrs: object,
        outputs: Sequence[Any],
        name: str | None,
        frame: FrameType,
    ) -> Sequence[EagerOp]:
        linker, kind = self._linker, op_frames.op_type(reported)
        if kind is None:
            made = linker.call(inputs, frame)
        elif kind.is_left_out:
            linker.left_out(kind, outputs, frame)
            return ()
        elif kind.is_write and linker.is_first_value(inputs[0]):
            return ()
        else:
            made = linker.op(kind, inputs, attrs, frame)
        if not made:
            return ()
        op = made[-1]
        op.scope = self._context.scope_name
        for number, tensor in enumerate(outputs):
            setattr(tensor, EAGER_PORT, (op, number))
        if linker.namer is not None:
            op.outputs = list(map(described, outputs))
            linker.namer.name_op(op, name, frame)
        if linker.wants_values:
            self._hold(op, kind, inputs, outputs)
        return made

    def _hold(
        self,
        op: EagerOp,
        kind: op_frames.OpType | None,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        """Keep the outputs that a second run would not give, and those that a pass leaves."""
        backlog, is_training = self._backlog, self._ends.is_training
        if kind is None:
            op.inner, self.inner = self.inner, {}
            found = effects_of(str(op.function.cached_definition.signature.name), len(inputs))
            is_held = bool(found.unfetchable or (found.unrepeatable and not op.inner))
            is_held |= backlog.keeps_last and found.writes
        else:
            is_held = not kind.is_repeatable or op.type == READ
            is_held |= backlog.keeps_last and op.type.startswith("ResourceGather")
        op.is_fed = is_held and op.type != READ
        for number, tensor in enumerate(outputs) if is_held else ():
            if tensor._datatype_enum() not in dtypes.NO_VALUE:
                backlog.hold(op, number, tensor, op.is_fed and not is_training)
        results = self._pass.results
        for port in op.inputs if results else ():
            results.pop(port, None)
        if backlog.holds_ops and op.descent and not is_training and op.type != READ:
            results.update(((op, number), tensor) for number, tensor in enumerate(outputs))

    def made_constant(self, tensor: Any, given: object, name: str | None, frame: FrameType) -> None:
        """Note a constant, which no callback reports."""
        namer = self._linker.namer
        if namer is not None and (name is not None or not op_frames.converts_for_op(frame)):
            with self.working():
                op = self._linker.constant(tensor, given, frame)
                op.site, op.is_gradient = op_frames.call_site(frame)[0], self._linker.gradients > 0
                setattr(tensor, EAGER_PORT, (op, 0))
                namer.name_op(op, name, frame)
                self._add(op)
            self._settle()

    def enter_scope(
        self, name: str | None, default: str | None, frame: FrameType, gives_path: bool
    ) -> None:
        namer = self._linker.namer
        if namer is not None and not self.is_deaf:
            with self.working():
                namer.enter_scope(name, default, frame, gives_path)

    def exit_scope(self) -> None:
        namer = self._linker.namer
        if namer is not None and not self.is_deaf:
            with self.working():
                namer.exit_scope()

    def enter_tape(self, frame: FrameType) -> None:
        """Note that a tape begins to record."""
        self._ends.tapes += 1
        if self._ends.tapes == 1:
            site = op_frames.call_site(frame)[0]
            self._tell("entered_tape", site)
            self._settle()
            self._tape, self._tape_site, self._pass = next_serial(), site, EagerStep()
            self._note_tape()

    def _note_tape(self) -> None:
        if self._tape is not None and self.wants:
            if not self._ends.is_updated:  # Else it may yet turn out to be the next step's.
                self.step.tapes.add(self._tape_site)
            if self.step.began is None:
                self._backlog.begin_training(self._tape)

    def exit_tape(self) -> None:
        self._ends.tapes = max(self._ends.tapes - 1, 0)
        if not self._ends.tapes and self._tape is not None:
            self._tape = None
            if self.wants:
                self.step.tapes.add(self._tape_site)

    @contextlib.contextmanager
    def differentiating(self, targets: Sequence[Any], sources: Sequence[Any]) -> Iterator[None]:
        """Note that a tape computes gradients while the context is open."""
        handles = (source for source in sources if source._datatype_enum() in dtypes.NO_VALUE)
        self._ends.differentiated(handle._id for handle in handles)
        for target in targets if self._backlog.holds_ops else ():
            port = getattr(target, EAGER_PORT, None)
            if port is not None and port[0].step is self._backlog.token:
                self.step.results[port] = target if self._linker.wants_values else None
        self._linker.gradients += 1
        try:
            yield
        finally:
            self._linker.gradients -= 1

    def _add(self, op: EagerOp) -> None:
        """Add an op to its step, after ending the last step if the op shows that to be over."""
        is_due = self._backlog.add(op)
        if op.descent & FROM_WEIGHT:
            if op.type == CALL or not op.written:
                self._note_reads(op)
            if op.written:
                self._note_writes(op)
        if self._backlog.holds_ops and not self._ends.is_training:
            self._pass.ops.append(op)
        if is_due:
            self._sweep(op)

    def _note_reads(self, op: EagerOp) -> None:
        ends = self._ends
        place: Hashable = op.site if op.function is None else (op.site, op.function.name)
        for source, _ in op.inputs:
            if source.is_weight and not op.is_gradient:
                ends_pass = ends.ends_pass(place, source.tensor_id)
                if ends.ends_step(place, source.tensor_id) or (ends_pass and ends.is_updated):
                    self._end_step(op)
                if ends_pass:
                    self._end_pass(op)
                ends.read(place, source.tensor_id)

    def _note_writes(self, op: EagerOp) -> None:
        weights = [source for source in op.written if source.is_weight]
        if weights and op.type == CALL and not op.descent & FROM_GRADIENT:
            if _INITIALISING not in str(op.function.name):
                self._end_if_updated(op)
                self._tell("trained_in_graph")
            return
        values = (source for source, _ in op.inputs if source.handle is None or op.type == CALL)
        descent = 0
        for source in values if weights else ():
            descent |= source.descent
        # Keras 2 marks the state of an RNN as trainable.
        is_learned = bool(descent & FROM_GRADIENT or op.type == CALL) or (
            bool(descent) and not op_frames.is_in_layer(op.site)
        )
        if any([self._ends.wrote(source.tensor_id, is_learned) for source in weights]):
            self.step.updates.append(op)
            self._pass = EagerStep()

    def _sweep(self, newest: EagerOp) -> None:
        backlog, namer = self._backlog, self._linker.namer
        alive = backlog.sweep()
        if backlog.is_full and self._ends.is_updated and not self._ends.is_training:
            self._end_step(newest)
            alive = backlog.sweep()
        if backlog.is_full:
            self._tell("overflowed", self.step)
            backlog.drop()
            self._pass, alive = EagerStep(), []
        if namer is not None:
            namer.keep_only(alive)

    def _end_step(self, newest: EagerOp | None) -> None:
        step = self.step
        going_on = self._backlog.split(step.updates[-1].serial, self._tape, newest)
        kept = set(going_on)
        self._pass.ops = [op for op in self._pass.ops if op in kept]
        self._pass.results = {at: one for at, one in self._pass.results.items() if at[0] in kept}
        self._tell("ended_step", step)
        self._restart(going_on)
        if self._linker.namer is not None:
            self._linker.namer.end_step()

    def _end_pass(self, newest: EagerOp | None) -> None:
        """Tell of a pass. Its ops are dropped unless they are named, for a step may use them."""
        ended, self._pass = self._pass, EagerStep()
        self._ends.begin_pass()
        ended.results = {at: one for at, one in ended.results.items() if at[0] is not newest}
        last = max((op.serial for op in ended.ops if op.descent), default=None)
        if last is None:
            return
        self._pass.ops = [op for op in ended.ops if op.serial > last]
        ended.ops = [op for op in ended.ops if op.serial <= last]
        self._tell("ended_pass", ended)
        if self._linker.namer is None and self.step.began is None:
            self._backlog.restart(op for op in self._backlog.ops() if op.serial > last)

    def end_step(self) -> None:
        """End the step now if it has updated a weight, as something else is about to run."""
        with self.working():
            self._end_if_updated(None)
        self._settle()

    def _end_if_updated(self, newest: EagerOp | None) -> None:
        if self._ends.is_updated and self.wants:
            self._end_step(newest)

    def finish(self, listener: EagerListener) -> None:
        """Tell a listener that is about to leave of all that has not ended by itself."""
        if Want.STEPS in listener.wants and self.wants and not self._is_busy:
            with self.working():
                self._end_if_updated(None)
                self._end_pass(None)
                self._tell("finished", self.step, only=listener)
            self._settle()

    def close(self) -> None:
        """Finish for all listeners, and hear no more. The thread has ended."""
        for listener in self._listeners():
            self.finish(listener)
        self._has_ended = True
        self.refresh()

    def _restart(self, going_on: Sequence[EagerOp] = ()) -> None:
        self._backlog.restart(going_on)
        self._ends.restart()
        self._linker.restart()
        self._note_tape()
        if not going_on:
            self._pass = EagerStep()

    def _is_outside(self, array: object) -> bool:
        return any(listener.is_outside(array) for listener in self._listeners())

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Do some of our own work unheard. A fault in it ends the capture, and not the program."""
        was_busy, self._is_busy = self._is_busy, True
        try:
            yield
        except Exception as error:
            self._fail(error)
        finally:
            self._is_busy = was_busy

    @contextlib.contextmanager
    def unheard(self) -> Iterator[None]:
        was_busy, self._is_busy = self._is_busy, True
        try:
            yield
        finally:
            self._is_busy = was_busy

    def _fail(self, error: Exception) -> None:
        self._has_ended = True
        self._tell("failed", error)

    def _tell(self, event: str, *arguments: object, only: EagerListener | None = None) -> None:
        """Tell the listeners of an event. An error of theirs waits until our own work is done."""
        self._has_told = True
        with self.unheard(), private.stop_recording():
            for listener in [only] if only else self._listeners():
                try:
                    getattr(listener, event)(*arguments)
                except BaseException as error:
                    self._raised = self._raised or error

    def _settle(self) -> None:
        if self._has_told:
            self._has_told = False
            self.refresh()
        if self._raised is not None:
            try:
                raise self._raised
            finally:
                self._raised = None
