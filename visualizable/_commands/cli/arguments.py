"""This module parses the command line, and hands it to the right command."""

from __future__ import annotations

import argparse
import os
import sys
import traceback
from typing import Any, Sequence

from visualizable import __version__
from visualizable._base.errors import VisualizableError
from visualizable._base.terminal import say

from . import graph_options
from .quiet_import import import_tensorflow

_RUN_USAGE = (
    "%(prog)s [--logdir DIR] [--include X] [--nan] [--profile] [--steps N] "
    "[--no-source | --full-source] (SCRIPT | -m MODULE) [its arguments]"
)
_ANY_PATH = "a log directory, graph file, SavedModel, checkpoint or Keras model"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `visualizable` command, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    ours, theirs = _split(arguments)
    options = _parser().parse_args(ours)
    if "hide" in options and not options.output and (options.depth or options.open or options.hide):
        _parser().error("--depth, --open and --hide are for a picture: add -o FILE.svg")
    trouble = 2 if options.command == "diff" else 1  # Its 1 means "different".
    try:
        if options.command == "where":
            from .where import where

            where(options.path, options.text)
            return 0
        if options.command != "run":
            import_tensorflow()
            from . import commands

            return int(getattr(commands, options.command)(options) or 0)
        from visualizable._commands.run.script import run
        from visualizable._commands.run.watching import WatchFlags

        flags = WatchFlags(options.nan, options.profile, options.steps)
        program = options.script, options.module, theirs
        return run(*program, options.logdir, options.include, flags, options.source)
    except VisualizableError as error:
        say(f"visualizable: {error}", sys.stderr)
        return trouble
    except BrokenPipeError:  # The reader has gone, as under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return trouble
    except Exception:
        if trouble == 1:
            raise
        traceback.print_exc()
        return trouble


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
    run.add_argument(
        "--nan",
        action="store_true",
        help="stop at the first NaN or Inf that matters, name its step and line, and exit with 3",
    )
    run.add_argument(
        "--profile", action="store_true", help="trace a few steps, and print their time by line"
    )
    run.add_argument(
        "--steps",
        type=_count,
        metavar="N",
        help="end the script after N steps, and keep the last one's values in the log",
    )
    _add_source_options(run)
    program = run.add_mutually_exclusive_group(required=True)
    program.add_argument("script", metavar="SCRIPT", nargs="?", help="the script to run")
    program.add_argument("-m", dest="module", metavar="MODULE", help="the module to run")

    where = add("where", "show the line that made an op")
    where.add_argument("path", metavar="PATH", help="a log directory that `run` wrote")
    where.add_argument(
        "text",
        metavar="NAME",
        nargs="+",
        help="the op's name, a whole error that names it, or - to read that from stdin",
    )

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
        help="a tensor or op to run; may be repeated (default: the script's step)",
    )
    schedule.add_argument("--zeros", action="store_true", help="time it, with zeros as its inputs")
    schedule.add_argument("--xla", action="store_true", help="add XLA's fusions and loops")
    schedule.add_argument("--all", action="store_true", help="cut no long list short")

    diff = add("diff", "print what differs between two graphs or checkpoints, by source line")
    diff.add_argument("before", metavar="BEFORE", help=_ANY_PATH)
    diff.add_argument("after", metavar="AFTER", help="the same, for the later version")
    graph_options.add_shapes_to(diff)
    diff.add_argument("--format", choices=["text", "json", "markdown"], default="text")
    _add_saving_options(diff, "also save a page with the changes marked")

    rekey = add("rekey", "copy a checkpoint under the keys that undecorated code reads")
    rekey.add_argument("checkpoint", metavar="CHECKPOINT", help="a checkpoint's prefix or folder")
    rekey.add_argument("out", metavar="OUT", help="the copy's prefix, or a folder for it")
    return parser


def _add_page_options(command: argparse.ArgumentParser, saving: str) -> None:
    command.add_argument("path", metavar="PATH", help=_ANY_PATH)
    graph_options.add_to(command)
    _add_saving_options(command, saving)


def _add_saving_options(command: argparse.ArgumentParser, saving: str) -> None:
    command.add_argument("-o", "--output", metavar="FILE", help=f"{saving}; FILE.svg is a picture")
    command.add_argument("--depth", type=_count, metavar="N", help="a picture's levels of boxes")
    for flag, verb in (("--open", "open"), ("--hide", "leave out")):
        summary = f"a box to {verb} in a picture, with * for any text; may be repeated"
        command.add_argument(flag, metavar="NAME", action="append", default=[], help=summary)
    _add_source_options(command)


def _add_source_options(command: argparse.ArgumentParser) -> None:
    choice = command.add_mutually_exclusive_group()
    command.set_defaults(source=True)
    for flag, source, summary in (
        ("--no-source", False, "write no code, and none of the run's strings or values"),
        ("--full-source", "full", "also write comments and all strings, which may hold secrets"),
    ):
        choice.add_argument(flag, dest="source", action="store_const", const=source, help=summary)


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Split off all that follows the script or module, even `--logdir` and `--`, as its own."""
    position = 1
    while arguments[:1] == ["run"] and position < len(arguments):
        word = arguments[position]
        if word in ("-m", "--"):
            return arguments[: position + 2], arguments[position + 2 :]
        if word.startswith("-m") or not word.startswith("-"):
            return arguments[: position + 1], arguments[position + 1 :]
        position += 2 if word in ("--logdir", "--include", "--steps") else 1
    return arguments, []
