"""The capture of one thread: the callback that hears its ops, as far as they are wanted."""

from __future__ import annotations

import contextlib
import threading
from types import FrameType
from typing import Any, Callable, Iterator, Mapping, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import executions

from . import op_frames
from .audience import Audience
from .backlog import Backlog
from .eager_listeners import EagerListener, Stopwatch, Want
from .eager_ops import FROM_GRADIENT, CallSite, EagerStep, port_of
from .linking import Linker
from .own_work import HEARING, Guard, is_building
from .repeated_steps import RepeatedSteps
from .sources import Sources
from .step_cutter import StepCutter
from .step_ends import StepEnds

_GRAPHS, _EXECUTING, _NOTHING = private.STACK, executions.THREAD, Want.NOTHING


class Capture:
    """Hears the eager ops of one thread, for as long as any listener wants something.

    Other threads may call `finish`, `refresh`, `close` and `wake`.

    Args:
        listeners: Returns the listeners, the earliest first.
        callbacks: The thread's list of op callbacks, in which `hear` stands while it is needed.
        hooks: Returns a context in which TensorFlow reports what is wanted to this capture.

    Attributes:
        stopwatch: If set, this stands still while an op is heard.
    """

    def __init__(
        self,
        listeners: Callable[[], Sequence[EagerListener]],
        callbacks: list[Any],
        hooks: Callable[[Capture, Want], contextlib.ExitStack],
    ) -> None:
        self.thread, self.wants = threading.current_thread(), Want.NOTHING
        self.stopwatch: Stopwatch | None = None
        self._callbacks, self._open_hooks, self._hooks = callbacks, hooks, contextlib.ExitStack()
        self._gradient_sites: list[CallSite] = []
        self._audience = Audience(listeners)
        self._guard = Guard(self._audience)
        self._sources = Sources(Backlog(), StepEnds(), self._audience.is_outside)
        self._cutter = StepCutter(self._sources, self._audience)
        self._linker = Linker(self._sources, self._cutter.add)
        self._repeats = RepeatedSteps(self._linker, self._cutter, self._audience)

    @property
    def step(self) -> EagerStep:
        """Return the step so far."""
        self._catch_up()
        return self._sources.backlog.step

    @property
    def forward_pass(self) -> EagerStep:
        """Return the pass so far. It is still there while `entered_tape` is told."""
        self._catch_up()
        return self._cutter.forward_pass

    @property
    def trains(self) -> bool:
        """Say whether the step so far is known to have a tape or an update."""
        step = self._sources.backlog.step
        return step.began is not None or bool(step.updates)

    @property
    def inner(self) -> Mapping[str, Any]:
        """The random values inside the function that has just run, for its call to keep."""
        return self._linker.inner

    @inner.setter
    def inner(self, values: Mapping[str, Any]) -> None:
        self._linker.inner = values

    def is_in_step(self, inputs: Sequence[object]) -> bool:
        """Say whether a function that is about to get these inputs is part of an eager step."""
        if not self.wants or HEARING.is_off or is_building():
            return False
        self._catch_up()
        if self._sources.ends.tapes or self._sources.gradient_site is not None:
            return True
        ports, written = filter(None, map(port_of, inputs)), self._sources.descents
        descents = [op.descent for op, _ in ports]
        descents += [written.get(getattr(handle, "_id", None), 0) for handle in inputs]
        return any(descent & FROM_GRADIENT for descent in descents)

    def hear(
        self,
        reported: str | bytes,
        inputs: Sequence[Any],
        attrs: object,
        outputs: Sequence[Any] | None,
        name: str | None = None,
        op_name: str | None = None,
        graph: object = None,
    ) -> object:
        """Take note of an op. This is the callback, so `_working` is written out in it."""
        if graph is not None:
            return outputs  # The next callback is given what this one returns.
        if HEARING.is_off or _EXECUTING.is_busy or (_GRAPHS.stack and is_building()):
            return None
        stopwatch, repeats, made = self.stopwatch, self._repeats, outputs or ()
        if stopwatch is not None:
            stopwatch.stop()
        with self._guard.lock:
            try:
                if repeats.journal is not None and repeats.defers(reported, inputs, attrs, made):
                    return None
                HEARING.is_off = True
                if self.wants is not _NOTHING:  # Another thread may just have ended the block.
                    repeats.op(reported, inputs, attrs, made, name)
            except Exception as error:
                self._guard.fail(error)
            finally:
                HEARING.is_off = False
        if self._audience.has_heard:
            before = self._callbacks[:]
            self._settle()
            # TensorFlow is going through that list, and skips the callback that takes our place.
            if self.hear in before and self.hear not in self._callbacks:
                for skipped in before[before.index(self.hear) + 1 :][:1]:
                    skipped(reported, inputs, attrs, outputs, name)
        if stopwatch is not None:
            stopwatch.start()
        return None

    def made_constant(self, tensor: Any, given: object, name: str | None, frame: FrameType) -> None:
        with self._working():
            self._linker.constant(tensor, given, name, frame)

    def enter_scope(
        self, name: str | None, default: str | None, frame: FrameType, gives_path: bool
    ) -> None:
        with self._working():
            if self._sources.namer is not None:
                self._sources.namer.enter_scope(name, default, frame, gives_path)

    def exit_scope(self) -> None:
        with self._working():
            if self._sources.namer is not None:
                self._sources.namer.exit_scope()

    def enter_tape(self, frame: FrameType) -> None:
        """Note that a tape is about to record. If this raises, it must not."""
        site = None
        if frame.f_code.co_name == "__enter__":  # Else it only goes on, as after `stop_recording`.
            with self._working():
                site = op_frames.call_site(frame)
                self._repeats.tape(self._cutter.announce_tape, site, site)
                if self.stopwatch is not None:
                    self.stopwatch.entered_tape()
        self._count_tape(self._cutter.enter_tape, site, site)

    def exit_tape(self) -> None:
        self._count_tape(self._cutter.exit_tape, None)

    def _count_tape(self, action: Callable[..., None], *arguments: Any) -> None:
        with self._guard.lock if self.wants is _NOTHING else self._guard.working():
            self._repeats.tape(action, *arguments)

    @contextlib.contextmanager
    def differentiating(
        self, targets: Sequence[Any], sources: Sequence[Any], frame: FrameType
    ) -> Iterator[None]:
        """Note that a tape computes gradients while the context is open."""
        with self._working():
            self._repeats.tape(self._cutter.take_gradient, None, list(targets), list(sources))
        site, sites = op_frames.call_site(frame), self._gradient_sites
        sites.append(site)
        self._sources.gradient_site = site
        try:
            yield
        finally:
            sites.remove(site)  # Replicas take turns, so theirs need not be nested.
            self._sources.gradient_site = sites[-1] if sites else None

    def never_skip(self) -> None:
        """Have the listeners told of every step like this one, as there is more in it to check."""
        self._repeats.stop()

    def end_step(self) -> None:
        """End the step now if it has updated a weight, as something else is about to run."""
        with self._working():
            self._repeats.stop()
            self._cutter.end_if_updated(None)

    def finish(self, listener: EagerListener) -> None:
        """Tell a listener that is about to leave of all that has not ended by itself.

        That only reads the ops, so it is also safe where a signal has halted the hearing of one.
        """
        with self._guard.visiting() as is_at_rest:
            if Want.STEPS in listener.wants & self.wants and not self._audience.is_hearing:
                with self._guard.working(takes_lock=False):
                    self._repeats.stop()
                    self._cutter.finish(listener)
            if is_at_rest:
                self._settle()

    def refresh(self) -> None:
        """Hear as much as the listeners now want."""
        with self._guard.visiting() as is_at_rest:
            if is_at_rest:
                self._refresh()
            else:
                self.wake()

    def wake(self) -> None:
        """Have the thread look at what the listeners want, at its next op."""
        self._audience.has_heard = True

    def close(self, tells: bool = True) -> None:
        """Hear no more. If it `tells`, the listeners first hear of what has not ended."""
        try:
            for listener in self._audience.listeners() if tells else ():
                self.finish(listener)
        finally:
            self._guard.has_ended = True
            self.refresh()

    def abandon(self) -> None:
        """Close the capture of a thread that a fork has left behind, perhaps with the lock."""
        self._guard.lock = threading.RLock()
        self.close(tells=False)

    def _refresh(self) -> None:
        wants, listeners = Want.NOTHING, () if self._guard.has_ended else self._audience.listeners()
        for listener in listeners:
            if listener.wants is not _NOTHING:
                wants |= listener.wants
        if wants is self.wants is _NOTHING:  # This is each tape's cost once a step is stored.
            return
        repeats, unnamed = self._repeats, not wants & (Want.NAMES | Want.VIEWS)
        repeats.is_on = unnamed and all(one.skips_steps for one in listeners if one.wants)
        if wants != self.wants or not repeats.is_on:
            with self._guard.working():
                repeats.stop()
        if wants != self.wants:
            self._adopt(wants, listeners)

    def _adopt(self, wants: Want, listeners: Sequence[EagerListener]) -> None:
        sources, backlog, self.wants = self._sources, self._sources.backlog, wants
        naming = [one for one in listeners if Want.NAMES in one.wants & wants]
        if naming and sources.namer is None:
            sources.namer = naming[0].new_namer(self._linker.differentiated)
        elif not naming and sources.namer is not None:
            namer, sources.namer = sources.namer, None
            if self.thread is threading.current_thread():  # It lets go of its caller's frames.
                namer.close()
        if Want.VIEWS not in wants:
            backlog.hand_over()
        if not wants or (backlog.holds_ops and Want.STEPS not in wants):
            backlog.let_go()
        if not wants:
            self._cutter.restart()
        backlog.holds_ops, backlog.keeps_last = Want.STEPS in wants, Want.VIEWS in wants
        sources.wants_values = Want.VALUES in wants
        hooks, self._hooks = self._hooks, self._open_hooks(self, wants)
        if wants and self.hear not in self._callbacks:
            self._callbacks.append(self.hear)
        elif not wants and self.hear in self._callbacks:
            self._callbacks.remove(self.hear)
        hooks.close()

    def _catch_up(self) -> None:
        with self._guard.working():
            self._repeats.catch_up()

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        """Do guarded work, and then act on what the listeners have made of it."""
        with self._guard.working():
            yield
        if self._audience.has_heard:
            self._settle()

    def _settle(self) -> None:
        with self._guard.lock:
            self._audience.has_heard = False
            self._refresh()
            self._audience.raise_error()
