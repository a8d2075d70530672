"""The commands that read a stored graph, each a function of its own name."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from typing import Any, Iterator

from .._terminal import say, write


def where(options: argparse.Namespace) -> None:
    with _tensorflow_silenced():
        from .._view.loading import load
    view = load(options.path)
    # A name from an error is a live one. It may also be another op's name in the view.
    for index, found in enumerate(view.find_name(options.name, ("live", "name", "original"))):
        origin, node = view.origin(found), found.node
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
    with _tensorflow_silenced():
        from .._summary.formats import render
        from .._summary.summary import summarize
    summary = summarize(
        options.path,
        depth=options.depth,
        compute_flops=options.flops,
        compute_vjp_flops=options.vjp_flops,
    )
    write(render(summary, options.format, fold=not options.no_fold), sys.stdout)


def explore(options: argparse.Namespace) -> None:
    with _tensorflow_silenced():
        from .._explorer.explorer import explore
    explorer = explore(options.path)
    if options.output is None:
        explorer.show()
    else:
        _save(explorer, options)


def schedule(options: argparse.Namespace) -> None:
    with _tensorflow_silenced():
        from .._schedule.schedule import schedule_stored
        from .._schedule.text import render
        from .._view.loading import load
    found = schedule_stored(load(options.path), options.fetch, options.zeros, options.xla)
    if options.output is not None:
        _save(found, options)
    write(render(found._report, options.all) + "\n", sys.stdout)
    if not (found.steps or options.zeros):
        say("Here, --zeros feeds zeros.", sys.stdout)


def _save(page: Any, options: argparse.Namespace) -> None:
    page.save(options.output, source=not options.no_source)
    say(f"visualizable: wrote {options.output}", sys.stderr)


@contextlib.contextmanager
def _tensorflow_silenced() -> Iterator[None]:
    """TensorFlow's import prints to the process's stderr, where an error should stand alone."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
            sys.stderr.flush()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
