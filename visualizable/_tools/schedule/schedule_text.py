"""This module writes a schedule as text."""

from __future__ import annotations

from collections import Counter
from typing import Iterable, Iterator, Sequence

from visualizable._base.terminal import prefix_to_drop, printable
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.execution import step_times
from visualizable._graph.execution.step_times import Step, duration

from .hlo import XlaReport
from .lineage import Change
from .records import Fusion, Pass
from .schedule_report import Report

_FEW = 8
_MOST_STEPS = 40
_MOST_NESTS = 3
_QUIET = ("Const", "Identity", "NoOp", "ReadVariableOp")  # Changes to these alone come last.


def render(report: Report, is_whole: bool) -> str:
    """Return a report as text. Unless `is_whole`, long lists are cut, and say so."""
    prefix = _shared_prefix(report)
    writer = _Writer(report.analysis, is_whole, prefix)
    lines = [f"Op names leave out the prefix {prefix}", ""] if prefix else []
    lines += [*writer.passes("Passes", report.passes), *writer.fusions("Fusions", report.fusions)]
    if report.steps:
        lines += writer.run(report.steps)
    if report.xla is not None:
        lines += writer.xla(report.xla)
    lines += report.watched.notes if report.watched else ()
    return "\n".join(map(printable, [*lines, *report.notes])).strip("\n")


def _shared_prefix(report: Report) -> str:
    """Return the prefix that the text leaves out of all the op names of a report, or ""."""
    xla = report.xla
    passes = [*report.passes, *(xla.passes if xla else ())]
    groups = [change.sources for done in passes for change in done.changes]
    groups += [fusion.sources for fusion in (*report.fusions, *(xla.fusions if xla else ()))]
    groups += [step.sources for step in report.steps]
    groups += [step.sources for step in (xla.order if xla else ())]
    names = {name for sources in groups for name in sources}
    return prefix_to_drop(list(names)) if len(names) > 1 else ""


def tally(changes: Iterable[Change]) -> str:
    """Count the changes by kind, as in "2 fused, 1 removed"."""
    counts = Counter(change.kind for change in changes)
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "no change"


def notable_first(program: Program, changes: Iterable[Change]) -> list[Change]:
    """Put last the changes that touch only constants and ops that hand values on."""

    def is_quiet(change: Change) -> bool:
        return all(program.by_name[source].type in _QUIET for source in change.sources)

    return sorted(changes, key=is_quiet)


class _Writer:
    """Each public method of this writer yields the lines of one section."""

    def __init__(self, analysis: Analysis, is_whole: bool, prefix: str) -> None:
        self._prefix = prefix
        self._analysis, self._program, self._is_whole = analysis, analysis.program, is_whole

    def _cut(self, lines: Sequence[str], most: int, indent: str = "  ") -> Iterator[str]:
        is_cut = not self._is_whole and len(lines) > most + 1
        yield from (indent + line for line in (lines[:most] if is_cut else lines))
        if is_cut:
            yield f"{indent}... and {len(lines) - most:,} more"

    def _named(self, sources: Sequence[str]) -> str:
        """Return the names of some ops, and then the lines of code that made them."""
        shown = sources if self._is_whole or len(sources) <= _FEW else sources[-_FEW:]
        stacks = (self._analysis.stack_of(self._program.by_name[name]) for name in shown)
        places = dict.fromkeys(step_times.place(stack[-1]) for stack in stacks if stack)
        more = f"{len(sources) - len(shown):,} more, " if len(shown) < len(sources) else ""
        names = ", ".join(name[len(self._prefix) :] for name in shown)
        return more + names + (f"  ({', '.join(places)})" if places else "")

    def _change(self, change: Change) -> str:
        return f"{change.kind}{change.type and f' as {change.type}'}: {self._named(change.sources)}"

    def passes(self, title: str, passes: Sequence[Pass]) -> Iterator[str]:
        yield from [title] * bool(passes)
        for done in passes:
            again = f", round {done.round}" if done.round > 1 else ""
            yield f"  {done.name}{again}: {tally(done.changes)}"
            changes = notable_first(self._program, done.changes)
            shown = changes if self._is_whole else changes[: _FEW + 1]
            lines = list(map(self._change, shown))
            yield from self._cut(lines + [""] * (len(changes) - len(shown)), _FEW, "    ")
        yield ""

    def fusions(self, title: str, fusions: Sequence[Fusion]) -> Iterator[str]:
        if fusions:
            lines = [f"{fusion.type}: {self._named(fusion.sources)}" for fusion in fusions]
            yield from (title, *self._cut(lines, 2 * _FEW), "")

    def run(self, steps: Sequence[Step]) -> Iterator[str]:
        whole = sum(step.time for step in steps)
        slowest = set(sorted(steps, key=lambda step: -step.time)[:_MOST_STEPS])
        shown = [step for step in steps if self._is_whole or step in slowest]
        part = f"the {len(shown)} slowest of " * (len(shown) < len(steps))
        yield f"The run: {duration(whole)}, with {part}its {len(steps):,} ops in order"
        for step in shown:
            kind = step.type + f" x{step.calls}" * (step.calls > 1)
            names = self._named(step.sources) or step.name
            size = "" if step.bytes is None else f" {step.bytes:>13,} B"
            yield f"  {duration(step.time):>10}{size}  {kind}: {names}"
        times = step_times.by_op(self._program, steps)
        lineless = [time for op, time in times.items() if not self._analysis.stack_of(op)]
        unknown = [
            step_times.total_line("unknown", "(ops with no source line)", sum(lineless), whole)
        ]
        grouped = step_times.by_line_and_function(self._analysis, times)
        for title, found in zip(("line", "function"), grouped):
            lines = list(
                self._cut([step_times.total_line(*total[:3], whole) for total in found], _FEW)
            )
            lines += self._cut(unknown if lineless and title == "line" else [], _FEW)
            yield from ("", f"Time by {title}", *lines) if lines else ()
        yield ""

    def xla(self, xla: XlaReport) -> Iterator[str]:
        yield from self.passes("XLA's passes", xla.passes)
        yield from self.fusions("XLA's fusions", xla.fusions)
        order = [
            f"{step.name} = {step.shape} {step.opcode}: {self._named(step.sources)}"
            for step in xla.order
        ]
        yield from ("XLA's schedule", *self._cut(order, _MOST_STEPS))
        listings = [
            (f"Loops of {fusion.name}: {self._named(fusion.sources)}", fusion.loops)
            for fusion in xla.fusions
            if fusion.loops
        ]
        listings = listings if self._is_whole else listings[:_MOST_NESTS]
        listings += [("HLO before optimisation", xla.before), ("HLO after", xla.after)]
        for title, text in listings:
            yield from ("", title)
            yield from self._cut([line for line in text.splitlines() if line], _MOST_STEPS)
        yield ""
