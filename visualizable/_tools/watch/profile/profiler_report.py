"""The profile of the steps that were measured, and its times for the log."""

from __future__ import annotations

import re
from collections import Counter
from statistics import median
from typing import Iterator, Sequence, Tuple

from visualizable._base.text import capped, in_bytes, plural, printable
from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.costs.formulas import is_free
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.execution import observed_ops, step_times
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._graph.execution.step_times import Subtotal, duration
from visualizable._graph.execution.worker.jobs import WARM_UPS
from visualizable._graph.view.observations import TimedNode, Times
from visualizable._tensorflow.formats import step_stats
from visualizable._tensorflow.formats.step_stats import Trace
from visualizable._tensorflow.protos import lowering, op_kinds
from visualizable._tools.watch.steps import STAND_IN

from . import function_traces
from .profile import Profile
from .profiler_pauses import usual_pause
from .profiler_samples import Series

_INCLUDES_TRACING = (
    "These times include tracing, which can make a step of small ops many times slower."
)
_MOST_LINES = 10
_MOST_HOLDERS = 5
Row = Tuple[str, str, float]  # A line has its label, its code and an amount.


class SeriesReport:
    """Works out the figures of one kind of step, and writes them as text."""

    def __init__(self, series: Series, analysis: Analysis, trains: bool) -> None:
        self._series, self._analysis = series, analysis
        self._names = ProgramNames(analysis.program, live=True)
        self._notes = [] if trains else [STAND_IN]
        self._only_accumulates = trains and not series.updates
        traces = self._traces()
        self._nodes = _median_nodes(self._names, traces)
        held, self._peak = self._memory(traces)
        self._samples = series.timed
        pauses = [sample.pause for sample in series.samples if sample.pause is not None]
        self._pause = pause = usual_pause(pauses)
        self._running = median(sample.seconds for sample in self._samples)
        self._waited_between = pause.waited if pause else 0.0
        self._time = self._running + (pause.seconds if pause else 0.0)
        # Several replicas wait for their batches at the same time.
        takers = [node for node in self._nodes if op_kinds.takes_batch(node.type)]
        self._taker = max(takers, key=lambda node: node.time, default=None)
        self._wait = self._input_wait()
        sentences = (f"{line.rstrip('.')}." for line in (self._title(), *self._figures()))
        notes = (*sentences, *self._notes)
        numbering = observed_ops.numbering_of(analysis.program)
        #: This is what the log stores.
        self.times = Times(numbering, tuple(self._nodes), held, notes)

    def _traces(self) -> list[Trace]:
        """Read the traces of the steps, and note why there are none if that is so."""
        recorded = [sample.trace for sample in self._series.traced if sample.trace is not None]
        found = (
            function_traces.trace_in(data, self._type_of)
            if isinstance(data, bytes)
            else step_stats.trace_of(data)
            for data in recorded
        )
        traces = [trace for trace in found if trace is not None and trace.timings]
        if not recorded:
            self._notes.append("There are no times by line: another profiler was running.")
        elif not traces:
            self._notes.append(
                "There are no times by line: TensorFlow timed none of the step's ops, "
                "as happens when XLA compiles it. Try jit_compile=False."
            )
        if any(trace.lacks_kernels for trace in traces):
            self._notes.append("The GPU's kernels were not traced, so its times are of launches.")
        return traces

    def _type_of(self, node: str) -> str | None:
        op = self._names.behind(node)
        return None if op is None else op.type

    def _memory(self, traces: Sequence[Trace]) -> tuple[dict[int, int], int | None]:
        """Return the bytes that each op held at the peak, by position, and the peak if known."""
        if traces and self._series.is_function:
            self._notes.append(
                "TensorFlow measures the memory of a session's ops, and not of a function's."
            )
        peaks = (trace.held for trace in traces if trace.held is not None)
        fullest = max(peaks, key=lambda held: sum(held.values()), default=None)
        by_op: Counter[int] = Counter()
        for node, size in (fullest or {}).items():
            op = self._names.behind(node)
            if op is not None:  # A node that the runtime added counts only towards the peak.
                by_op[op.position] += size
        return dict(by_op), None if fullest is None else sum(fullest.values())

    def _input_wait(self) -> float | None:
        if self._taker is not None:
            return min(self._taker.time, self._running) + self._waited_between
        ops = () if self._nodes else self._analysis.program.ops
        is_hidden = any(op_kinds.takes_batch(op.type) for op in ops)
        return None if is_hidden or not self._waited_between else self._waited_between

    def _title(self) -> str:
        first, last = self._samples[0].number, self._samples[-1].number
        count = len(self._samples)
        which = f"step {last}" if count == 1 else f"{count} steps from {first} to {last}"
        unit = "call" if self._only_accumulates else "step"
        if self._only_accumulates:
            which = f"{plural(count, 'call')} adding up gradients, up to step {last}"
        if not self._series.is_warm:
            which += f", not warmed up (that takes {WARM_UPS} {unit}s)"
        name = f" of {self._series.graph.name}" if self._series.is_function else ""
        return f"Profile{name}, {which}: {duration(self._time)} a {unit}"

    def _share(self, seconds: float) -> str:
        return f"{duration(seconds)} ({seconds / (self._time or 1):.0%})"

    def _figures(self) -> Iterator[str]:
        """Yield the lines on the wait for input, the time between steps and the peak of memory."""
        if self._wait is None:
            why = "no wait for tf.data or a queue was seen; making a feed counts as between steps"
            yield f"Waiting for input: unknown, since {why}"
        else:
            yield f"Waiting for input: {self._share(self._wait)}{self._place_of_wait()}"
        pause = self._pause
        if pause is not None and not pause.starts_epoch:
            yield f"Other work between steps: {self._share(self._between())}"
        if pause is not None and pause.left_out:
            what = "ending an epoch" if pause.starts_epoch else "other calls, such as validation"
            yield f"Left out: {duration(pause.left_out)} between steps, for {what}"
        variables = sum(placed.size.bytes for placed in self._analysis.variables)
        peak = "unknown" if self._peak is None else in_bytes(self._peak)
        yield f"Peak memory: {peak}, besides {in_bytes(variables)} of variables"
        if self._series.includes_tracing:
            yield _INCLUDES_TRACING

    def _between(self) -> float:
        """Return the time between steps that is no wait for a batch."""
        return max(self._pause.seconds - self._pause.waited, 0) if self._pause else 0.0

    def _lines_without_ops(self) -> list[Row]:
        """List the times that have a line, but no op in the graph."""
        return []

    def _place_of_wait(self) -> str:
        taker = self._taker
        if taker is None or taker.time < self._waited_between:
            place = self._pause.place if self._pause else ""
            return f", between steps, at {place}" if place else ", between steps"
        ops = (self._analysis.program.ops[source] for source in taker.sources)
        stacks = filter(None, map(self._analysis.stack_of, ops))
        citer = step_times.Citer(self._analysis.facts.frames)
        return "".join(f", at {citer.line(stack[-1])}" for stack in stacks)

    def profile(self) -> Profile:
        """Return the profile, with its text."""
        analysis, program = self._analysis, self._analysis.program
        steps = observed_ops.steps_of(self.times, program)
        times = step_times.by_op(program, steps)
        lines, functions = step_times.by_line_and_function(analysis, times)
        holders = observed_ops.holding_lines(self.times, analysis)
        whole, peak = sum(step.time for step in steps), self._peak or 0
        found = [*(total[:3] for total in lines), *self._lines_without_ops()]
        by_statement = grouped(((label, code), time) for label, code, time in found)
        known = [(label, code, sum(times)) for (label, code), times in by_statement.items()]
        rows, rest = list(known), whole - sum(row[2] for row in known)
        if rest > whole / 100:
            rows.append(("unknown", "(ops with no source line)", rest))
        rows.sort(key=lambda row: -row[2])
        text = [self._title(), *(f"  {line}" for line in self._figures())]
        timed = [step_times.total_line(*row, whole) for row in rows]
        text += _section(f"Time by line, of {duration(whole)} in all ops", timed, _MOST_LINES)
        holding = [
            f"{in_bytes(int(size)):>10} {size / peak:6.1%}  {label}  {code}"
            for label, code, size, _ in holders
        ]
        text += _section("Memory by line, at the peak", holding, _MOST_HOLDERS)
        notes = [*self._notes, *analysis.contents.source_notes]
        if notes:
            text += ["", *notes]
        return Profile(
            steps,
            tuple(sample.number for sample in self._series.traced),
            self._series.is_warm,
            self._time,
            self._wait,
            self._peak,
            _by_line(known),
            _by_function(functions),
            {label: int(size) for label, size in _by_line(holders).items()},
            "\n".join(printable(line).rstrip() for line in text),
        )


