"""The listener that counts a program's eager steps and passes, and has them checked."""

from __future__ import annotations

import contextlib
import sys
from itertools import islice
from typing import Callable, Sequence

import tensorflow.compat.v1 as tf

from visualizable._graph.execution.nan.bad_elements import has_bad
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.eager.eager_listeners import (
    MOST_OPS,
    Differentiated,
    EagerListener,
    Namer,
    Want,
)
from visualizable._tensorflow.eager.eager_ops import (
    CallSite,
    EagerStep,
)
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.hooks.executions import Execution, Listener
from visualizable._tensorflow.keras.fit_ends import FIT_ENDS
from visualizable._tensorflow.live import purposes
from visualizable._tensorflow.types import Tensor, Variable
from visualizable._tools.watch.named_steps import NamedSteps, site_of_pass

from . import epochs
from .checks import Checks
from .eager_cases import Turn
from .eager_changes import variables_in
from .eager_checks import IN_PASS, EagerChecks
from .judge import Ending
from .searched_ops import computes_with_weights
from .step_state import as_array, has_floats, is_resource

_UNAPPLIED = "in eager code that updates no weight,"
_BETWEEN = "in eager code"
# After so many skipped batches, a scale is not yet so small that it rounds the gradients to 0.
_PATIENCE = 20
_ASLEEP = "eager code after a tf.function that trains was not looked at, up to the next tape"
_IN_FIT = "eager code inside fit, such as a callback's, was not looked at"
_TOO_LONG = f"eager code ran over {MOST_OPS:,} ops without ending a step or a pass"


