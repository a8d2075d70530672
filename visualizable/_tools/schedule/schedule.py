"""`schedule`: what the runtime does to a graph."""

from __future__ import annotations

from typing import Any, Sequence

from visualizable._base.terminal import fits_stdout
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.copy.given import Feeds
from visualizable._graph.execution.copy.harmless import without_feeding_advice
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.sharing.sharing import Shared, Source
from visualizable._graph.view.targets import takes_callables, view
from visualizable._graph.view.view import View
from visualizable._tensorflow.types import Session
from visualizable._tools.page import graph_data, run_data, source_data
from visualizable._tools.page.page import Page

from . import schedule_data, schedule_text
from .job_setup import ScheduleRequest
from .schedule_report import ScheduleReport, make_report


@fits_stdout
class Schedule(Page):
    """What the runtime did to a graph. Print it, save it, or show it in a notebook.

    Attributes:
        passes: Grappler's passes in their real order, and then XLA's.
        fusions: Grappler's fusions, and then XLA's, which may have `loops`.
        steps: The nodes of the run in the order of execution, with their times and bytes.
    """

    def __init__(self, report: ScheduleReport) -> None:
        super().__init__(self._page_data)
        self._report = report
        self.passes = report.all_passes
        self.fusions = report.all_fusions
        self.steps = list(report.steps)

    def __str__(self) -> str:
        return schedule_text.render(self._report, is_whole=False)

    __repr__ = __str__

    def to_json(self) -> str:
        """Return the attributes and notes, as `visualizable schedule --format json` prints them."""
        return schedule_text.as_json(self._report)

    def to_markdown(self, whole: bool = False) -> str:
        """Return the report, as `visualizable schedule --format markdown` prints it.

        Args:
            whole: Whether to give long lists in full, as `--all` does.
        """
        return schedule_text.as_markdown(self._report, whole)

    def _page_data(self, source: Source) -> dict[str, Any]:
        analysis = self._report.analysis
        data = graph_data.pack(analysis)
        data["schedule"] = schedule_data.pack(self._report)
        run_data.add_values(data, analysis)
        shared = Shared(analysis.contents.graph_def, analysis.facts, source)
        return source_data.added_to(data, analysis.facts, shared)


def report_of(schedule: Schedule) -> ScheduleReport:
    """Return the report behind a schedule, for the command line to print."""
    return schedule._report


@takes_callables
def schedule(
    target: object,
    *args: object,
    session: Session | None = None,
    feed_dict: Feeds | None = None,
    xla: bool = False,
    **kwargs: object,
) -> Schedule:
    """Show what Grappler and XLA do to a graph, and each op's time, in the code's own names.

    A copy of the graph runs in another process, so no variable or input pipeline changes.

    >>> import tensorflow.compat.v1 as tf
    >>> import visualizable as vz
    >>> with tf.Graph().as_default(), vz.record():
    ...     x = tf.placeholder(tf.float32, [1, 2])
    ...     product = tf.matmul(x, [[1.0], [2.0]])
    ...     shifted = tf.nn.bias_add(product, [3.0])
    ...     active = tf.nn.relu(shifted)
    >>> found = vz.schedule(active, feed_dict={x: [[1.0, 2.0]]})
    >>> [(fusion.type, len(fusion.sources)) for fusion in found.fusions]
    [('_FusedMatMul', 3)]

    Args:
        target: Anything that `view` takes. Tensors and ops are what the run fetches.
        args: For a callable, example arguments. Arrays and tensors give times; specs give none.
        session: The session whose variables and optimizer settings to use.
        feed_dict: What to feed, as for `Session.run`.
        xla: Also compile it with XLA, for its fusions and their loops. Needs TensorFlow 2.
        kwargs: Example arguments by keyword, or `inputs`, `signature` and `tags` as for `view`.

    Returns:
        The passes, the fusions and the steps. Without inputs there are no steps, and a note says
        what to give.

    Raises:
        ArgumentError: An argument is of the wrong kind, or a feed has the wrong shape.
        VisualizableError: The target cannot be viewed, or it computes nothing.
    """
    analysis = analysis_of(view(target, *args, **kwargs))
    return Schedule(make_report(analysis, ScheduleRequest(session, feed_dict), xla))


def schedule_stored(
    seen: Contents, fetches: Sequence[str], on_zeros: bool, xla: bool, for_times: str = ""
) -> Schedule:
    """Schedule a stored view for the command line or TensorBoard, which have only names.

    `for_times` is the sentence that tells their user how to have the graph run.
    """
    request = ScheduleRequest(names=fetches, on_zeros=on_zeros, for_times=for_times)
    report = make_report(analysis_of(View(seen)), request, xla)
    report.notes[:] = map(without_feeding_advice, report.notes)
    return Schedule(report)
