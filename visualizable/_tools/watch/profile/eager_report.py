"""What the profile of an eager step has beside a graph's: above all, its time outside any op."""

from __future__ import annotations

import linecache
from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from statistics import median
from typing import Hashable, Iterable, Iterator, Mapping, Sequence, TypeVar

from visualizable._base.text import cite, plural
from visualizable._base.walks import grouped
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.execution.step_times import duration
from visualizable._naming.core.gradient_paths import TAPE
from visualizable._source.display.one_line import code_on_one_line
from visualizable._tensorflow.eager import op_frames
from visualizable._tensorflow.eager.eager_ops import CALL, CallSite
from visualizable._tensorflow.formats.step_stats import Timing, Trace, add_call
from visualizable._tensorflow.live.authors import OWN_CODE
from visualizable._tensorflow.protos import op_kinds

from . import function_traces
from .eager_series import EagerSeries, HeardOp, StepTimes
from .eager_traces import Kernel
from .profile import Profile
from .profiler_report import Row, SeriesReport

_LONG = 0.1  # A stretch without ops is pointed out if it takes this share of the step.
_OVERLAPPING = 1.02
_CAPTURED = (
    "The timed steps were captured. The capture's own time is left out, but it still slows Python."
)
_Key = TypeVar("_Key")


class EagerReport(SeriesReport):
    """The report of one kind of eager step. `names` has the ops of `analysis` by their places."""

    def __init__(
        self, series: EagerSeries, analysis: Analysis, names: Mapping[Hashable, str]
    ) -> None:
        self._eager, self._live_names = series, names
        self._timed = [series.measured[sample.number].stretch for sample in series.timed]
        self._steps: list[_TracedStep] = []
        super().__init__(series, analysis, trains=True)

    def _traces(self) -> list[Trace]:
        series = self._eager
        traced = (series.measured[sample.number] for sample in series.traced)
        steps = (_TracedStep(one, self._live_names, self._type_of) for one in traced)
        self._steps = [step for step in steps if step.timings]
        if self._steps:
            first, last = series.traced[0].number, series.traced[-1].number
            which = f"step {last}" if first == last else f"steps {first} to {last}"
            self._notes.append(f"The times of the ops are those of their kernels in {which}.")
        elif series.traced:
            self._notes.append(
                "There are no times by line: TensorFlow timed no kernel in the step's thread, "
                "as happens when eager execution is asynchronous."
            )
        else:
            why = "another profiler was running" if series.was_refused else "too few steps ran"
            self._notes.append(f"There are no times by line: {why}.")
        if any(step.has_gpu for step in self._steps):
            self._notes.append("On a GPU, the time of an eager op is only that of its launch.")
        if any(stretch.is_captured for stretch in self._timed):
            self._notes.append(_CAPTURED)
        return [Trace(step.timings, step.types) for step in self._steps]

    def _memory(self, traces: Sequence[Trace]) -> tuple[dict[int, int], int | None]:
        return {}, None

    def _input_wait(self) -> float | None:
        outside, inside = super()._input_wait(), self._waited_inside()
        return (outside or 0.0) + inside if inside else outside

    def _waited_inside(self) -> float:
        return median(sum(wait.seconds for wait in stretch.waits) for stretch in self._timed)

    def _place_of_wait(self) -> str:
        others = max(self._waited_between, self._taker.time if self._taker else 0.0)
        if self._waited_inside() <= others:
            return super()._place_of_wait()
        waits = (wait for stretch in self._timed for wait in stretch.waits)
        place = max(waits, key=lambda wait: wait.seconds).place
        return f", at {place}" if place else ""

    def _between(self) -> float:
        return max(super()._between() - _median(step.lead for step in self._steps), 0.0)

    def _in_ops(self) -> float:
        """Return for how long any op ran. Those of a function may run side by side."""
        whole = sum(node.time for node in self._nodes if not op_kinds.takes_batch(node.type))
        return max(whole - _median(step.overlap for step in self._steps), 0.0)

    def _outside_ops(self) -> float | None:
        rest = self._time - (self._wait or 0.0) - self._between() - self._in_ops()
        return max(rest, 0.0) if self._steps else None

    def _figures(self) -> Iterator[str]:
        outside = self._outside_ops()
        if outside is not None:
            count = plural(self._steps[-1].count, "eager op")
            yield f"In ops: {self._share(self._in_ops())}{self._phases()}"
            yield f"Python and dispatch, outside any op: {self._share(outside)}, around {count}"
            yield from self._longest_gap()
        yield from super()._figures()

    def _phases(self) -> str:
        roles, program = self._analysis.roles, self._analysis.program
        seconds = dict.fromkeys(("forward", "gradients", "updates"), 0.0)
        for node in self._nodes:
            op = program.ops[node.sources[-1]] if node.sources else None
            phase = "updates" if op in roles.stepping else "forward" if op else "others"
            if op in roles.gradients or node.name.startswith(f"{TAPE}/"):
                phase = "gradients"
            if node.time and not op_kinds.takes_batch(node.type):
                seconds[phase] = seconds.get(phase, 0.0) + node.time
        parts = [f"{phase} {duration(time)}" for phase, time in seconds.items()]
        if sum(seconds.values()) > _OVERLAPPING * self._in_ops():
            parts.append("some of them side by side")
        return f"; {', '.join(parts)}" if seconds["updates"] else ""

    def _longest_gap(self) -> Iterator[str]:
        gaps = _medians([step.gaps for step in self._steps])
        sites = max(gaps, key=gaps.__getitem__, default=None)
        if sites is not None and gaps[sites] > max(_LONG * self._time, 1e-3):
            after, before = (_statement(site)[0] for site in sites)
            where = f"at {after}" if after == before else f"between {after} and {before}"
            yield f"Longest stretch of that: {duration(gaps[sites])}, {where}"

    def _lines_without_ops(self) -> list[Row]:
        by_site = _medians([step.unnamed for step in self._steps])
        by_line = grouped(
            (_statement(site), time) for site, time in by_site.items() if site and time
        )
        return [(label, code, sum(times)) for (label, code), times in by_line.items()]

    def profile(self) -> Profile:
        return replace(super().profile(), outside_ops=self._outside_ops())


