"""Each command that needs TensorFlow to read a file is the function of that name here."""

from __future__ import annotations

import argparse
import sys
from typing import Callable

from visualizable._base.terminal import say, write
from visualizable._graph.view.targets import view, view_or_weights
from visualizable._graph.view.view import View, contents_of
from visualizable._naming.checkpoints import rekey as rekeying
from visualizable._tools.diff import diff as comparing
from visualizable._tools.diff.report import report_formats as diff_formats
from visualizable._tools.explore import explorer
from visualizable._tools.page.page import Page
from visualizable._tools.schedule import schedule_text as schedule_text
from visualizable._tools.schedule.schedule import report_of, schedule_stored
from visualizable._tools.table import table_formats
from visualizable._tools.table.summary import summarize

from . import graph_options


def table(options: argparse.Namespace) -> None:
    """Print a model's summary table."""
    summary = summarize(
        _view(options, view_or_weights),
        depth=options.depth,
        compute_flops=options.flops,
        compute_vjp_flops=options.vjp_flops,
    )
    write(table_formats.render(summary, options.format, fold=not options.no_fold), sys.stdout)


def explore(options: argparse.Namespace) -> None:
    """Open the explorer in the browser, or save it as a file."""
    page = explorer.explore(_view(options))
    if options.output is None:
        page.show()
    else:
        _save(page, options)


def schedule(options: argparse.Namespace) -> None:
    """Print what Grappler and XLA do to a graph, and save its page if that is asked for."""
    contents, advice = contents_of(_view(options)), "--zeros feeds zeros, and --feed your values."
    found = schedule_stored(contents, options.fetch, options.zeros, options.xla, advice)
    if options.output is not None:
        _save(found, options)
    write(schedule_text.render(report_of(found), options.all) + "\n", sys.stdout)


def diff(options: argparse.Namespace) -> int:
    """Print what differs between two graphs or checkpoints, and return 1 if anything does."""
    found = comparing.diff(
        options.before,
        options.after,
        inputs=dict(options.input) or None,
        signature=options.signature,
    )
    if options.output is not None:
        _save(found, options)
    reports = comparing.reports_of(found)
    write(diff_formats.render(reports, options.format, options.source), sys.stdout)
    return int(bool(found))


def rekey(options: argparse.Namespace) -> None:
    """Copy a checkpoint under the plain keys."""
    prefix, changed = rekeying.rekey(options.checkpoint, options.out)
    say(f"visualizable: wrote {prefix}, with {changed:,} of its keys changed", sys.stderr)


def _view(options: argparse.Namespace, read: Callable[..., View] = view) -> View:
    chosen = read(options.path, **graph_options.chosen(options))
    if contents_of(chosen).choice:
        say(f"visualizable: {contents_of(chosen).choice}", sys.stderr)
    return chosen


def _save(page: Page, options: argparse.Namespace) -> None:
    page.save(
        options.output,
        source=options.source,
        depth=options.depth,
        open=options.open,
        hide=options.hide,
    )
    say(f"visualizable: wrote {options.output}", sys.stderr)
