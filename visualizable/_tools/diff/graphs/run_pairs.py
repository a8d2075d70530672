"""The comparison of two log directories, run by run."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Callable, Hashable, NamedTuple

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.loading.loading import load_run
from visualizable._graph.view.log import labels, reader
from visualizable._tools.diff.groups import sole_pairs
from visualizable._tools.diff.report.report import ADDED, REMOVED, Report, Section, one_sided

from .graphs import compare_graphs


class _NamedRun(NamedTuple):
    name: str
    kind: str | None


def latest_runs(path: str) -> tuple[dict[str, str], str | None]:
    """Return the folders of a log's latest program by name, and a note if it has earlier ones."""
    labelled = {folder: labels.of_run(folder) for folder in reader.runs_in(path)}
    folders = {os.path.relpath(folder, path): folder for folder in labels.of_latest(labelled)}
    return folders, labels.latest_note(path, labelled)


def compare_runs(olds: dict[str, str], news: dict[str, str]) -> list[Report]:
    """Return a report for each run of either side."""
    pairs = _pair(olds, news)
    reports = [_alone(REMOVED, run, olds[run]) for run in olds if run not in pairs.values()]
    for run, folder in news.items():
        if run not in pairs:
            reports.append(_alone(ADDED, run, folder))
            continue
        report = compare_graphs(Analysis(load_run(olds[pairs[run]])), Analysis(load_run(folder)))
        listed = {edit for earlier in reports for edit in earlier.edits}
        edits = tuple(edit for edit in report.edits if edit not in listed)
        title = run if pairs[run] == run else f"{pairs[run]} → {run}"
        reports.append(replace(report, run=title, edits=edits))
    return reports


def _pair(olds: dict[str, str], news: dict[str, str]) -> dict[str, str]:
    """Map runs of the second directory to those of the first.

    A run's name may be numbered, or renamed with its function. So its purpose counts before its
    name alone, and the last run that is left on each side is one that was renamed.
    """
    keys: list[Callable[[_NamedRun], Hashable]] = [
        lambda run: run,
        lambda run: run.kind or run.name,
        lambda run: run.name,
        lambda run: "any",
    ]
    earlier, later = (
        [_NamedRun(name, getattr(labels.of_run(at), "kind", None)) for name, at in side.items()]
        for side in (olds, news)
    )
    pairs: dict[str, str] = {}
    for key in keys:
        for old, new in sole_pairs(earlier, later, key):
            pairs[new.name] = old.name
            earlier.remove(old)
            later.remove(new)
    return pairs


def _alone(kind: str, run: str, folder: str) -> Report:
    analysis = Analysis(load_run(folder))
    item = one_sided(kind, run, f"a graph of {len(analysis.program.top):,} ops")
    before, after = (None, analysis) if kind == ADDED else (analysis, None)
    finding = Section("The whole run", None, None, (item,))
    return Report((finding,), run=run, before=before, after=after)
