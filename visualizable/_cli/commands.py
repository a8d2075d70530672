"""Each command that reads a stored graph is the function of that name here."""

from __future__ import annotations

import argparse
import sys

from .._checkpoints import rekey as rekeying
from .._explorer import explorer
from .._page.page import Page
from .._schedule import text as schedule_text
from .._schedule.schedule import report_of, schedule_stored
from .._summary import formats
from .._summary.summary import summarize
from .._terminal import say, write
from .._view.loading import load
from .._view.targets import view
from .._view.view import View, contents_of
from . import graph_options


def where(options: argparse.Namespace) -> None:
    """Print the call stack that made an op, for each op that the name may mean."""
    contents = load(options.path)
    # A name from an error is a live one. It may also be another op's name in the view.
    for index, found in enumerate(contents.find_name(options.name, ("live", "name", "original"))):
        origin, node = contents.origin(found), found.node
        called = node.name + (f" ({node.live} in the live graph)" if node.live != node.name else "")
        lines = [f"or {called}" if index else called]
        if node.forward is not None:
            lines.append(f"is part of the gradient of {found.among[node.forward].name}, made at")
        for frame in origin.stack:
            lines.append(f'  File "{frame.file}", line {frame.line}, in {frame.function}')
            lines += [f"    {line}" for line in (frame.code or "").splitlines()]
        for line in lines:
            say(line, sys.stdout)


def table(options: argparse.Namespace) -> None:
    """Print a model's summary table."""
    summary = summarize(
        _view(options),
        depth=options.depth,
        compute_flops=options.flops,
        compute_vjp_flops=options.vjp_flops,
    )
    write(formats.render(summary, options.format, fold=not options.no_fold), sys.stdout)


def explore(options: argparse.Namespace) -> None:
    """Open the explorer in the browser, or save it as a file."""
    page = explorer.explore(_view(options))
    if options.output is None:
        page.show()
    else:
        _save(page, options)


def schedule(options: argparse.Namespace) -> None:
    """Print what Grappler and XLA do to a graph, and save its page if that is asked for."""
    found = schedule_stored(contents_of(_view(options)), options.fetch, options.zeros, options.xla)
    if options.output is not None:
        _save(found, options)
    write(schedule_text.render(report_of(found), options.all) + "\n", sys.stdout)
    if not (found.steps or options.zeros):
        say("Here, --zeros feeds zeros, and --feed your own values.", sys.stdout)


def rekey(options: argparse.Namespace) -> None:
    """Copy a checkpoint under the plain keys."""
    prefix, changed = rekeying.rekey(options.checkpoint, options.out)
    say(f"visualizable: wrote {prefix}, with {changed:,} of its keys changed", sys.stderr)


def _view(options: argparse.Namespace) -> View:
    return view(options.path, **graph_options.chosen(options))


def _save(page: Page, options: argparse.Namespace) -> None:
    page.save(options.output, source=not options.no_source)
    say(f"visualizable: wrote {options.output}", sys.stderr)
