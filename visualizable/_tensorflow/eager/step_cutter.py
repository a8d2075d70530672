"""Cuts the ops of one thread into training steps and forward passes, by the rules of `StepEnds`."""

from __future__ import annotations

import dataclasses
from typing import Any, Hashable, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.protos import dtypes

from . import held_values, op_frames, passes, step_ends
from .audience import Audience
from .eager_listeners import EagerListener
from .eager_ops import (
    CALL,
    FROM_GRADIENT,
    FROM_WEIGHT,
    CallSite,
    EagerOp,
    EagerStep,
    next_serial,
    port_of,
)
from .sources import Sources
from .tensor_loops import TensorLoop

_INITIALISING = "initialize_variables"  # `tf.function` sets up new variables in this function.


class StepCutter:
    """Adds each op to its step and its pass, and tells the listeners as those end.

    Attributes:
        forward_pass: The ops outside any training since the last pass, if steps are wanted.
        endings: For each step that a read has ended, the serials of what has begun the next, and
            None for any other end of a step or a pass. Its reader empties it.
        left: The serial and the output of each tensor that the last step has left or set aside.
    """

    def __init__(self, sources: Sources, audience: Audience) -> None:
        self._sources, self._audience = sources, audience
        self._backlog, self._ends = sources.backlog, sources.ends
        self.forward_pass = EagerStep()
        self.endings: list[list[int] | None] = []
        self.left: list[tuple[int, int]] = []
        self._tape_site: CallSite = ()  # The latest outermost tape was entered here.
        self._taped = EagerStep()  # It has recorded this since its last gradient.
        self._told: list[EagerListener] = []  # These have heard of the step before its end.
        self._loop = TensorLoop()

    def add(self, op: EagerOp, outputs: Sequence[Any] = (), reads: Sequence[EagerOp] = ()) -> None:
        """Add an op after its own `reads` of variables, and end the last step if it shows that."""
        backlog, ends = self._backlog, self._ends
        for read in reads:
            backlog.add(read)
        is_due = backlog.add(op)
        if op.descent & FROM_WEIGHT:
            if not op.is_gradient:
                for reader in (*reads, op) if op.type == CALL or not op.written else reads:
                    for source, _ in reader.inputs:
                        if source.is_weight:
                            self._note_read(op, source.tensor_id)
            if op.written:
                self._note_writes(op)
        has_values = self._sources.wants_values and backlog.holds_ops and not op.is_gradient
        if ends.tapes:
            if has_values and not op.written:
                passes.note_unused(self._taped, op, outputs)
        elif backlog.holds_ops and (not ends.is_pending or (has_values and not op.written)):
            self.forward_pass.ops += (*reads, op)
            if has_values and op.descent:
                passes.note_unused(self.forward_pass, op, outputs)
                if self._loop.tapes and op.descent & FROM_GRADIENT:
                    passes.note_unused(self._loop.carried, op, outputs)
                if not op.descent & FROM_GRADIENT or self._loop.tapes:
                    backlog.bytes_left -= held_values.size_of_results(outputs)
        if backlog.bytes_left < 0:
            backlog.trim(self._sources.tape, [self.forward_pass, self._loop.carried])
        if is_due:
            self._sweep(op)

    def _note_read(self, op: EagerOp, weight: Hashable) -> None:
        ends = self._ends
        place: Hashable = op.site
        if op.function is not None:  # A retrace changes only the number that ends its name.
            place = op.site, str(op.function.name).rstrip("'0123456789_")
        ends_pass = ends.ends_pass(place, weight)
        if ends.ends_step(place, weight) or (ends_pass and ends.is_updated):
            self._end_step(op)
            began = self._backlog.step.began or op.serial
            self.endings[-1] = [began, *(one.serial for one in self._backlog.ops())]
        if ends_pass:
            self._end_pass()
        ends.read(place, weight)

    def _note_writes(self, op: EagerOp) -> None:
        weights = [source.tensor_id for source in op.written if source.is_weight]
        if not weights:
            return
        if op.type == CALL and not op.descent & FROM_GRADIENT:
            if _INITIALISING not in str(op.function.name):
                self.end_if_updated(op)
                self._audience.tell("trained_in_graph")
            return
        descents = [source.descent for source, _ in op.inputs if source.handle is None]
        is_learned = op.type == CALL or any(descent & FROM_GRADIENT for descent in descents)
        # Keras 2 marks the state of an RNN as trainable.
        is_learned = is_learned or (any(descents) and not op_frames.is_in_layer(op.site))
        updated = [one for one in weights if self._ends.wrote(one, is_learned, op.site)]
        if updated:
            self._loop.restart()
            self._backlog.step.updates.append(op)
            for unused in (self.forward_pass.results, self._taped.results):
                self._backlog.step.aside.update(passes.of_weights(unused))
            self.forward_pass = EagerStep()
            self._taped.results.clear()
        for weight in updated:  # What reads it from now on has used no gradient.
            self._sources.descents.pop(weight, None)

    def announce_tape(self, site: CallSite) -> None:
        """Tell the listeners of a tape that is about to record, if it is the outermost."""
        if not self._ends.tapes:
            if site in self._loop.tapes:
                self._audience.tell("ended_iteration", self._loop.iteration(self._backlog.step))
                self.restart()
                self.endings.append(None)
                self._loop.has_repeated = True
                if self._sources.namer is not None:
                    self._sources.namer.end_step()
            self._audience.tell("entered_tape", site)

    def enter_tape(self, site: CallSite | None) -> None:
        """Note that a tape begins to record at a site, or for None that it resumes."""
        self._ends.tapes += 1
        if self._ends.tapes == 1 and site is not None:
            self._ends.begin_tape(site)
            self._sources.tape, self._tape_site = next_serial(), site
            if self._ends.is_updated:
                self._backlog.step.left = self.forward_pass.results
            self.forward_pass = EagerStep()
            self._note_tape()

    def exit_tape(self) -> None:
        self._ends.tapes -= 1
        if not self._ends.tapes and self._backlog.holds_ops and self._tape_site:
            self._backlog.step.tapes.add(self._tape_site)
        if not self._ends.tapes and self._taped.results:
            self._taped.began, self._taped.tapes = self._sources.tape, {self._tape_site}
            self._backlog.step.undifferentiated.append(self._taped)
            self._backlog.bytes_left -= held_values.size_of_results(self._taped.results.values())
            self._taped = EagerStep()

    def _note_tape(self) -> None:
        step = self._backlog.step
        if self._backlog.holds_ops or self._backlog.keeps_last:
            if not self._ends.is_updated:  # Else it may yet turn out to be the next step's.
                step.tapes.add(self._tape_site)
            if step.began is None:
                self._backlog.begin_training(self._sources.tape)

    def take_gradient(self, targets: Sequence[Any], sources: Sequence[Any]) -> None:
        """Note that a tape is about to differentiate."""
        tensors = (source for source in sources if type(source) is private.EagerTensor)
        handles = [one._id for one in tensors if one._datatype_enum() in dtypes.NO_VALUE]
        backlog, ports = self._backlog, list(map(port_of, targets))
        unused, self._taped.results = self._taped.results, {}
        for op, _ in filter(None, ports):
            unused.update(passes.take_tape_of(op, backlog.step.undifferentiated))
        if self._ends.ended_at_tape(handles):
            self._end_step(None, is_taped=True)
        backlog.step.aside.update(passes.of_weights(unused))
        self._ends.differentiated(handles)
        backlog.bytes_left -= held_values.size_of_results(targets)
        if backlog.holds_ops and not (backlog.keeps_last or self._ends.has_trained):
            self._loop.differentiated(self._tape_site, [op for op, _ in filter(None, ports)])
        else:
            self._loop.restart()
        for target, port in zip(targets, ports) if backlog.holds_ops else ():
            if port is not None and port[0].step is backlog.token:
                backlog.step.results[port] = target if self._sources.wants_values else None

    def end_if_updated(self, newest: EagerOp | None) -> None:
        """End the step if it has updated a weight, as something else begins."""
        if self._ends.is_updated:
            self._end_step(newest)

    def _parted(self, newest: EagerOp | None, is_taped: bool) -> tuple[EagerStep, list[EagerOp]]:
        """Return the step that has updated a weight, and the ops that prepare the next."""
        step, tape = self._backlog.step, self._sources.tape if is_taped else None
        ops, going_on = step_ends.split(self._backlog.ops(), step.updates[-1].serial, tape, newest)
        left = passes.floats_of(ops, {**step.left, **self.forward_pass.results})
        return dataclasses.replace(step, ops=ops, left=left), going_on

    def _end_step(self, newest: EagerOp | None, is_taped: bool = False) -> None:
        is_taped = is_taped or self._ends.tapes > 0
        step, going_on = self._parted(newest, is_taped)
        self.forward_pass = passes.within(self.forward_pass, going_on)
        self.left = [(op.serial, number) for op, number in (*step.left, *passes.aside(step))]
        untold = [one for one in self._audience.listeners() if one not in self._told]
        self._audience.tell("ended_step", step, only=untold)
        self.restart(going_on)
        self.endings.append(None)
        if is_taped:
            self._note_tape()
        if self._sources.namer is not None:
            self._sources.namer.end_step()

    def skip_step(self, tapes: int) -> None:
        """End a step whose ops were not added, and in which so many more tapes began than ended."""
        self._audience.tell("skipped_step")
        self.restart()
        self._ends.tapes += tapes
        if self._ends.tapes:
            self._note_tape()

    def _end_pass(self) -> None:
        """Tell of a pass. Its ops are dropped unless they are named, for a step may use them."""
        ended, self.forward_pass = passes.cut(self.forward_pass)
        self._ends.begin_pass()
        self.endings.append(None)
        if ended.ops:
            self._audience.tell("ended_pass", ended)
            backlog, last = self._backlog, ended.ops[-1].serial
            if self._sources.namer is None and backlog.step.began is None:
                backlog.restart([op for op in backlog.ops() if op.serial > last])
                self._sources.sweep()

    def finish(self, listener: EagerListener) -> None:
        """Tell one listener of all that has not ended by itself. For the others it goes on."""
        if listener in self._told:
            return
        rest, forward_pass = self._backlog.step, self.forward_pass
        if rest.updates:
            self._told.append(listener)
            step, going_on = self._parted(None, self._ends.tapes > 0)
            rest, forward_pass = EagerStep(going_on), passes.within(forward_pass, going_on)
            self._audience.tell("ended_step", step, only=[listener])
        elif self._loop.tapes and self._loop.has_repeated:
            self._told.append(listener)
            self._audience.tell("ended_iteration", self._loop.iteration(rest), only=[listener])
            rest = forward_pass = EagerStep()
        ended = passes.cut(forward_pass)[0]
        if ended.ops:
            self._audience.tell("ended_pass", ended, only=[listener])
        self._audience.tell("finished", rest, only=[listener])

    def restart(self, going_on: Sequence[EagerOp] = ()) -> None:
        """Begin the next step with some ops, and forget the others."""
        self._backlog.restart(going_on)
        self._ends.restart()
        self._sources.descents.clear()
        self._sources.sweep()
        self._told = []
        self._loop.restart()
        self._taped = passes.within(self._taped, going_on)
        if not going_on:
            self.forward_pass = EagerStep()

    def _sweep(self, newest: EagerOp) -> None:
        backlog, namer = self._backlog, self._sources.namer
        alive = backlog.sweep()
        if backlog.is_full and self._ends.is_updated and not self._ends.is_training:
            self._end_step(newest)
            alive = backlog.sweep()
        if backlog.is_full:
            self._audience.tell("overflowed", backlog.step)
            backlog.drop()
            self._loop.restart()
            self.forward_pass, self._taped, alive = EagerStep(is_whole=False), EagerStep(), []
        self._sources.sweep()
        if namer is not None:
            namer.keep_only(alive)
