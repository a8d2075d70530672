"""A schedule as text, Markdown or JSON."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict
from typing import Iterable, Iterator, List, Sequence, Tuple

from visualizable._base.text import capped, fenced, markdown, prefix_to_drop, printable
from visualizable._graph.analysis.dataflow.program import Program
from visualizable._graph.execution import step_times
from visualizable._graph.execution.step_times import Step, duration, total_line

from .hlo import XlaReport
from .lineage import Change
from .records import Fusion, Pass
from .schedule_report import ScheduleReport

_FEW = 8
_MOST_STEPS = 40
_MOST_NESTS = 3
_QUIET = ("Const", "Identity", "NoOp", "ReadVariableOp")  # Changes to these alone come last.
_Section = Tuple[str, List[str]]  # It holds a title and its lines.


def render(report: ScheduleReport, is_whole: bool) -> str:
    """Return a report as text. Unless `is_whole`, long lists are cut, and say so."""
    sections = _Sections(report, is_whole)
    blocks = [[title, *(f"  {line}" for line in lines)] for title, lines in sections]
    blocks = [sections.preface, *blocks, report.all_notes]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def as_markdown(report: ScheduleReport, is_whole: bool) -> str:
    """Return what `render` does, with a heading and a block of text for each section."""
    sections = _Sections(report, is_whole)
    blocks = list(map(markdown, sections.preface))
    for title, lines in sections:
        blocks += [f"### {markdown(title)}", "\n".join(fenced([*map(printable, lines)], "text"))]
    return "\n\n".join([*blocks, *map(markdown, report.all_notes)]) + "\n"


def as_json(report: ScheduleReport) -> str:
    """Return every field of every pass, fusion and step, and the notes."""
    lists = {"passes": report.all_passes, "fusions": report.all_fusions, "steps": report.steps}
    return json.dumps({**lists, "notes": report.all_notes}, default=asdict, indent=1) + "\n"


def _shared_prefix(report: ScheduleReport) -> str:
    """Return the prefix that the text leaves out of all the op names of a report, or ""."""
    groups = [change.sources for done in report.all_passes for change in done.changes]
    groups += [fusion.sources for fusion in report.all_fusions]
    groups += [step.sources for step in report.steps]
    groups += [step.sources for step in (report.xla.order if report.xla else ())]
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


class _Sections:
    """Yields the sections of a report, which its text and its Markdown share."""

    def __init__(self, report: ScheduleReport, is_whole: bool) -> None:
        self._report, self._analysis, self._is_whole = report, report.analysis, is_whole
        self._prefix = _shared_prefix(report)
        self._citer = step_times.Citer(report.analysis.facts.frames)
        self.preface = [f"Op names leave out the prefix {self._prefix}"] if self._prefix else []

    def __iter__(self) -> Iterator[_Section]:
        report = self._report
        yield from self._passes("Passes", report.passes)
        yield from self._fusions("Fusions", report.fusions)
        if report.steps:
            yield from self._run(report.steps)
        if report.xla is not None:
            yield from self._xla(report.xla)

    def _cut(self, lines: list[str], most: int) -> list[str]:
        is_cut = not self._is_whole and len(lines) > most + 1
        return capped(lines, most, "... and {} more") if is_cut else lines

    def _named(self, sources: Sequence[str]) -> str:
        """Return the names of some ops, and then the lines of code that made them."""
        shown = sources if self._is_whole else sources[-_FEW:]
        stacks = (self._analysis.stack_of(self._report.program.by_name[name]) for name in shown)
        places = dict.fromkeys(self._citer.line(stack[-1]) for stack in stacks if stack)
        more = f"{len(sources) - len(shown):,} more, " if len(shown) < len(sources) else ""
        names = ", ".join(name[len(self._prefix) :] for name in shown)
        return more + names + (f"  ({', '.join(places)})" if places else "")

    def _change(self, change: Change) -> str:
        return f"{change.kind}{change.type and f' as {change.type}'}: {self._named(change.sources)}"

    def _passes(self, title: str, passes: Sequence[Pass]) -> Iterator[_Section]:
        lines = []
        for done in passes:
            again = f", round {done.round}" if done.round > 1 else ""
            lines.append(f"{done.name}{again}: {tally(done.changes)}")
            changes = notable_first(self._report.program, done.changes)
            shown = changes if self._is_whole else changes[: _FEW + 1]  # The rest is only counted.
            spelled = [*map(self._change, shown), *("" for _ in changes[len(shown) :])]
            lines += [f"  {line}" for line in self._cut(spelled, _FEW)]
        if lines:
            yield title, lines

    def _fusions(self, title: str, fusions: Sequence[Fusion]) -> Iterator[_Section]:
        if fusions:
            lines = [f"{fusion.type}: {self._named(fusion.sources)}" for fusion in fusions]
            yield title, self._cut(lines, 2 * _FEW)

    def _step(self, step: Step) -> str:
        kind = f"{step.type} x{step.calls}" if step.calls > 1 else step.type
        size = "" if step.bytes is None else f" {step.bytes:>13,} B"
        return f"{duration(step.time):>10}{size}  {kind}: {self._named(step.sources) or step.name}"

    def _run(self, steps: Sequence[Step]) -> Iterator[_Section]:
        whole = sum(step.time for step in steps)
        slowest = set(sorted(steps, key=lambda step: -step.time)[:_MOST_STEPS])
        shown = [self._step(step) for step in steps if self._is_whole or step in slowest]
        part = f"the {len(shown)} slowest of " if len(shown) < len(steps) else ""
        yield f"The run: {duration(whole)}, with {part}its {len(steps):,} ops in order", shown
        times = step_times.by_op(self._report.program, steps)
        lineless = [time for op, time in times.items() if not self._analysis.stack_of(op)]
        lines, functions = (
            self._cut([total_line(*total[:3], whole) for total in totals], _FEW)
            for totals in step_times.by_line_and_function(self._analysis, times)
        )
        if lineless:
            lines.append(total_line("unknown", "(ops with no source line)", sum(lineless), whole))
        if lines:
            yield "Time by line", lines
        if functions:
            yield "Time by function", functions

    def _xla(self, xla: XlaReport) -> Iterator[_Section]:
        yield from self._passes("XLA's passes", xla.passes)
        yield from self._fusions("XLA's fusions", xla.fusions)
        order = [
            f"{step.name} = {step.shape} {step.opcode}: {self._named(step.sources)}"
            for step in xla.order
        ]
        yield "XLA's schedule", self._cut(order, _MOST_STEPS)
        listings = [
            (f"Loops of {fusion.name}: {self._named(fusion.sources)}", fusion.loops)
            for fusion in xla.fusions
            if fusion.loops
        ]
        listings = listings if self._is_whole else listings[:_MOST_NESTS]
        listings += [("HLO before optimisation", xla.before), ("HLO after", xla.after)]
        for title, text in listings:
            yield title, self._cut([line for line in text.splitlines() if line], _MOST_STEPS)
