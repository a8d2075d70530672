"""`schedule` shows what the runtime does to a graph."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping, Sequence

from .._analysis.analysis import analysis_of
from .._errors import VisualizableError
from .._page import graph_data, source_data
from .._page.page import Page
from .._tensorflow import copies
from .._view.contents import Contents
from .._view.targets import view
from .._view.view import View
from . import schedule_data, text
from .report import Report, make_report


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
        return text.render(self._report, is_whole=False)

    __repr__ = __str__

    def _page_data(self, source: bool) -> dict[str, Any]:
        packed = schedule_data.pack(self._report)
        return {
            **graph_data.pack(self._report.analysis),
            **source_data.pack(self._report.analysis.facts, source),
            "schedule": packed if source else schedule_data.without_code(packed),
        }


def report_of(schedule: Schedule) -> Report:
    """Return the report behind a schedule, for the command line to print."""
    return schedule._report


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
    if not analysis.roles.results:
        raise VisualizableError("there is nothing to schedule: the graph computes no tensor")
    return Schedule(make_report(analysis, session, feed_dict, xla))


def schedule_stored(seen: Contents, fetches: Sequence[str], on_zeros: bool, xla: bool) -> Schedule:
    """Schedule a stored view for the command line or TensorBoard, which have only names."""
    if fetches:
        asked = [(seen.find_name(name)[0].node, name.partition(":")[2] or 0) for name in fetches]
        names = (node.name if node.outputs == () else f"{node.name}:{port}" for node, port in asked)
        facts = dataclasses.replace(seen.facts, results=tuple(names))
        seen = dataclasses.replace(seen, facts=facts)
    stored, feeds = View(seen), {}
    for op in analysis_of(stored).program.top if on_zeros else ():
        dtype, shape = op.output(0)
        is_open = op.type in ("Placeholder", "_Arg") and f"{op.name}:0" not in seen.arrays
        if is_open and shape is not None and dtype not in ("resource", "variant"):
            sizes = [1 if size is None else size for size in shape]
            feeds[op.node.live + ":0"] = copies.zeros(sizes, dtype)
    return schedule(stored, feed_dict=feeds if on_zeros else None, xla=xla)
