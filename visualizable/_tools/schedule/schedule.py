"""`schedule` shows what the runtime does to a graph."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from visualizable._base.terminal import fits_stdout
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.sharing.sharing import Shared, Source
from visualizable._graph.view.targets import takes_callables, view
from visualizable._graph.view.view import View
from visualizable._tools.page import graph_data, run_data, source_data
from visualizable._tools.page.page import Page

from . import schedule_data, schedule_text
from .job_setup import Request
from .schedule_report import Report, make_report


@fits_stdout
class Schedule(Page):
    """A schedule tells what the runtime did to a graph, as text or as a page in a notebook."""

    def __init__(self, report: Report) -> None:
        super().__init__(self._page_data)
        self._report = report
        xla = report.xla
        #: These are Grappler's passes in their real order, and then XLA's.
        self.passes = [*report.passes, *(xla.passes if xla else ())]
        #: These are Grappler's fusions, and then XLA's, which may have `loops`.
        self.fusions = [*report.fusions, *(xla.fusions if xla else ())]
        #: These are the ops of the run in the order of execution, with their times and bytes.
        self.steps = list(report.steps)

    def __str__(self) -> str:
        return schedule_text.render(self._report, is_whole=False)

    __repr__ = __str__

    def _page_data(self, source: Source) -> dict[str, Any]:
        analysis = self._report.analysis
        data = graph_data.pack(analysis)
        data["schedule"] = schedule_data.pack(self._report)
        run_data.add_values(data, analysis)
        shared = Shared(analysis.contents.graph_def, analysis.facts, source)
        return source_data.added_to(data, analysis.facts, shared)


def report_of(schedule: Schedule) -> Report:
    """Return the report behind a schedule, for the command line to print."""
    return schedule._report


@takes_callables
def schedule(
    target: Any,
    *args: Any,
    session: Any = None,
    feed_dict: Mapping[Any, Any] | None = None,
    xla: bool = False,
    **kwargs: Any,
) -> Schedule:
    """Show what Grappler and XLA do to a graph, and each op's time, in the code's own names.

    A copy of the graph runs in another process, so no variable or input pipeline changes.

    Args:
        target: Anything that `view` takes. Tensors and ops are what the run fetches.
        args: For a callable, example arguments. Arrays and tensors give times; specs give none.
        session: The session whose variables and optimizer settings to use.
        feed_dict: What to feed, as for `Session.run`.
        xla: Also compile it with XLA, for its fusions and their loops. Needs TensorFlow 2.
        kwargs: Example arguments by keyword, or `inputs`, `signature` and `tags` as for `view`.
    """
    analysis = analysis_of(view(target, *args, **kwargs))
    return Schedule(make_report(analysis, Request(session, feed_dict), xla))


def schedule_stored(
    seen: Contents, fetches: Sequence[str], on_zeros: bool, xla: bool, for_times: str = ""
) -> Schedule:
    """Schedule a stored view for the command line or TensorBoard, which have only names.

    `for_times` is the sentence that tells their user how to have the graph run.
    """
    request = Request(names=fetches, on_zeros=on_zeros, for_times=for_times)
    return Schedule(make_report(analysis_of(View(seen)), request, xla))