class _TracedStep:
    """Joins the ops of one step with their kernels.

    Attributes:
        count: How many ops and functions the step called.
        gaps: The longest time without a kernel between the ops of two call sites.
        unnamed: The time of the ops that the graph lacks, as in another branch, by call site.
        overlap: By how much the times of functions' ops add up to more than their calls took.
        lead: The time of a kernel that ran before the step is known to have begun.
    """

    def __init__(
        self, measured: StepTimes, names: Mapping[Hashable, str], type_of: function_traces.TypeOf
    ) -> None:
        self.timings: dict[str, Timing] = {}
        self.types: dict[str, str] = {}
        self.gaps: dict[tuple[CallSite, CallSite], float] = {}
        self.unnamed: dict[CallSite, float] = defaultdict(float)
        self.overlap, self.lead, self.has_gpu = 0.0, 0.0, False
        self._names, self._type_of = names, type_of
        ticks = measured.stretch.ticks
        self.count = len(ticks)
        site: CallSite = ()
        ops_at = grouped((bisect_left(ticks, (op.serial,)) - 1, op) for op in measured.ops)
        for at, tick in enumerate(ticks):
            assert tick.window is not None
            kernels, ops = tick.window.kernels_before(tick.serial), ops_at.get(at, [])
            self._add_tick(ops, list(kernels))
            self.has_gpu = tick.window.has_gpu
            ran = kernels[-1].seconds if kernels and tick.began == tick.ended else 0.0
            if not at:
                self.lead = ran if measured.stretch.leads else 0.0
            elif ops:
                gap, sites = tick.began - ticks[at - 1].ended - ran, (site, ops[-1].site)
                self.gaps[sites] = max(gap, self.gaps.get(sites, 0.0))
            site = ops[-1].site if ops else site

    def _add_tick(self, ops: Sequence[HeardOp], kernels: list[Kernel]) -> None:
        """Add an op and the reads that were made for it. Any other kernel converts an argument."""
        if not ops and kernels and not op_kinds.takes_batch(kernels[-1].type):
            self._add(HeardOp(0, kernels[-1].type, (), None, False), kernels[-1])
        for op in reversed(ops):
            while kernels and op.type not in (kernels[-1].type, CALL):
                kernels.pop()
            if kernels:
                self._add(op, kernels.pop())

    def _add(self, op: HeardOp, kernel: Kernel) -> None:
        name, inner = self._names.get(op.place), None
        if name is None:  # No op's name begins with an underscore.
            name = f"{TAPE}/_{op.type}" if op.is_gradient else f"_{op.type}"
            self.unnamed[op.site] += kernel.seconds
        elif kernel.nodes:
            inner = function_traces.trace_of(kernel.nodes, lambda at: self._type_of(f"{name}/{at}"))
        if inner is None:  # A function that XLA has compiled is one kernel.
            add_call(self.timings, name, kernel.seconds)
            self.types[name] = op.type
            return
        for node, timing in inner.timings.items():
            self.timings[f"{name}/{node}"], self.types[f"{name}/{node}"] = timing, inner.types[node]
        self.overlap += max(sum(one.seconds for one in inner.timings.values()) - kernel.seconds, 0)


def _statement(site: CallSite) -> tuple[str, str]:
    """Return the user's innermost file and line of a call site, and the code there."""
    for file, line, _ in reversed(op_frames.lines_of(site)):
        if file in OWN_CODE:
            return cite(file, line), code_on_one_line(linecache.getline(file, line).strip())
    return "unknown", "(ops with no source line)"


def _median(values: Iterable[float]) -> float:
    return median(list(values) or [0.0])


def _medians(steps: Sequence[Mapping[_Key, float]]) -> dict[_Key, float]:
    keys = dict.fromkeys(key for step in steps for key in step)
    return {key: median(step.get(key, 0.0) for step in steps) for key in keys}
