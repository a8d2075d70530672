"""This module parses the command line, and hands it to the right command."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from typing import Any, Iterator, Sequence

from .. import __version__
from .._errors import VisualizableError
from .._tensorflow import require_supported
from .._terminal import say
from . import graph_options

_RUN_USAGE = "%(prog)s [--logdir DIR] [--include X] (SCRIPT | -m MODULE) [its arguments]"
_ANY_PATH = "a log directory, graph file, SavedModel, checkpoint or Keras model"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `visualizable` command, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    ours, theirs = _split(arguments)
    options = _parser().parse_args(ours)
    try:
        if options.command != "run":
            with _tensorflow_silenced():
                require_supported()
                from . import commands
            getattr(commands, options.command)(options)
            return 0
        from .._run.script import run

        return run(options.script, options.module, theirs, options.logdir, options.include)
    except VisualizableError as error:
        say(f"visualizable: {error}", sys.stderr)
        return 1
    except BrokenPipeError:  # The reader has gone, as under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="visualizable",
        description="TensorFlow graphs that read like the code that built them.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, **options: Any) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, **options)

    summary = "run a script unchanged, and write each graph that it builds for TensorBoard"
    run = add("run", summary, usage=_RUN_USAGE, allow_abbrev=False)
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

    where = add("where", "show the line that made an op")
    where.add_argument("path", metavar="PATH", help="a log directory that `run` wrote")
    where.add_argument("name", metavar="NAME", help="the op, as an error or TensorBoard names it")

    table = add("table", "print a model's summary table")
    table.add_argument("path", metavar="PATH", help=_ANY_PATH)
    graph_options.add_to(table)
    table.add_argument("--depth", type=_whole_number, metavar="N", help="levels of rows to show")
    table.add_argument("--flops", action="store_true", help="count the forward FLOPs")
    table.add_argument("--vjp-flops", action="store_true", help="count the backward FLOPs")
    table.add_argument("--no-fold", action="store_true", help="list identical repeats one by one")
    table.add_argument("--format", choices=["text", "json", "csv", "markdown"], default="text")

    explore = add("explore", "open a graph in the browser, beside its source")
    _add_page_options(explore, "save the page, and do not open it")

    schedule = add("schedule", "print what Grappler and XLA do to a graph")
    _add_page_options(schedule, "also save the combined view as a page")
    schedule.add_argument(
        "--fetch",
        metavar="NAME",
        action="append",
        default=[],
        help="a tensor or op to run; may be repeated (default: the model's outputs)",
    )
    schedule.add_argument("--zeros", action="store_true", help="time it, with zeros as its inputs")
    schedule.add_argument("--xla", action="store_true", help="add XLA's fusions and loops")
    schedule.add_argument("--all", action="store_true", help="cut no long list short")

    rekey = add("rekey", "copy a checkpoint under the keys that undecorated code reads")
    rekey.add_argument("checkpoint", metavar="CHECKPOINT", help="a checkpoint's prefix or folder")
    rekey.add_argument("out", metavar="OUT", help="the copy's prefix, or a folder for it")
    return parser


def _add_page_options(command: argparse.ArgumentParser, saving: str) -> None:
    command.add_argument("path", metavar="PATH", help=_ANY_PATH)
    graph_options.add_to(command)
    command.add_argument("-o", "--output", metavar="FILE", help=saving)
    command.add_argument("--no-source", action="store_true", help="leave the code out of FILE")


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Split off all that follows `run`'s script or module, even `--logdir` and `--`, as its own."""
    position = 1
    while arguments[:1] == ["run"] and position < len(arguments):
        word = arguments[position]
        if word in ("-m", "--"):
            return arguments[: position + 2], arguments[position + 2 :]
        if word.startswith("-m") or not word.startswith("-"):
            return arguments[: position + 1], arguments[position + 1 :]
        position += 2 if word in ("--logdir", "--include") else 1
    return arguments, []


@contextlib.contextmanager
def _tensorflow_silenced() -> Iterator[None]:
    """Hide what TensorFlow's import prints to stderr, where an error should stand alone."""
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
