"""This module puts the comparison of two trials into words."""

from __future__ import annotations

import os
from typing import Iterable, Iterator

from .._diff.formats import as_message
from .._diff.report import Report
from .._run.citations import Citations, shortened
from .._source.one_line import code_on_one_line
from .._terminal import first_few
from .._view.facts import Frame
from .comparison import Comparison
from .notes import EAGER_STEP, MOST_CALLS, REPEATS, STEP, TrialNotes
from .run_differences import WITH, WITHOUT

_MOST_NAMES = 4
_MOST_PLACES = 12
_MOST_ERROR_LINES = 30
_ADVICE = "`visualizable.original_name(thing)` gives the name that it has without the decorators."
_ENDINGS = {
    STEP: "was ended before its first step",
    EAGER_STEP: "was ended before its first eager gradient",
    REPEATS: f"had not trained, and was ended at its {MOST_CALLS:,}th run of one call",
}


def ending(trial: TrialNotes) -> str:
    """Say how far the script got in a trial, as what follows "The script"."""
    if trial.ended_by not in _ENDINGS:
        return "ran to its end, with no training step"
    call = f", a call of {trial.step_function}" if trial.step_function else ""
    return (
        _ENDINGS[trial.ended_by] + call + (f", at {_place(trial.ended_at)}" * bool(trial.ended_at))
    )


def error_lines(error: str) -> list[str]:
    """Return a failure's lines, indented, and without the middle of a long one."""
    lines, half = error.splitlines(), _MOST_ERROR_LINES // 2
    if len(lines) > _MOST_ERROR_LINES:
        lines[half:-half] = ["..."]
    return [f"  {shortened(line, 400)}" for line in lines]


def verdict(plain: TrialNotes, decorated: TrialNotes, found: Comparison) -> Iterator[str]:
    """Yield the lines of the whole report."""
    error = plain.error or decorated.error
    if error:
        yield f"Different: the script fails only {WITHOUT if plain.error else WITH}."
        yield from ("", *error_lines(error))
    elif found.differs:
        yield "Different: the decorators change more than names."
    elif not decorated.is_decorated:
        yield "Nothing was verified: no decorated code built a graph."
    else:
        ops = sum(graph.ops for graph in decorated.graphs)
        count = len(decorated.graphs)
        yield f"Same, apart from names: {ops:,} ops in {count} graph{'s' * (count != 1)}."
    yield from _differences(found)
    if not error and ending(plain) == ending(decorated):
        yield from [""] * found.differs
        yield f"Both times, the script {ending(plain)}."
    yield from dict.fromkeys(found.notes)
    kept = [os.path.relpath(path) for path in dict.fromkeys(plain.kept + decorated.kept)]
    if kept:
        yield f"It was kept from removing or moving {_some(kept)}."


def _differences(found: Comparison) -> Iterator[str]:
    if found.evidence:
        yield from ("", "== Where the script uses a name that the decorators change")
        uses = sorted(found.evidence, key=lambda use: (not use.is_test, use.at[:2]))
        yield from _by_statement((use.at, use.what, f"{use.before} → {use.after}") for use in uses)
        yield from ("", _ADVICE)
    if found.reports:
        yield from ("", "== What they change in the graph")
        # A function that is traced twice would say everything twice.
        for lines in dict.fromkeys(tuple(as_message(_causes(report))) for report in found.reports):
            yield from lines[1:]
    if found.runs or found.courses:
        yield from ("", "== What they change in the run")
        yield from _by_statement((run.at, run.what, run.op.node.live) for run in found.runs)
        yield from ("", *dict.fromkeys(found.courses)) if found.courses else ()


def _causes(report: Report) -> Report:
    """Leave out the totals, and the consequences if their causes are there."""
    return Report(report.findings, () if report.findings else report.consequences)


def _by_statement(rows: Iterable[tuple[Frame | None, str, str]]) -> Iterator[str]:
    """Write rows of a statement, a text and a name, and say each statement and text once."""
    grouped: dict[Frame | None, dict[str, list[str]]] = {}
    for at, what, name in rows:
        grouped.setdefault(at, {}).setdefault(what, []).append(name)
    for at, texts in list(grouped.items())[:_MOST_PLACES]:
        yield from ("", _place(at) or "At no known line")
        yield from [f"    {code_on_one_line(at.code)}"] if at and at.code else ()
        yield from (f"    {what}: {_some(names)}" for what, names in texts.items())
    if len(grouped) > _MOST_PLACES:
        yield from ("", f"And {len(grouped) - _MOST_PLACES:,} more places.")


def _some(names: list[str]) -> str:
    return first_few(sorted(set(names)), _MOST_NAMES)


def _place(at: Frame | None) -> str:
    return Citations(os.getcwd()).place(at.file, at.line) if at else ""
