"""Writes that leave a whole file or nothing."""

from __future__ import annotations

import contextlib
import os
import uuid
from pathlib import Path
from typing import Callable, Iterator

from ._errors import VisualizableError


def describe(error: OSError) -> str:
    return (error.strerror or str(error)).splitlines()[0]


@contextlib.contextmanager
def all_or_nothing(where: str) -> Iterator[list[str]]:
    """Yields a list for the paths that the block makes, and takes them away if it fails."""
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
    missing, folder = [], os.path.abspath(path)
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    made += reversed(missing)
    os.makedirs(path, exist_ok=True)


def write_whole(path: str, write_to: Callable[[str], object], made: list[str]) -> None:
    partial = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}.partial")
    made.append(partial)
    open(partial, "xb").close()  # for Python's plain words, should it fail
    write_to(partial)
    is_new = not os.path.lexists(path)
    os.replace(partial, path)
    made[-1:] = [path] if is_new else []


def write_text(path: str, text: str) -> None:
    data = text.encode("utf-8", "backslashreplace")
    with all_or_nothing(path) as made:
        make_folder(os.path.dirname(path) or ".", made)
        write_whole(path, lambda partial: Path(partial).write_bytes(data), made)
