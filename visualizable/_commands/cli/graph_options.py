"""The options that choose a saved graph's inputs, signature and tags."""

from __future__ import annotations

import argparse
import ast

from visualizable._base.errors import VisualizableError


def add_to(command: argparse.ArgumentParser) -> None:
    """Add the options to one command."""
    add_shapes_to(command)
    command.add_argument(
        "--feed",
        metavar="NAME=VALUE",
        type=_named,
        action="append",
        default=[],
        help="an input's value, such as rate=0.5 or image=batch.npy; may be repeated",
    )
    command.add_argument("--tags", metavar="TAG,TAG", help="the graph of a SavedModel to use")


def add_shapes_to(command: argparse.ArgumentParser) -> None:
    """Add `--input` and `--signature` alone, to a command that computes no values."""
    command.add_argument(
        "--input",
        metavar="NAME=SIZES",
        type=_named_shape,
        action="append",
        default=[],
        help="an input's shape, such as image=1,224,224,3; may be repeated",
    )
    command.add_argument("--signature", metavar="KEY", help="the signature of a SavedModel to use")


def chosen(options: argparse.Namespace) -> dict[str, object]:
    """Return what the options say, as keyword arguments of `view`."""
    inputs = {**dict(options.input), **{name: _value(text) for name, text in options.feed}}
    return {"inputs": inputs or None, "signature": options.signature, "tags": options.tags}


def _named(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} does not begin with an input's name and =")
    return name, value


def _named_shape(text: str) -> tuple[str, list[int | None]]:
    name, value = _named(text)
    sizes = [size.strip() for size in value.strip("[]()").split(",") if size.strip()]
    if not all(size.isdecimal() or size in ("?", "-1", "None") for size in sizes):
        raise argparse.ArgumentTypeError(f"{value!r} is not a shape, such as 1,224,224,3")
    return name, [int(size) if size.isdecimal() else None for size in sizes]


def _value(text: str) -> object:
    """Return the array in a .npy file, or that of a Python literal. Anything else is a text."""
    import numpy as np  # Importing NumPy is slow, and `--help` does not need it.

    if text.lower().endswith(".npy"):
        try:
            return np.load(text, allow_pickle=False)
        except (EOFError, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "is not a .npy file of numbers or texts"
            raise VisualizableError(f"{text}: {cause}") from None
    try:
        return np.asarray(ast.literal_eval({"true": "True", "false": "False"}.get(text, text)))
    except (SyntaxError, ValueError):
        return np.asarray(text)
