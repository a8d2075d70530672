"""Reports as text, as JSON, or as Markdown for a pull request."""

from __future__ import annotations

import functools
import json
from typing import Iterator, Sequence

from visualizable._base.text import capped, fenced, markdown, plural, printable
from visualizable._graph.view.facts import Frame
from visualizable._graph.view.sharing.sharing import FULL, Source
from visualizable._source.display.one_line import code_on_one_line

from .hiding import ReportHider
from .report import Difference, Report, Section

_JSON_FORMAT = 1
_MOST_ITEMS = 12  # at one statement
_MOST_FINDINGS = 60
_MOST_EDITS = 8
_EDITS = "Other edits to the source"
_REST = "--format json lists all"
_MORE = "{} more; " + _REST
_escaped = functools.partial(markdown, all_brackets=True)


def render(reports: Sequence[Report], format: str, source: Source = True) -> str:
    """Write reports as "text", "json" or "markdown", with a line break at the end."""
    reports = [ReportHider(report, source).report() for report in reports]
    if format == "json":
        runs = list(map(_report_json, reports))
        whole = {"format": _JSON_FORMAT, "same": all(run["same"] for run in runs), "runs": runs}
        return json.dumps(whole, indent=1) + "\n"
    lines = _markdown if format == "markdown" else _text
    return "\n".join("\n".join(map(printable, lines(report))) + "\n" for report in reports)


def as_message(report: Report) -> list[str]:
    """Return the lines of a report for a command that has no `--format` to point to."""
    return render([report], "text", FULL).replace(f"; {_REST}", "").splitlines()


def headline(report: Report) -> str:
    """Say in one line how much differs."""
    same = "No difference in the keys." if report.is_of_keys else "No difference, apart from names."
    found = f"Different in {plural(len(report.findings), 'place')}." if report.items else same
    return found if report.run is None else f"{report.run}: {found}"


def _text(report: Report) -> Iterator[str]:
    yield headline(report)
    for finding in report.findings[:_MOST_FINDINGS]:
        yield from ("", finding.title)
        yield from (f"  {line}" for line in patch_lines(finding))
        items = (f"    {item.kind:8}{item.text}" for item in finding.items)
        yield from capped(items, _MOST_ITEMS, f"    and     {_MORE}")
    yield from _more_places(report)
    if report.edits:
        yield from ("", _EDITS, *(f"  {line}" for line in _edits(report)))
    if report.consequences:
        yield from ("", "As a consequence")
        yield from (f"    {item.text}" for item in report.consequences)
    if report.totals or (report.edits and report.notes):
        yield ""
    yield from (f"{total.name}: {total.text}" for total in report.totals)
    yield from report.notes


def _markdown(report: Report) -> Iterator[str]:
    yield f"### {_escaped(headline(report))}"
    for finding in report.findings[:_MOST_FINDINGS]:
        yield from ("", f"**{_escaped(finding.title)}**", "")
        if patch_lines(finding):
            yield from (*fenced(patch_lines(finding), "diff"), "")
        items = (f"- {item.kind} {_escaped(item.text)}" for item in finding.items)
        yield from capped(items, _MOST_ITEMS, f"- and {_MORE}")
    yield from _more_places(report)
    if report.edits:
        yield from ("", f"**{_EDITS}**", "", *fenced(list(_edits(report)), "diff"))
    if report.consequences:
        yield from ("", "**As a consequence**", "")
        yield from (f"- {_escaped(item.text)}" for item in report.consequences)
    if report.totals:
        yield from ("", "| Total | Change |", "|---|---|")
        yield from (f"| {total.name} | {_escaped(total.text)} |" for total in report.totals)
    for note in report.notes:
        yield from ("", _escaped(note))


def patch_lines(finding: Section) -> list[str]:
    """Return a statement as a patch shows it: once if it is the same, and else in each version."""
    sides = (finding.before, finding.after)
    before, after = (code_on_one_line(frame.code) if frame else "" for frame in sides)
    if before == after:
        return [f"  {after}"] if after else []
    return [f"{sign} {code}" for sign, code in (("-", before), ("+", after)) if code]


def _edits(report: Report) -> Iterator[str]:
    for edit in report.edits[:_MOST_EDITS]:
        yield from (edit.title, *patch_lines(edit))
    if len(report.edits) > _MOST_EDITS:
        yield f"and {len(report.edits) - _MOST_EDITS:,} more; {_REST}"


def _more_places(report: Report) -> tuple[str, ...]:
    more = len(report.findings) - _MOST_FINDINGS
    return ("", f"And {more:,} more places; {_REST}.") if more > 0 else ()


def _report_json(report: Report) -> dict[str, object]:
    return {
        "run": report.run,
        "same": not report.items,
        "findings": list(map(_section_json, report.findings)),
        "edits": list(map(_statements_json, report.edits)),
        "consequences": [item.text for item in report.consequences],
        "totals": [total._asdict() for total in report.totals],
        "notes": report.notes,
        "changes": list(map(_difference_json, report.changes)),
    }


def _section_json(section: Section) -> dict[str, object]:
    items = [{"kind": item.kind, "text": item.text} for item in section.items]
    return {"title": section.title, **_statements_json(section), "items": items}


def _statements_json(section: Section) -> dict[str, object]:
    return {"before": _frame_json(section.before), "after": _frame_json(section.after)}


def _difference_json(change: Difference) -> dict[str, object]:
    origin = change.origin
    stated = origin and {**vars(origin), "stack": list(map(_frame_json, origin.stack))}
    return {**vars(change), "origin": stated}


def _frame_json(frame: Frame | None) -> dict[str, object] | None:
    return frame._asdict() if frame else None
