"""These functions write files so that a failure leaves a whole file or nothing."""

from __future__ import annotations

import contextlib
import os
import uuid
from pathlib import Path
from typing import Callable, Iterator

from ._errors import VisualizableError


def describe(error: OSError) -> str:
    """Return the reason for an operating system's error, in one line."""
    return (error.strerror or str(error)).splitlines()[0]


@contextlib.contextmanager
def all_or_nothing(where: str) -> Iterator[list[str]]:
    """Yield a list for the paths that the block makes, and remove them if the block fails."""
    made: list[str] = []
    try:
        yield made
    except BaseException as error:
        for path in reversed(made):
            with contextlib.suppress(OSError):
                (os.rmdir if os.path.isdir(path) else os.remove)(path)
        if isinstance(error, OSError):
            raise VisualizableError(f"{where}: cannot write there: {describe(error)}") from None
        raise


def make_folder(path: str, made: list[str]) -> None:
    """Make a folder and any missing ones above it, and add the new ones to `made`."""
    missing, folder = [], os.path.abspath(path)
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    made += reversed(missing)
    os.makedirs(path, exist_ok=True)


def write_whole(path: str, write_to: Callable[[str], object], made: list[str]) -> None:
    """Have `write_to` fill a temporary file, then move that to `path`. A new file joins `made`."""
    partial = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}.partial")
    made.append(partial)
    open(partial, "xb").close()  # If this fails, Python's error is plainer than the writer's.
    write_to(partial)
    is_new = not os.path.lexists(path)
    os.replace(partial, path)
    made[-1:] = [path] if is_new else []


def write_text(path: str, text: str) -> None:
    """Write a UTF-8 file whole or not at all, and make its folder if need be."""
    data = text.encode("utf-8", "backslashreplace")
    with all_or_nothing(path) as made:
        make_folder(os.path.dirname(path) or ".", made)
        write_whole(path, lambda partial: Path(partial).write_bytes(data), made)