def _section(title: str, rows: list[str], most: int) -> list[str]:
    shown = capped(rows, most, "... and {} more")
    return ["", title, *(f"  {row}" for row in shown)] if rows else []


def _by_line(found: Sequence[Row | Subtotal]) -> dict[str, float]:
    """Add up the statements that share a line."""
    seconds = grouped((row[0], row[2]) for row in found)
    return {label: sum(parts) for label, parts in seconds.items()}


def _by_function(found: Sequence[Subtotal]) -> dict[str, float]:
    """Key the totals by their functions' names, with the file where several have one name."""
    counts = Counter(total.label for total in found)
    return {
        name if counts[name] == 1 else f"{name} ({file})": time for name, file, time, _ in found
    }


def _median_nodes(names: ProgramNames, traces: Sequence[Trace]) -> list[TimedNode]:
    """Return each node with its median time over some steps, in the order of the last step."""
    types = {node: kind for trace in reversed(traces) for node, kind in trace.types.items()}
    order = dict.fromkeys(node for trace in reversed(traces) for node in trace.timings)
    ops = {node: names.behind(node) for node in order}
    ran, nodes = set(ops.values()), []
    for node, op in ops.items():
        kind = types.get(node) or (op.type if op else "?")
        if lowering.is_carrier(kind):
            continue
        found = [trace.timings[node] for trace in traces if node in trace.timings]
        sources = [] if op is None else _fused_into(op, kind, ran)
        positions = tuple(sorted(source.position for source in sources))
        skipped = [0.0] * (len(traces) - len(found))
        seconds = median([timing.seconds for timing in found] + skipped)
        size, calls = found[-1].bytes, found[-1].calls
        nodes.append(TimedNode(kind, positions, seconds, size, node, calls))
    return nodes


def _fused_into(last: Op, kind: str, ran: set[Op | None]) -> set[Op]:
    """Return the ops that a node does the work of. A fused node has the name of the last of them.

    The others are those before it that did not run, back to the op that the fusion is named after.
    """

    def before(op: Op) -> Iterator[Op]:
        earlier = () if re.search(f"Fused{op.type}$", kind) else flow.producers(op)
        return (made for made in earlier if made not in ran and not is_free(made))

    return reach([last], before) if lowering.FUSED_TYPES.fullmatch(kind) else {last}
