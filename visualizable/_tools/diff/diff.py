"""`diff`, and the `Diff` that it returns."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Mapping, Optional, Sequence

from visualizable._base.errors import ArgumentError
from visualizable._base.terminal import fits_stdout
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.view.loading.loading import require_tensorflow_for
from visualizable._graph.view.log import reader
from visualizable._graph.view.sharing import sharing
from visualizable._graph.view.targets import view
from visualizable._graph.view.view import View, contents_of
from visualizable._tools.diff.graphs.graphs import compare_graphs
from visualizable._tools.diff.graphs.run_pairs import compare_runs, latest_runs, with_other_step
from visualizable._tools.diff.report import report_formats
from visualizable._tools.diff.report.report import Report
from visualizable._tools.page.page import Page

_BY_KEYS = "a checkpoint is compared by its keys: it has no input or signature"
_Inputs = Optional[Mapping[str, object]]


@fits_stdout
class Diff(Page):
    """A diff is true if anything but names differs. It prints as a report, and shows as a page.

    Attributes:
        changes: Each `Difference`, with the causes before their consequences.
    """

    def __init__(self, reports: Sequence[Report]) -> None:
        super().__init__(self._page_data)
        self._reports = reports
        self.changes = tuple(change for report in reports for change in report.changes)

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __str__(self) -> str:
        return text_of(self).rstrip("\n")

    __repr__ = __str__

    def _page_data(self, source: sharing.Source) -> dict[str, object]:
        from visualizable._tools.diff.report import (
            page_data,
        )  # A printed report needs none of what this imports.

        return page_data.pack(self._reports, source)

    def to_json(self, source: bool | str = True) -> str:
        """Return all that differs as JSON, as `visualizable diff --format json` prints it.

        Args:
            source: How much of the code to quote, as for `save`. By default, comments and the
                strings that make no op are left out.

        Raises:
            ArgumentError: If `source` is not True, False or "full".
        """
        return report_formats.render(self._reports, "json", sharing.checked(source))

    def to_markdown(self, source: bool | str = True) -> str:
        """Return the report for a pull request, as `visualizable diff --format markdown` prints it.

        Args:
            source: How much of the code to quote, as for `to_json`.

        Raises:
            ArgumentError: If `source` is not True, False or "full".
        """
        return report_formats.render(self._reports, "markdown", sharing.checked(source))


def diff(
    before: object,
    after: object,
    *,
    inputs: Mapping[str, object] | None = None,
    signature: str | None = None,
) -> Diff:
    """Return what differs between two graphs, apart from names, by the statements that made them.

    >>> import tensorflow.compat.v1 as tf
    >>> import visualizable as vz
    >>> def build(activation):
    ...     with tf.Graph().as_default() as graph:
    ...         activation(tf.placeholder(tf.float32, [2], name="x"), name="y")
    ...     return graph
    >>> bool(vz.diff(build(tf.tanh), build(tf.tanh)))
    False
    >>> (change,) = vz.diff(build(tf.tanh), build(tf.sigmoid)).changes
    >>> change.kind, change.after, change.details
    ('changed', 'y', ('type: Tanh → Sigmoid',))

    Args:
        before: Anything that `view` takes without arguments, such as a graph, a Keras model, a
            `View` or a path; or the path of a checkpoint.
        after: The same. Two log directories with several runs are compared run by run.
        inputs: The shapes of inputs on both sides, by name, as `view` takes them.
        signature: The one signature to compare, of each side that is a SavedModel.

    Returns:
        A `Diff`, which is true if anything but names differs.

    Raises:
        ArgumentError: If a side is nothing that can be compared, or if `inputs` or `signature` is
            given with a checkpoint.
        VisualizableError: If a file cannot be read.
    """
    paths = [os.fspath(side) for side in (before, after) if isinstance(side, (str, os.PathLike))]
    others = [path for path in paths if not reader.stored_runs(path)]
    if others:  # Only these may be checkpoints.
        require_tensorflow_for(others[0])
        from visualizable._tools.diff.checkpoints.checkpoint_keys import compare_checkpoints

        report = compare_checkpoints(before, after)
        if report is not None:
            if inputs or signature:
                raise ArgumentError(_BY_KEYS)
            return Diff([report])
    logs = list(map(latest_runs, paths))
    runs = [folders for folders, _ in logs if folders]
    if len(runs) == 2 and max(map(len, runs)) > 1 and not (inputs or signature):
        *reports, last = compare_runs(*runs)
    else:
        *reports, last = _compare((before, after), inputs, signature)
        if len(runs) == 2:
            last = with_other_step(last, next(iter(runs[1].values())))
    notes = dict.fromkeys(f"This {note}." for _, note in logs if note)
    return Diff([*reports, replace(last, notes=(*last.notes, *notes))])


def _compare(sides: Sequence[object], inputs: _Inputs, signature: str | None) -> list[Report]:
    old, new = map(analysis_of, _views(sides, inputs, signature))
    report = compare_graphs(old, new, bool(signature))
    if not (old.contents.traced and new.contents.traced):
        return [report]
    from .training_calls import with_training_calls

    return with_training_calls(report, inputs)


def _views(sides: Sequence[object], inputs: _Inputs, signature: str | None) -> list[View]:
    """View both sides with the user's choices. A model is traced first, as it takes no option."""
    if any(map(callable, sides)):
        from .training_calls import in_inference

        sides = [in_inference(side) if callable(side) else side for side in sides]
    if signature is not None:
        views = list(map(view, sides))
        is_saved = [bool(contents_of(side).facts.signatures) for side in views]
        sides = [
            view(side, signature=signature) if is_own or not any(is_saved) else side
            for side, is_own in zip(views, is_saved)
        ]
    return [view(side, inputs=inputs) for side in sides]


def text_of(found: Diff, source: bool | str = True) -> str:
    """Return a diff's report as the command prints it."""
    return report_formats.render(found._reports, "text", sharing.checked(source))
