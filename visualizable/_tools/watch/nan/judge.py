"""Decides what a bad value in a journal means: the end of the run, a report, or nothing."""

from __future__ import annotations

import weakref
from dataclasses import replace
from typing import Any, Hashable, NamedTuple, Sequence

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.execution.copy.start import Start
from visualizable._graph.execution.nan import bad_value, bad_value_text, stakes
from visualizable._graph.execution.nan.bad_value import BadValue, noted
from visualizable._graph.execution.nan.nan_search import Cause
from visualizable._graph.execution.nan.stakes import Stake
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Graph
from visualizable._tools.watch.steps import STAND_IN, StepCounter

from .coverage import Coverage
from .journal import Journal, JournalEntry
from .replays import Replayer, Verdict
from .spoiled import ResultFilter, Spoiled
from .stalls import Stall, Stalls
from .step_state import Values

_GOES_ON = "That trains nothing, so the run goes on, and it is not reported again."
_OVERFLOWED = "some gradients overflowed, and those did not reach the weights"
STILL = "the weights stopped changing, and the step cannot be searched: "
NEVER_UPDATED = "every update was skipped, so the weights are still the first ones"


class Ending(NamedTuple):
    """At which step a watch ends, and why."""

    graph: Graph | None  # This is None if the graph of eager code could not be built.
    number: int
    start: Start | None  # The step started from this, if that is known.
    found: BadValue | None  # This is None if the last step that was asked for has run.


