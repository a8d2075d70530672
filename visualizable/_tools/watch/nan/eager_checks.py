"""Checks each eager step or pass cheaply, and builds its graph only if something is newly bad."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Dict, Hashable, Sequence

from visualizable._graph.execution.nan.bad_elements import has_bad, kind_of, worst
from visualizable._graph.execution.nan.bad_value import noted
from visualizable._tensorflow.eager.eager_ops import (
    CALL,
    FROM_GRADIENT,
    CallSite,
    EagerOp,
    EagerPort,
    EagerStep,
    in_order,
    port_of,
)
from visualizable._tensorflow.types import Tensor
from visualizable._tools.watch import eager_log
from visualizable._tools.watch.named_steps import NamedSteps, site_of_pass

from . import eager_stalls, searched_ops
from .captured_state import CapturedState, read
from .checks import Checks
from .eager_carried import Carried
from .eager_cases import EagerCase, Turn, unsearched
from .journal import Journal
from .judge import Ending
from .searched_ops import Results
from .spoiled import ResultFilter, Spoiled
from .step_state import Values, as_array

IN_PASS = "in a forward pass"
_MISSED = "some variables that the program had dropped were let go unchecked, to save memory"
_DROPPED = "An eager step cannot be run again, as some of its values were let go to save memory."
_UNSEEN = "Some variables were not seen before this first update, so their new values stand in."
_Suspects = Dict[Hashable, Spoiled]  # by the key of a variable or by the port of a result


class _ValuesDroppedError(Exception):
    """A search would need values that were let go."""


class EagerChecks:
    """Checks the eager code of one process.

    Attributes:
        state: The variables that it has used.
    """

    def __init__(self, checks: Checks, names: NamedSteps) -> None:
        self._checks, self._names = checks, names
        self.state = CapturedState()
        self._journal = Journal(self.state, None)
        self._filter = ResultFilter(checks.coverage)
        self._weights: set[Hashable] = set()  # Some step has updated these.
        self._hidden: set[tuple[Hashable, str]] = set()
        self._carried = Carried()
        self._tapes: set[CallSite] = set()  # The gradients of these have gone into a step.

    def would_hide(self, handle: Any) -> bool:
        """Say whether a scalar that is about to be assigned is newly bad, as a reset metric is."""
        key, known = handle._id, self.state.values.get(handle._id)
        if key in self._weights or key in self._journal.excused:
            return False
        value = (
            None
            if known is not None and (known.ndim or known.dtype.kind in "iub")
            else read(handle)
        )
        kind = kind_of(value) if value is not None and not value.ndim and has_bad(value) else ""
        if not kind or (key, kind) in self._hidden:
            return False
        self._hidden.add((key, kind))
        return True

    def is_finite(self, written: Sequence[Tensor], results: Sequence[Tensor]) -> bool:
        """Say whether a step that repeats the last is sure to need no search."""
        values = self.state.peek(written)
        arrays = [values[key] for key in values.keys() - self._journal.excused]
        is_known = all(one._id in values for one in written) and self.state.checked >= self._weights
        return is_known and not any(map(has_bad, (*arrays, *map(as_array, results))))

    def check(
        self, step: EagerStep, turn: Turn, gradients: Sequence[Tensor], running: Sequence[EagerOp]
    ) -> None:
        """Check a step, a pass or the rest of a program, given the gradients that it has taken.

        `running` has a step's ops, and those that have run since.
        """
        first = step.updates[0].serial if step.updates else None
        early = [one for one in step.undifferentiated if not first or (one.began or 0) < first]
        done = turn.number - (turn.call is None)
        self._check_tapes(early, done + 1, done)
        own = set(step.ops if running else ())
        before, changed = self.state.advance(step.ops, [op for op in running if op not in own])
        loads = searched_ops.loads_after(step) if self._checks.finds_nan else []
        undone = searched_ops.undone(loads, step, running or step.ops) if loads else {}
        if undone:  # The program has rolled a spoiled weight back, so the step is taken without.
            step = replace(step, ops=[op for op in step.ops if op not in loads])
            changed.update(undone)
            self.state.values.update(undone)
        self._journal.checked = {*self.state.checked, *(self._weights & changed.keys())}
        self.state.checked.update(changed)
        if self.state.has_missed:
            self._checks.coverage.remark(_MISSED)
        whole = searched_ops.with_aside(step) if self._checks.finds_nan else step
        suspects = self._suspects(step, changed, whole.results) if self._checks.finds_nan else {}
        self._weights.update(one.tensor_id for op in step.updates for one in op.written)
        self._weights &= self.state.values.keys()
        # An update that goes through NumPy cannot be followed back to its gradient.
        is_cut = not any(op.descent & FROM_GRADIENT for op in step.updates)
        is_cut = is_cut and bool(suspects or not step.updates)
        may_be_undone = bool(loads) and not undone and any(map(_has_nan, gradients))
        if (is_cut or may_be_undone) and step.began is not None and self._checks.ending is None:
            ports = zip(map(port_of, gradients), gradients)
            self._judge_first(step, turn, before, {at: one for at, one in ports if at})
        if self._checks.ending is None and (suspects or turn.is_last):
            self._judge(whole, turn, before, suspects)
        self._check_tapes(step.undifferentiated[len(early) :], turn.number, turn.number)
        if step.updates:
            self._tapes |= step.tapes.difference(*(one.tapes for one in step.undifferentiated))
        if self._checks.finds_nan:
            self._follow_carried(step, turn.number, before)

    def _follow_carried(self, step: EagerStep, number: int, before: Values) -> None:
        """Blame the step before for what it has handed on, or else keep what this one leaves."""

        def case_of(ops: Sequence[EagerOp], results: Results) -> EagerCase:
            self._names.name(step.ops)
            return EagerCase(eager_log.STEP, ops, results, self.state, before)

        judge = self._checks.judge
        try:
            if judge.ending is not None and judge.ending.found is not None:
                judge.ending = self._carried.first_cause(judge.ending)
            elif step.updates:
                self._report_unused()
                self._carried.keep(step, number, case_of)
        except Exception as error:
            self._checks.warn_of_fault("An eager step cannot be run again", error)

    def settle(self) -> None:
        """Report what the last step has left bad, now that no step is going to take it."""
        ending = self._checks.ending
        if self._carried.has_unused and (ending is None or ending.found is None):
            with self._checks.guarded():
                self._report_unused()

    def _report_unused(self) -> None:
        for found in self._carried.take_unused():
            self._checks.judge.report_metric(found)

    def _check_tapes(self, tapes: Sequence[EagerStep], number: int, done: int) -> None:
        """Check the tapes that gave no gradient, as when the program has seen its loss to be NaN.

        Each is part of step `number`, unless only other tapes train. Then it follows step `done`.
        """
        for part in map(searched_ops.results_of_tape, tapes if self._checks.finds_nan else ()):
            suspects = self._suspects(part, {}, part.results) if self._checks.ending is None else {}
            if suspects:
                used = (one.handle for op in part.ops for one, _ in op.inputs)
                self.state.keep(
                    one for one in used if one is not None and one._id not in self.state.values
                )
                evaluates = self._tapes and self._tapes.isdisjoint(part.tapes)
                turn = Turn(done, IN_PASS) if evaluates else Turn(number)
                self._judge(part, turn, {}, suspects, part)

    def check_stall(self, step: EagerStep, is_last: bool) -> None:
        """Ask why a step has not ended, if a loss scaler has skipped its last batches."""

        def case_of(ops: Sequence[EagerOp], results: Sequence[EagerPort]) -> EagerCase:
            self._names.name(step.ops)
            return EagerCase(eager_log.STEP, ops, dict.fromkeys(results), self.state, {})

        eager_stalls.judge(step, case_of, self._checks, is_last)

    def _suspects(self, step: EagerStep, changed: Values, results: Results) -> _Suspects:
        """Return the variables and the results that are bad in a way that has not been searched."""
        arrays: dict[Hashable, Any] = {at: as_array(value) for at, value in results.items()}
        arrays.update((key, changed[key]) for key in changed.keys() - self._journal.excused)
        place = hash(step.updates[-1].site if step.updates else site_of_pass(step))
        bad = {
            f"{hash(key[0].site)}:{key[1]}" if isinstance(key, tuple) else f"{place}:{key}": key
            for key, array in reversed(list(arrays.items()))  # In a loop, the first is kept.
            if has_bad(array)
        }
        found = self._filter.among(self, {name: arrays[key] for name, key in bad.items()})
        return {bad[str(one.key)]: one for one in found}

    def _judge_first(self, step: EagerStep, turn: Turn, before: Values, gradients: Results) -> None:
        """Judge the first bad loss or gradient alone, unless a loss scaler tests those."""
        own, given = set(step.ops), {**step.results, **gradients}
        bad = [at for at, value in given.items() if at[0] in own and has_bad(as_array(value))]
        if bad and not searched_ops.tests_in(step.ops):
            first = min(bad, key=lambda at: at[0].serial)
            ops = [op for op in step.ops if op.serial <= first[0].serial]
            part = EagerStep(ops, results={first: given[first]}, began=step.began)
            suspects = ResultFilter(self._checks.coverage).among(self, {":": given[first]})
            self._judge(part, turn._replace(is_last=False), before, {first: suspects[0]}, step)

    def _judge(
        self,
        step: EagerStep,
        turn: Turn,
        before: Values,
        suspects: _Suspects,
        whole: EagerStep | None = None,
    ) -> None:
        """Have the suspects judged. If that fails, report what is known, and go on checking."""
        checks = self._checks
        try:
            self._search(step, turn, before, suspects, whole)
        except Exception as error:
            if not isinstance(error, _ValuesDroppedError):
                checks.warn_of_fault("An eager step cannot be run again", error)
            elif suspects:
                checks.say(_DROPPED)
            found = unsearched(step, turn, suspects, self._weights)
            if found is not None:
                checks.judge.ending = checks.ending or Ending(None, found.step or 1, None, found)
            elif suspects:
                checks.coverage.note("gaps", "an Inf could not be searched")

    def _search(
        self,
        step: EagerStep,
        turn: Turn,
        before: Values,
        suspects: _Suspects,
        whole: EagerStep | None,
    ) -> None:
        """Judge the graph of a step, and end the watch at the last turn."""
        judge, is_pass = self._checks.judge, step.began is None and not step.updates
        overflowed = {key for key, one in suspects.items() if one.kind != "NaN"}
        results = searched_ops.results_of(step, overflowed)
        self._names.name((whole or step).ops)
        loads = [op for op in searched_ops.loads_after(step) if op.written[0].tensor_id in suspects]
        ops = searched_ops.ops_of(step, results, suspects, self._weights)
        bounds = searched_ops.bounds_in(step, before, self.state.values) - self._weights
        excused = bounds | (searched_ops.only_in_calls(step) if is_pass else set())
        suspects = {key: one for key, one in suspects.items() if key not in excused}
        aside = (op for op in ops if op.written and op.written[0].tensor_id in bounds)
        ops = in_order(set(ops).difference(loads, (op for op in aside if op.type != CALL)))
        used = {source.tensor_id for op in ops for source, _ in op.inputs}
        if not (turn.is_last or any(key in results or key in used for key in suspects)):
            return
        if is_pass:
            results = {
                **dict.fromkeys(searched_ops.finite_totals(ops, self.state.values)),
                **results,
            }
        if any(one.is_dropped for op in ops for one in (op, *(at[0] for at in op.inputs))):
            raise _ValuesDroppedError
        case = EagerCase(
            eager_log.CALL if is_pass else eager_log.STEP, ops, results, self.state, before
        )
        case.graph.is_pass = is_pass
        bad = {at: suspects[at]._replace(key=case.names[at]) for at in results if at in suspects}
        if suspects:
            later: set[Hashable] = {one.tensor_id for op in loads for one in op.written}
            later.update(() if whole is None else case.keys.values())
            case.excused = excused
            self._journal.assigned_at = searched_ops.assignments(step, ops)
            case.put_before(judge, self._journal, turn, list(bad.values()), later)
            if loads:
                case.put_after(judge, self._journal, turn)
        passed = (at for at in bad if judge.results.has_passed(case.signature, bad[at]))
        self._filter.pass_on(self, map(suspects.__getitem__, passed))
        if judge.ending is None and turn.is_last:
            start = case.start({}) if case.is_exact else None
            judge.ending = Ending(case.graph, turn.number, start, None)
        elif judge.ending and judge.ending.start and judge.ending.found and not case.is_exact:
            judge.ending = judge.ending._replace(found=noted(judge.ending.found, _UNSEEN))


def _has_nan(tensor: Tensor) -> bool:
    array = as_array(tensor)
    return has_bad(array) and kind_of(array[worst(array)]) == "NaN"
