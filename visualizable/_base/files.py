"""Local and remote files, and writes that leave a whole file or nothing."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import uuid
from typing import Any, Callable, Iterator

from .errors import ArgumentError, VisualizableError

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9.]+://")


class LocalFiles:
    """The files that the operating system reaches. Each failure is an `OSError`."""

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def absolute(self, path: str) -> str:
        return os.path.abspath(path)

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def walk(self, root: str) -> Iterator[tuple[str, list[str]]]:
        """Yield each folder from `root` down, with the names of its files."""
        return ((folder, names) for folder, _, names in os.walk(root))

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def changed_at(self, path: str) -> int:
        return os.stat(path).st_mtime_ns

    def read(self, path: str, count: int = -1, start: int = 0) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(count)

    def write(self, path: str, data: bytes) -> None:
        with open(path, "wb") as file:
            file.write(data)

    def make_folders(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def replace(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        """Remove a file, or a folder that is empty."""
        (os.rmdir if os.path.isdir(path) else os.remove)(path)


@contextlib.contextmanager
def _gfile(path: str) -> Iterator[Any]:
    """Yield `tf.io.gfile`, and raise its errors about a path as the operating system would."""
    import tensorflow.compat.v1 as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
    except tf.errors.OpError as error:
        raise OSError(error.message or type(error).__name__) from None


class RemoteFiles(LocalFiles):
    """The files that `tf.io.gfile` reaches by a scheme, such as `gs://`."""

    def exists(self, path: str) -> bool:
        with _gfile(path) as gfile:
            return bool(gfile.exists(path))

    def is_folder(self, path: str) -> bool:
        with _gfile(path) as gfile:
            return bool(gfile.isdir(path))

    def is_file(self, path: str) -> bool:
        return self.exists(path) and not self.is_folder(path)

    def absolute(self, path: str) -> str:
        return path

    def names(self, folder: str) -> list[str]:
        with _gfile(folder) as gfile:
            return [name.rstrip("/") for name in gfile.listdir(folder)]

    def walk(self, root: str) -> Iterator[tuple[str, list[str]]]:
        with _gfile(root) as gfile:
            yield from ((folder, names) for folder, _, names in gfile.walk(root))

    def size(self, path: str) -> int:
        with _gfile(path) as gfile:
            return int(gfile.stat(path).length)

    def changed_at(self, path: str) -> int:
        with _gfile(path) as gfile:
            return int(gfile.stat(path).mtime_nsec)

    def read(self, path: str, count: int = -1, start: int = 0) -> bytes:
        with _gfile(path) as gfile, gfile.GFile(path, "rb") as file:
            file.seek(start)
            return bytes(file.read(count))

    def write(self, path: str, data: bytes) -> None:
        with _gfile(path) as gfile, gfile.GFile(path, "wb") as file:
            file.write(data)

    def make_folders(self, path: str) -> None:
        with _gfile(path) as gfile:
            gfile.makedirs(path)

    def replace(self, source: str, target: str) -> None:
        with _gfile(target) as gfile:
            gfile.rename(source, target, overwrite=True)

    def remove(self, path: str) -> None:
        with _gfile(path) as gfile:
            if not gfile.isdir(path):
                gfile.remove(path)
            elif not gfile.listdir(path):
                gfile.rmtree(path)


def path_argument(name: str, given: object) -> str:
    """Return the path that a public function was given as its argument `name`."""
    if not isinstance(given, (str, bytes, os.PathLike)):
        raise ArgumentError(f"{name} must be a path, not {given!r:.60}.")
    return os.fsdecode(given)


def has_scheme(path: str) -> bool:
    """Tell whether a path starts with a scheme, such as `gs://`."""
    return _SCHEME.match(path) is not None


def files_at(path: str) -> LocalFiles:
    """Return the file system that a path belongs to."""
    return RemoteFiles() if has_scheme(path) else LocalFiles()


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
                files_at(path).remove(path)
        if isinstance(error, OSError):
            raise VisualizableError(f"{where}: cannot write there: {describe(error)}") from None
        raise


def missing_paths(path: str) -> list[str]:
    """List those of a path and the folders above it that do not exist, the outermost first."""
    files, folder = files_at(path), files_at(path).absolute(path)
    missing: list[str] = []
    # A root is its own parent, and on Windows it may be a drive that is not there.
    while folder not in missing and has_scheme(folder) == has_scheme(path):
        if files.exists(folder):
            break
        missing.insert(0, folder)
        folder = os.path.dirname(folder)
    return missing


def make_folder(path: str, made: list[str]) -> None:
    """Make a folder and any missing ones above it, and add the new ones to `made`."""
    made += missing_paths(path)
    files_at(path).make_folders(path)


def write_whole(path: str, write_to: Callable[[str], object], made: list[str]) -> None:
    """Have `write_to` fill a temporary file, then move that to `path`. A new file joins `made`."""
    files = files_at(path)
    partial = os.path.join(_folder_of(path), f".{uuid.uuid4().hex}.partial")
    made.append(partial)
    files.write(partial, b"")  # If this fails, the error is plainer than the writer's.
    write_to(partial)
    is_new = not files.exists(path)
    files.replace(partial, path)
    made[-1:] = [path] if is_new else []


def write_text(path: str, text: str) -> None:
    """Write a UTF-8 file whole or not at all, and make its folder if need be."""
    data = text.encode("utf-8", "backslashreplace")
    with all_or_nothing(path) as made:
        make_folder(_folder_of(path), made)
        write_whole(path, lambda partial: files_at(path).write(partial, data), made)


def _folder_of(path: str) -> str:
    """Return the folder that a file is in. The root of a scheme keeps its slashes."""
    scheme = _SCHEME.match(path)
    start = scheme.group() if scheme else ""
    return start + os.path.dirname(path[len(start) :]) or "."