class Judge:
    """Checks journals, and remembers which bad values have been explained.

    Args:
        counter: It numbers the program's steps.
        coverage: It gets what the all-clear must mention.

    Attributes:
        ending: Why the watch has ended, once it has.
        metrics: The bad values that train nothing, and that are still to be reported.
        results: It knows which bad results have been explained.
        has_tape: Whether eager code has entered a tape, and so is about to train if it has not.
    """

    def __init__(self, counter: StepCounter, coverage: Coverage) -> None:
        self.ending: Ending | None = None
        self.metrics: list[BadValue] = []
        self._counter, self._coverage, self.has_tape = counter, coverage, False
        self.results = ResultFilter(coverage)
        self._stalls: weakref.WeakKeyDictionary[Journal, Stalls] = weakref.WeakKeyDictionary()
        self._reported: set[object] = set()
        self._overflow: Ending | None = None

    def check(
        self, journal: Journal, results: Sequence[Spoiled] = (), is_last: bool = False
    ) -> Values:
        """Return the variables' values. If they or some `results` went bad, find out why first."""
        replayer = Replayer(journal)
        values = replayer.now
        if self.ending is not None:
            return values
        before = (journal.before or {}) if journal.entries else {}
        spoiled = journal.newly_bad(values)
        for variable in spoiled:
            if self.ending is None and variable.key not in before:
                self._came_bad(replayer, variable)
        journal.checked = set(values)
        spoiled = [variable for variable in spoiled if variable.key in before]
        masks: set[Hashable] = set()  # These are excused only while the others are searched.
        while self.ending is None and (spoiled or results):
            spoiled, results = self._explain(replayer, spoiled, list(results), masks)
        journal.excused -= masks
        stalls = self._stalls.setdefault(journal, Stalls())
        stalls.observe(journal, values)
        if self.ending is None and (is_last or stalls.is_due):
            self._weigh(stalls.judge(replayer))
        return values

    def check_failure(self, journal: Journal, error: Any) -> None:
        """Search a call that raised an error about a NaN, as a histogram does."""
        is_own = error.op is not None and error.op.graph is journal.entries[-1].graph
        is_outside = is_own and error.op.graph.is_fetchable(error.op)
        refused = [tensor.name for tensor in error.op.inputs] if is_outside else []
        verdict = Replayer(journal).search(refused)
        for finding in verdict.searched.findings[:1]:
            self.ending = self.ending or self._ending(verdict, finding.value)

    def _came_bad(self, replayer: Replayer, variable: Spoiled) -> None:
        """Judge a variable that no watched call has spoiled: it was made, loaded or assigned so."""
        journal, (graph, analysis, op) = replayer.journal, replayer.op_of(variable)
        is_weight = op in stakes.weights_of(analysis)
        was_good = variable.key in journal.checked
        if variable.kind == "NaN" or (is_weight and (variable.kind == "Inf" or was_good)):
            place = journal.assigned_at.get(variable.key)
            found = bad_value_text.came_bad(analysis, op, variable.kind, variable.element, place)
            if self._counter.trains:
                found = bad_value.after(found, journal.last_number)
            elif was_good and self._counter.count:
                found = noted(bad_value.after(found, self._counter.count), STAND_IN)
            else:
                found = bad_value.after(found, 0)
            if _is_trained(analysis, op):
                self.ending = self._first_cause(Ending(graph, found.step or 1, None, found))
            else:
                self.report_metric(found)
        elif is_weight:
            self._coverage.remark("a weight has held -Inf from the start, as a mask does")

    def _explain(
        self,
        replayer: Replayer,
        variables: list[Spoiled],
        results: list[Spoiled],
        masks: set[Hashable],
    ) -> tuple[list[Spoiled], list[Spoiled]]:
        """Judge the first bad step, and return the variables and results that it leaves open."""
        journal, verdict = replayer.journal, replayer.search()
        entry, (findings, bad) = verdict.entry, verdict.searched
        keys = journal.state.keys_of(entry.signature)
        for finding in findings:
            if finding.stake is Stake.MODEL or keys.get(finding.given or "") not in journal.excused:
                self._act_on(finding, journal, verdict)
            if self.ending is not None:
                return [], []
        if not findings:  # Only a mask has no cause, and a NaN is none.
            nans = {each.key for each in (*variables, *results) if each.kind == "NaN"}
            nans.update([op_of(key) for key in nans if isinstance(key, str)])
            bad = {name for name in bad if keys.get(name, name) not in nans}
        excused = {keys[name] for name in bad if name in keys} - journal.excused
        is_mask = all(finding.stake is Stake.NOTHING for finding in findings)
        journal.excused |= excused
        masks.update(excused if is_mask else ())
        variables = [variable for variable in variables if variable.key not in excused]
        if entry is journal.entries[-1]:
            found = [result for result in results if op_of(str(result.key)) in bad]
            results = [result for result in results if result not in found]
            passed = [result for result in found if result.kind == "NaN" or not is_mask]
            self.results.pass_on(entry.signature, passed)
        if excused:
            return variables, results
        if variables or results:
            self._unexplained(replayer, verdict, variables, results)
        return [], []

    def _act_on(self, finding: Cause, journal: Journal, verdict: Verdict) -> None:
        stake, ending = finding.stake, self._ending(verdict, finding.value)
        is_pass = isinstance(ending.graph, EagerGraph) and ending.graph.is_pass
        trains = self._counter.trains or (is_pass and self.has_tape)
        if stake is Stake.MODEL or (stake is Stake.DATA and not trains):
            self.ending = ending if finding.given is None else self._first_cause(ending)
        elif stake is Stake.GRADIENT:
            journal.overflowing.add(verdict.entry.signature)
            self._overflow = ending
            self._coverage.remark(_OVERFLOWED)
        elif stake is not Stake.NOTHING:
            self.report_metric(self._placed(verdict.entry, finding.value))

    def _unexplained(
        self, replayer: Replayer, verdict: Verdict, variables: list[Spoiled], results: list[Spoiled]
    ) -> None:
        """Judge bad values that a replay does not give. In doubt, a NaN is the model's."""
        journal = replayer.journal
        placed = [(spoiled, *replayer.op_of(spoiled)) for spoiled in variables + results]
        weights = [at for at in placed if _is_trained(*at[2:])]
        spoiled, _, analysis, op = (weights or placed)[0]
        last, numbers = journal.entries[-1], [entry.number for entry in journal.entries]
        steps = range(min(numbers), max(numbers) + 1)
        why = journal.why_inexact(verdict.entry) or verdict.why_not or "a copy gives other values"
        found = bad_value_text.unexplained(analysis, op, spoiled.kind, spoiled.element, steps, why)
        bad = [str(result.key) for result in last.bad_results]
        is_finite = stakes.is_loss_finite(replayer.analysis(last.graph), bad)
        if is_finite is None:
            is_finite = all(stakes.is_metric(*at[2:]) for at in placed) or None
        # Without a replay, an Inf in a result cannot be told from a mask.
        may_be_mask = is_finite is None and not variables and spoiled.kind == "-Inf"
        if weights or not (is_finite or may_be_mask):
            verdict = verdict._replace(entry=last) if last.call else verdict
            self.ending = self._ending(verdict, found)
            return
        self.report_metric(self._placed(last, found))
        journal.excused.update(variable.key for variable in variables)
        self.results.pass_on(last.signature, results)

    def _weigh(self, stall: Stall) -> None:
        if stall.found is not None and stall.entry is not None:
            self.ending = Ending(stall.entry.graph, stall.entry.number, stall.start, stall.found)
        elif stall.why_not is not None:
            self._coverage.note("gaps", STILL + stall.why_not.rstrip("."))
        elif stall.never_updated:
            self._coverage.remark(NEVER_UPDATED)

    def _placed(self, entry: JournalEntry, found: BadValue) -> BadValue:
        """Return a finding that says in which step or call it happened."""
        if entry.call is not None:
            return bad_value.after(found, entry.number, entry.call)
        found = found if found.step is not None else replace(found, step=entry.number)
        return found if self._counter.trains else noted(found, STAND_IN)

    def _ending(self, verdict: Verdict, found: BadValue) -> Ending:
        entry = verdict.entry
        return Ending(entry.graph, max(entry.number, 1), verdict.start, self._placed(entry, found))

    def _first_cause(self, ending: Ending) -> Ending:
        """Return the overflow just before a step that was given bad values, if there was one."""
        overflow = self._overflow
        return overflow if overflow and 0 <= ending.number - overflow.number <= 1 else ending

    def report_metric(self, found: BadValue) -> None:
        """Have a bad value that trains nothing reported, once for its line."""
        origin = found.origin
        key = (origin.file, origin.line) if origin else found.name
        if key not in self._reported:
            self._reported.add(key)
            self._coverage.note("metrics")
            self.metrics.append(noted(found, _GOES_ON))


def _is_trained(analysis: Analysis, op: Op) -> bool:
    return op in stakes.weights_of(analysis) or op in stakes.trainable_of(analysis)
