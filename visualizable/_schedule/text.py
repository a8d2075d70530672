"""A schedule as text."""

from __future__ import annotations

from collections import Counter
from typing import Iterable, Iterator, Sequence

from .._analysis.analysis import Analysis
from .._analysis.program import Program
from .._terminal import printable
from . import totals
from .lineage import Change
from .records import Fusion, Pass
from .report import Report

_FEW = 8
_MOST_STEPS = 40
_MOST_NESTS = 3
_QUIET = ("Const", "Identity", "NoOp", "ReadVariableOp")  # changes to these alone come last


def render(report: Report, is_whole: bool) -> str:
    """Unless `is_whole`, long lists are cut, and say so."""
    writer = _Writer(report.analysis, is_whole)
    lines = [*writer.passes("Passes", report.passes), *writer.fusions("Fusions", report.fusions)]
    if report.steps:
        lines += writer.run(report)
    if report.xla is not None:
        lines += writer.xla(report)
    return "\n".join(map(printable, [*lines, *report.notes])).strip("\n")


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def tally(changes: Iterable[Change]) -> str:
    counts = Counter(change.kind for change in changes)
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "no change"


def notable_first(program: Program, changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda c: all(program.by_name[s].type in _QUIET for s in c.sources))


class _Writer:
    def __init__(self, analysis: Analysis, is_whole: bool) -> None:
        self._analysis, self._program, self._is_whole = analysis, analysis.program, is_whole

    def _cut(self, lines: Sequence[str], most: int, indent: str = "  ") -> Iterator[str]:
        is_cut = not self._is_whole and len(lines) > most + 1
        yield from (indent + line for line in (lines[:most] if is_cut else lines))
        if is_cut:
            yield f"{indent}... and {len(lines) - most:,} more"

    def _named(self, sources: Sequence[str]) -> str:
        shown = sources if self._is_whole or len(sources) <= _FEW else sources[-_FEW:]
        stacks = (self._analysis.stack_of(self._program.by_name[name]) for name in shown)
        places = dict.fromkeys(totals.place(stack[-1]) for stack in stacks if stack)
        more = f"{len(sources) - len(shown):,} more, " if len(shown) < len(sources) else ""
        return more + ", ".join(shown) + (f"  ({', '.join(places)})" if places else "")

    def passes(self, title: str, passes: Sequence[Pass]) -> Iterator[str]:
        yield from [title] * bool(passes)
        for one in passes:
            again = f", round {one.round}" if one.round > 1 else ""
            yield f"  {one.name}{again}: {tally(one.changes)}"
            changes = notable_first(self._program, one.changes)
            shown = changes if self._is_whole else changes[: _FEW + 1]
            lines = [
                f"{c.kind}{c.type and f' as {c.type}'}: {self._named(c.sources)}" for c in shown
            ]
            yield from self._cut(lines + [""] * (len(changes) - len(shown)), _FEW, "    ")
        yield ""

    def fusions(self, title: str, fusions: Sequence[Fusion]) -> Iterator[str]:
        if fusions:
            yield title
            yield from self._cut([f"{f.type}: {self._named(f.sources)}" for f in fusions], 2 * _FEW)
            yield ""

    def run(self, report: Report) -> Iterator[str]:
        steps, whole = report.steps, sum(step.time for step in report.steps)
        slowest = set(sorted(steps, key=lambda step: -step.time)[:_MOST_STEPS])
        shown = [step for step in steps if self._is_whole or step in slowest]
        part = f"the {len(shown)} slowest of " * (len(shown) < len(steps))
        yield f"The run: {duration(whole)}, with {part}its {len(steps):,} ops in order"
        for step in shown:
            kind = step.type + f" x{step.calls}" * (step.calls > 1)
            names = self._named(step.sources) or step.name
            yield f"  {duration(step.time):>10} {step.bytes:>13,} B  {kind}: {names}"
        times = totals.by_op(report.program, steps)
        for title, found in zip(
            ("line", "function"), totals.by_line_and_function(report.analysis, times)
        ):
            yield from ("", f"Time by {title}") if found else ()
            lines = [
                f"{duration(seconds):>10} {seconds / (whole or 1):6.1%}  {label}  {code}"
                for label, code, seconds, _ in found
            ]
            yield from self._cut(lines, _FEW)
        yield ""

    def xla(self, report: Report) -> Iterator[str]:
        assert report.xla is not None
        yield from self.passes("XLA's passes", report.xla.passes)
        yield from self.fusions("XLA's fusions", report.xla.fusions)
        yield "XLA's schedule"
        order = [
            f"{i.name} = {i.shape} {i.opcode}: {self._named(i.sources)}" for i in report.xla.order
        ]
        yield from self._cut(order, _MOST_STEPS)
        nests = [fusion for fusion in report.xla.fusions if fusion.loops]
        listings = [(f"Loops of {f.name}: {self._named(f.sources)}", f.loops or "") for f in nests]
        listings = listings if self._is_whole else listings[:_MOST_NESTS]
        listings += [
            ("HLO before optimisation", report.xla.before),
            ("HLO after", report.xla.after),
        ]
        for title, text in listings:
            yield from ("", title)
            yield from self._cut([line for line in text.splitlines() if line], _MOST_STEPS)
        yield ""
