"""This module holds `diff`, and the `Diff` that it returns."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Mapping, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.terminal import fits_stdout
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.view.targets import view
from visualizable._graph.view.view import View, contents_of
from visualizable._tools.diff.checkpoints.checkpoint_keys import compare_checkpoints
from visualizable._tools.diff.graphs.graphs import compare_graphs
from visualizable._tools.diff.graphs.run_pairs import compare_runs, latest_runs
from visualizable._tools.diff.graphs.training_calls import in_inference, with_training_calls
from visualizable._tools.diff.report import page_data, report_formats
from visualizable._tools.diff.report.report import Difference, Report
from visualizable._tools.page.page import Page


@fits_stdout
class Diff(Page):
    """A diff is true if anything but names differs. It prints as a report, and shows as a page.

    Attributes:
        changes: Each `Difference`, with the causes before their consequences.
    """

    def __init__(self, reports: Sequence[Report]) -> None:
        super().__init__(lambda source: page_data.pack(reports, source))
        self._reports = reports
        self.changes: tuple[Difference, ...] = tuple(
            change for report in reports for change in report.changes
        )

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __str__(self) -> str:
        return report_formats.render(self._reports, "text").rstrip("\n")

    def __repr__(self) -> str:
        return str(self)


def diff(
    before: Any,
    after: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    signature: str | None = None,
) -> Diff:
    """Return what differs between two graphs, apart from names, by the statements that made them.

    Args:
        before: Anything that `view` takes without arguments, such as a graph, a Keras model, a
            `View` or a path; or the path of a checkpoint.
        after: The same. Two log directories with several runs are compared run by run.
        inputs: The shapes of inputs on both sides, by name, as `view` takes them.
        signature: The one signature to compare, of each side that is a SavedModel.
    """
    report = compare_checkpoints(before, after)
    if report is not None and (inputs or signature):
        raise VisualizableError(
            "a checkpoint is compared by its keys: it has no input or signature"
        )
    if report is not None:
        return Diff([report])
    (olds, old_note), (news, new_note) = (
        latest_runs(os.fspath(side)) if isinstance(side, (str, os.PathLike)) else ({}, None)
        for side in (before, after)
    )
    if olds and news and max(len(olds), len(news)) > 1 and not (inputs or signature):
        *reports, last = compare_runs(olds, news)
    else:
        old, new = map(analysis_of, _views((before, after), inputs, signature))
        *reports, last = with_training_calls(compare_graphs(old, new, bool(signature)), inputs)
    notes = (f"This {note}." for note in dict.fromkeys((old_note, new_note)) if note)
    return Diff([*reports, replace(last, notes=(*last.notes, *notes))])


def _views(
    sides: Sequence[Any], inputs: Mapping[str, Any] | None, signature: str | None
) -> list[View]:
    """View both sides with the user's choices. A model is traced first, as it takes no option."""
    traced = [in_inference(side) if callable(side) else side for side in sides]
    if signature is not None:
        traced = list(map(view, traced))
        is_saved = [bool(contents_of(side).facts.signatures) for side in traced]
        traced = [
            view(side, signature=signature) if is_own or not any(is_saved) else side
            for side, is_own in zip(traced, is_saved)
        ]
    return [view(side, inputs=inputs) for side in traced]


def reports_of(found: Diff) -> Sequence[Report]:
    """Return the reports of a diff, for the layers above this one."""
    return found._reports