class EagerKeeper(EagerListener, Listener):
    """Watches eager code. It sleeps once a function trains alone, until a tape or `fit`'s end."""

    skips_steps = True

    def __init__(self, checks: Checks) -> None:
        self._checks, self._names = checks, NamedSteps()
        self._is_asleep = self._is_finishing = self._is_over = False
        self._is_calling = self._is_taped = self._is_tape_new = False
        self._has_claimed = False  # The last function that ran was part of an eager step.
        self._in_fit = contextlib.ExitStack()
        self._start_afresh()
        checks.on_fork.append(self._start_afresh)

    def _start_afresh(self) -> None:
        self._eager = EagerChecks(self._checks, self._names)
        self._patience = _PATIENCE
        self._waiting: dict[object, EagerStep] = {}  # A thread's pass waits for the step before.
        self._gradients: dict[object, list[Tensor]] = {}  # Each thread's last, and a bad one.

    @property
    def wants(self) -> Want:  # type: ignore[override]
        if self._is_asleep or (self._checks.has_failed and self._checks.limit is None):
            return Want.NOTHING
        return (
            Want.STEPS | (Want.VALUES if self._keeps_values else Want.NOTHING) | self._names.wants
        )

    @property
    def _is_near_limit(self) -> bool:
        """When a step is known to have ended, the next has begun."""
        checks = self._checks
        return checks.limit is not None and checks.counter.count + 2 >= checks.limit

    @property
    def _keeps_values(self) -> bool:
        checks = self._checks
        return not (self._is_asleep or checks.has_failed) and (
            checks.finds_nan or self._is_near_limit
        )

    def new_namer(self, differentiated: Differentiated) -> Namer:
        return self._names.new_namer(differentiated)

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        capture = None if self._is_asleep else op_hooks.current()
        if capture is None:
            return run()
        is_function = execution.session is None
        self._has_claimed = is_function and capture.is_in_step(execution.values)
        execution.is_in_eager_step = self._has_claimed
        if not self._has_claimed:
            self._is_calling = True
            try:
                capture.end_step()
            finally:
                self._is_calling = False
        if is_function and self._keeps_values:
            execution.wants_unrepeatable = True
            if execution.signature.effects.writes:
                self._eager.state.keep(filter(is_resource, execution.values))
        run()
        if is_function:
            capture.inner = execution.unrepeatable

    def taking_gradient(self, sources: object) -> None:
        if self._keeps_values:
            self._eager.state.keep(variable._handle for variable in variables_in(sources))

    def took_gradient(self, gradients: object) -> None:
        if self._checks.finds_nan and self._keeps_values and not executions.THREAD.is_busy:
            capture = op_hooks.current()
            earlier = (one for one in self._gradients.get(capture, ()) if has_bad(as_array(one)))
            tensors = tf.nest.flatten(gradients, expand_composites=True)
            self._gradients[capture] = [*islice(earlier, 1), *filter(has_floats, tensors)]

    def writing(self, variable: Variable | None) -> None:
        if not self._keeps_values or executions.THREAD.is_busy:
            return
        handle, eager = getattr(variable, "_handle", None), self._eager
        if variable is None:
            eager.state.checked.clear()
        elif isinstance(handle, private.EagerTensor):
            capture = self._checks.finds_nan and eager.would_hide(handle) and op_hooks.current()
            if capture:
                capture.end_step()
                self._check_lone(capture.forward_pass)
            if handle._id not in eager.state.values:  # A step may write it several times.
                eager.state.keep([handle])

    def entered_tape(self, site: CallSite) -> None:
        self._checks.notice_fork()
        self._is_asleep, capture = self._is_over, op_hooks.current()
        self._names.entered_tape(site)
        self._checks.judge.has_tape = self._is_tape_new = True
        if capture is None or not self._checks.finds_nan or self._is_over:
            return
        step, ran = capture.step, capture.forward_pass
        if step.updates:
            self._waiting[capture] = ran
            return
        self._check_lone(ran)
        if len(step.results) + len(step.undifferentiated) >= self._patience:
            self._patience *= 2
            self._check_rest(step, is_last=False)

    def needs_step(self, written: Sequence[Tensor], results: Sequence[Tensor]) -> bool:
        checks = self._checks
        checks.notice_fork()
        is_usual = checks.counter.is_sure and self._is_taped and checks.ending is None
        if not is_usual or self._is_near_limit:
            return True
        with checks.guarded():
            return checks.finds_nan and not self._eager.is_finite(written, results)
        return True

    def skipped_step(self) -> None:
        if self._goes_on():
            self._eager.state.accept()
            self._eager.settle()
            self._note_step(self._checks.counter.count_step())

    def ended_step(self, step: EagerStep) -> None:
        checks = self._checks
        if not self._goes_on():
            return
        ran = self._waiting.get(op_hooks.current())
        with checks.guarded():
            self._names.ended_step(step)
            number, self._is_taped = checks.counter.count_eager(step), step.began is not None
            # What only precedes an execution may be that one's schedule of rates.
            is_last = number is not None and number == checks.limit
            if is_last and not checks.counter.is_sure:
                is_last = not (self._is_calling or checks.awaits_training())
            between = Turn(checks.counter.last_real, _BETWEEN)
            self._check(step, between if number is None else Turn(number, None, is_last))
            self._note_step(number)
        if step.undifferentiated:
            self._never_skip()
        if checks.finds_nan and any(has_bad(as_array(one)) for one in step.left.values()):
            later = [op for op in step.ops if op.serial > step.updates[-1].serial]
            self._check_lone(EagerStep(later, results=step.left))
        if ran is not None:
            own = set(step.ops)
            results = {at: value for at, value in ran.results.items() if at[0] not in own}
            self._check_lone(EagerStep([op for op in ran.ops if op not in own], results=results))

    def ended_pass(self, step: EagerStep) -> None:
        checks = self._checks
        if not self._goes_on():
            return
        with checks.guarded():
            self._names.ended_pass(step)
            self._check_before_pass()
            # A pass whose weights only a function has used is counted already, as that call.
            is_own = computes_with_weights(step)
            number = checks.counter.count_call(site_of_pass(step)) if is_own else None
            self._check(step, self._turn_of_call(number, IN_PASS))
            if is_own:
                checks.coverage.note("eager")
            if is_own and (number is None or checks.is_child):
                checks.coverage.note("calls")

    def ended_iteration(self, step: EagerStep) -> None:
        checks = self._checks
        if not self._goes_on():
            return
        with checks.guarded():
            self._names.ended_step(step)
            number = checks.counter.count_call(frozenset(at[:2] for at in step.tapes), True)
            self._check(step, self._turn_of_call(number, _UNAPPLIED))
            self._note_step(None)
            if number is None or checks.is_child:
                checks.coverage.note("calls")

    def overflowed(self, step: EagerStep) -> None:
        self._names.overflowed(step)
        self._waiting.pop(op_hooks.current(), None)
        if not self._is_asleep and (step.began is not None or site_of_pass(step)):
            self._checks.coverage.note("gaps", _TOO_LONG)
            self._check_rest(step, is_last=False)

    def trained_in_graph(self) -> None:
        if not self._has_claimed:
            self._names.trained_in_graph()
            if self._checks.finds_nan and not self._is_asleep:
                is_fit = epochs.of_callers(sys._getframe()) is not None
                self._checks.coverage.remark(_IN_FIT if is_fit else _ASLEEP)
                self._in_fit.close()
                if is_fit:
                    self._in_fit.enter_context(FIT_ENDS.applied(self._wake))
            self._is_asleep = True
            self._eager.state.forget()
            self._gradients.clear()

    def _wake(self) -> None:
        self._in_fit.close()
        self._is_asleep, capture = self._is_over, op_hooks.current()
        if capture is not None:
            capture.refresh()

    def finished(self, rest: EagerStep) -> None:
        if not self._is_asleep:
            self._check_rest(rest, is_last=True)

    def failed(self, error: Exception) -> None:
        self._checks.coverage.note("gaps", "the capture of eager code has failed")

    def finish(self) -> None:
        """Check the steps that have not ended by themselves, and hear no more."""
        self._is_finishing = True
        try:
            op_hooks.finish(self)
            self._eager.settle()
        finally:
            self._is_asleep = self._is_over = True
            self._in_fit.close()
            self._start_afresh()

    def _goes_on(self) -> bool:
        """Say whether a step is to be counted. Stop a program again if it has gone on."""
        checks = self._checks
        checks.notice_fork()
        if checks.ending is not None and not self._is_finishing:
            checks.stop(checks.ending)
        return checks.ending is None and not self._is_asleep

    def _note_step(self, number: int | None) -> None:
        checks, capture, self._patience = self._checks, op_hooks.current(), _PATIENCE
        self._waiting.pop(capture, None)
        self._gradients.pop(capture, None)
        checks.coverage.note("eager")
        if checks.is_child and number is not None:
            checks.coverage.note("steps")

    def _turn_of_call(self, number: int | None, where: str) -> Turn:
        """Place a call that updates nothing. It has a number if it stands in for a step."""
        if number is None:
            return Turn(self._checks.counter.last_real, where)
        return Turn(number, None, number == self._checks.limit and self._may_stop())

    def _may_stop(self) -> bool:
        """Say whether a pass may be the last. Training may follow an evaluation or a child."""
        checks, is_evaluation = self._checks, purposes.of_callers(sys._getframe()) == "evaluation"
        return not (checks.is_child or is_evaluation or checks.awaits_training())

    def _check(self, step: EagerStep, turn: Turn) -> None:
        judge, capture = self._checks.judge, op_hooks.current()
        try:
            if judge.ending is None and self._keeps_values:
                gradients = () if step.began is None else self._gradients.get(capture, ())
                running = (
                    capture.step.ops if capture and step.updates and not self._is_finishing else ()
                )
                self._eager.check(step, turn, gradients, running)
        finally:
            if turn.is_last and judge.ending is None:  # No fault of ours lets the program go on.
                judge.ending = Ending(None, turn.number, None, None)

    def _check_before_pass(self) -> None:
        """Check the tapes that have led to no update, as they may have spoiled what a pass uses."""
        capture = op_hooks.current() if self._is_tape_new and self._checks.finds_nan else None
        self._is_tape_new = False
        if capture is not None and capture.step.began is not None and not capture.step.updates:
            self._check(capture.step, Turn(self._checks.counter.last_real, _UNAPPLIED))

    def _check_lone(self, ran: EagerStep) -> None:
        """Check a pass that a tape follows, as it does a validation of one batch."""
        checks, site = self._checks, site_of_pass(ran)
        if site:
            with checks.guarded():
                self._check(ran, Turn(checks.counter.last_real, IN_PASS))
                if ran.results and computes_with_weights(ran):
                    checks.coverage.note("calls")
                    self._never_skip()

    def _never_skip(self) -> None:
        capture = op_hooks.current()
        if capture is not None and self._checks.finds_nan:
            capture.never_skip()

    def _check_rest(self, rest: EagerStep, is_last: bool) -> None:
        """Check the ops since the last step, which are no whole step."""
        checks = self._checks
        if checks.finds_nan and checks.ending is None:
            with checks.guarded():
                self._check(rest, Turn(checks.counter.last_real, _UNAPPLIED))
                if checks.ending is None and not rest.updates:
                    self._eager.check_stall(rest, is_last)
                tapes = [*rest.results, *rest.undifferentiated] if rest.began is not None else []
                for _ in tapes if is_last else ():
                    checks.coverage.note("calls")
                    checks.coverage.note("eager")
