"""The command line."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from typing import Iterator, Sequence

from . import __version__
from ._errors import VisualizableError
from ._terminal import say, write

_RUN_USAGE = "%(prog)s [--logdir DIR] [--include X] (SCRIPT | -m MODULE) [its arguments]"
_ANY_PATH = "a log directory, a .pb, .pbtxt or .meta file, or a SavedModel"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    ours, theirs = _split(arguments)
    options = _parser().parse_args(ours)
    try:
        if options.command == "where":
            return _where(options.path, options.name)
        if options.command == "table":
            return _table(options)
        if options.command == "explore":
            return _explore(options)
        from ._run.program import run

        return run(options.script, options.module, theirs, options.logdir, options.include)
    except VisualizableError as error:
        say(f"visualizable: {error}", sys.stderr)
        return 1
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="visualizable",
        description="TensorFlow graphs that read like the code that built them.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    summary = "run a script unchanged, and write each graph that it builds for TensorBoard"
    run = commands.add_parser(
        "run", usage=_RUN_USAGE, help=summary, description=summary, allow_abbrev=False
    )
    run.add_argument(
        "--logdir",
        metavar="DIR",
        default=os.path.join("logs", "visualizable"),
        help="where the graphs go (default: %(default)s)",
    )
    run.add_argument(
        "--include",
        metavar="X",
        action="append",
        default=[],
        help="also take names from this installed package, module or path; may be repeated",
    )
    program = run.add_mutually_exclusive_group(required=True)
    program.add_argument("script", metavar="SCRIPT", nargs="?", help="the script to run")
    program.add_argument("-m", dest="module", metavar="MODULE", help="the module to run")

    summary = "show the line that made an op"
    where = commands.add_parser("where", help=summary, description=summary)
    where.add_argument("path", metavar="PATH", help="a log directory that `run` wrote")
    where.add_argument("name", metavar="NAME", help="the op, as an error or TensorBoard names it")

    summary = "print a model's summary table"
    table = commands.add_parser("table", help=summary, description=summary)
    table.add_argument("path", metavar="PATH", help=_ANY_PATH)
    table.add_argument("--depth", type=_whole_number, metavar="N", help="levels of rows to show")
    table.add_argument("--flops", action="store_true", help="count the forward FLOPs")
    table.add_argument("--vjp-flops", action="store_true", help="count the backward FLOPs")
    table.add_argument("--no-fold", action="store_true", help="list identical repeats one by one")
    table.add_argument("--format", choices=["text", "json", "csv", "markdown"], default="text")

    summary = "open a graph in the browser, beside its source"
    explore = commands.add_parser("explore", help=summary, description=summary)
    explore.add_argument("path", metavar="PATH", help=_ANY_PATH)
    explore.add_argument("-o", "--output", metavar="FILE", help="save the page, and do not open it")
    explore.add_argument(
        "--no-source", action="store_true", help="leave the code's text out of FILE"
    )
    return parser


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """All that follows the script or module is its own, `--logdir` and `--` included."""
    position = 1
    while arguments[:1] == ["run"] and position < len(arguments):
        word = arguments[position]
        if word in ("-m", "--"):
            return arguments[: position + 2], arguments[position + 2 :]
        if word.startswith("-m") or not word.startswith("-"):
            return arguments[: position + 1], arguments[position + 1 :]
        position += 2 if word in ("--logdir", "--include") else 1
    return arguments, []


def _where(path: str, name: str) -> int:
    with _tensorflow_silenced():
        from ._view.loading import load
    view = load(path)
    # A name from an error is a live one. It may also be another op's name in the view.
    for index, found in enumerate(view._find_name(name, ("live", "name", "original"))):
        origin, node = view._origin(found), found.node
        called = node.name + (f" ({node.live} in the live graph)" if node.live != node.name else "")
        lines = [f"or {called}" if index else called]
        if node.forward is not None:
            lines.append(f"is part of the gradient of {found.among[node.forward].name}, made at")
        for frame in origin.stack:
            lines.append(f'  File "{frame.file}", line {frame.line}, in {frame.function}')
            lines += [f"    {line}" for line in (frame.code or "").splitlines()]
        for line in lines:
            say(line, sys.stdout)
    return 0


def _table(options: argparse.Namespace) -> int:
    with _tensorflow_silenced():
        from ._summary.formats import render
        from ._summary.summary import summarize
    summary = summarize(
        options.path,
        depth=options.depth,
        compute_flops=options.flops,
        compute_vjp_flops=options.vjp_flops,
    )
    write(render(summary, options.format, fold=not options.no_fold), sys.stdout)
    return 0


def _explore(options: argparse.Namespace) -> int:
    with _tensorflow_silenced():
        from ._explorer.explorer import explore
    explorer = explore(options.path)
    if options.output is None:
        explorer.show()
    else:
        explorer.save(options.output, source=not options.no_source)
        say(f"visualizable: wrote {options.output}", sys.stderr)
    return 0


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
