"""The comparison of two log directories, run by run."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Callable, Hashable, NamedTuple

from visualizable._base.text import plural
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.loading.loading import load_run
from visualizable._graph.view.log import labels, reader
from visualizable._graph.view.log.outlines import outline
from visualizable._tools.diff.groups import sole_pairs
from visualizable._tools.diff.report.report import ADDED, REMOVED, Report, Section, one_sided

from .graphs import compare_graphs


class _NamedRun(NamedTuple):
    name: str
    kind: str | None


def latest_runs(path: str) -> tuple[dict[str, str], str | None]:
    """Return the folders of a log's latest program by name, and a note if it has earlier ones."""
    labelled = {folder: labels.of_run(folder) for folder in reader.runs_in(path)}
    latest = labels.in_order(labels.of_latest(labelled))
    folders = {os.path.relpath(folder, path): folder for folder in latest}
    return folders, labels.latest_note(path, labelled)


def compare_runs(olds: dict[str, str], news: dict[str, str]) -> list[Report]:
    """Return a report for each run of either side."""
    notes = list(dict.fromkeys([*_left_out(olds), *_left_out(news)]))
    olds, news = _without_retraces(olds, news), _without_retraces(news, olds)
    pairs, labelled = _pair(olds, news), {run: labels.of_run(at) for run, at in news.items()}
    said = labels.texts(labelled)
    reports = [_alone(REMOVED, run, olds[run]) for run in olds if run not in pairs.values()]
    for run, folder in news.items():
        label = labelled[run]
        needs_label = label and (label.findings or said[run] != str(label))
        about = (f"{run}: {said[run]}.",) if needs_label else ()  # Its name does not say which.
        if run not in pairs:
            reports.append(replace(_alone(ADDED, run, folder), notes=about))
            continue
        report = compare_graphs(Analysis(load_run(olds[pairs[run]])), Analysis(load_run(folder)))
        report = with_other_step(report, folder)
        listed = {edit for earlier in reports for edit in earlier.edits}
        edits = tuple(edit for edit in report.edits if edit not in listed)
        title = run if pairs[run] == run else f"{pairs[run]} → {run}"
        reports.append(replace(report, run=title, edits=edits, notes=(*about, *report.notes)))
    return [*reports[:-1], replace(reports[-1], notes=(*reports[-1].notes, *notes))]


def with_other_step(report: Report, folder: str) -> Report:
    """Say so if a report on a run is of two different eager steps, as after `--steps`."""
    label = labels.of_run(folder)
    if not (report.findings and label and label.function == labels.EAGER_STEP):
        return report
    kept = (side and side.facts.observed.values for side in (report.before, report.after))
    steps = [f"step {one.step}" if one and (one.step or 1) > 1 else "the first" for one in kept]
    note = (
        f"These are different steps of eager code: {steps[0]} and {steps[1]}. Python's numbers and "
        "branches, and shapes that depend on the data, may differ for that reason alone."
    )
    return report if steps[0] == steps[1] else replace(report, notes=(*report.notes, note))


def _left_out(side: dict[str, str]) -> list[str]:
    """Say how many graphs a log has left out, if any."""
    count = sum(label.left_out for label in map(labels.of_run, side.values()) if label)
    graphs = plural(count, "graph")
    return [f"Not compared: {graphs} that a log left out as retraces."] if count else []


def _without_retraces(side: dict[str, str], other: dict[str, str]) -> dict[str, str]:
    """Drop the runs that the other log would have left out, as they are like one that it has.

    A log keeps such a run for its NaN or its profile, and an older log has them all.
    """
    if side.keys() <= other.keys() or not _left_out(other):
        return side

    def family(folder: str) -> Hashable:
        contents, label = load_run(folder), labels.of_run(folder)
        shapes = (held.shape for held in contents.facts.variables)
        return label and label.origin, outline(contents.graph_def, shapes)

    families = {run: family(folder) for run, folder in side.items()}
    shared = {families[run] for run in side if run in other}
    return {run: at for run, at in side.items() if run in other or families[run] not in shared}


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
