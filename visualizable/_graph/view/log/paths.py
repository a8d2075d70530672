"""Source paths, which are stored relative to their project and found again on this machine."""

from __future__ import annotations

import functools
import glob
import hashlib
import linecache
import os
import re
import sys
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Iterable, Sequence

from visualizable._base.files import has_scheme
from visualizable._base.walks import grouped
from visualizable._graph.view.facts import Frame
from visualizable._source.display.blanking import BLANK
from visualizable._source.display.notebook_cells import is_cell_name
from visualizable._source.display.one_line import is_written_at

_MARKERS = (".git", ".hg", "pyproject.toml", "setup.py", "setup.cfg")
_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_BLANKED = re.compile(rf'b?"+{re.escape(BLANK)}')
_ROUNDS = 20_000


def relative_paths(files: Iterable[str]) -> dict[str, str]:
    """Map each source file to the path that it is stored under."""
    on_disk = (file for file in files if not file.startswith("<") and not is_cell_name(file))
    paths = {file: Path(os.path.abspath(file)) for file in on_disk}
    roots = {file: _project_of(path) for file, path in paths.items()}
    stored = {file: file for file in files}
    for file, path in paths.items():
        # Without a marker, the project is the outermost folder above it that has source in it.
        folders = [paths[other].parent for other in paths if roots[other] is None]
        around = [folder for folder in folders if folder in path.parents]
        root = roots[file] or min(around, key=lambda folder: len(folder.parts))
        stored[file] = path.relative_to(root).as_posix()
    return stored


def _project_of(path: Path) -> Path | None:
    """Return the nearest folder above a file that is a project or holds installed packages."""
    for folder in path.parents:
        if folder.name in _INSTALL_FOLDERS or any((folder / name).exists() for name in _MARKERS):
            return folder
    return None


def found_paths(frames: Sequence[Frame], logdir: str) -> dict[str, str]:
    """Map each stored path to a file nearby that still has the stored lines, or else to itself."""
    starts = [] if has_scheme(logdir) else [Path(os.path.abspath(logdir)) / "_"]
    starts.append(Path.cwd() / "_")
    folders = [folder for start in starts for folder in start.parents]
    folders += [Path(entry).absolute() for entry in sys.path]
    found = {frame.file: frame.file for frame in frames}
    below: dict[str, dict[str, str]] = defaultdict(dict)  # the files that each folder there has
    for file, lines in grouped((frame.file, frame) for frame in frames).items():
        if PurePosixPath(file).is_absolute() or ".." in PurePosixPath(file).parts:
            continue
        around = (str(folder / file) for folder in folders)
        found[file] = next((path for path in around if _has_lines(path, lines)), file)
        if found[file] == file:
            for path in glob.iglob(os.path.join(glob.escape(os.getcwd()), "*", glob.escape(file))):
                if _has_lines(path, lines):
                    below[path[: -len(file)]][file] = path
    # The project may be below, as `src/` is. Of two copies, it is the one with more of the code.
    best = [files for files in below.values() if len(files) == max(map(len, below.values()))]
    return {**found, **best[0]} if len(best) == 1 else found


@functools.lru_cache(maxsize=256)
def digest_of(text: str) -> str:
    """Return what identifies a file's text. It is slow on purpose, against guessing its strings."""
    data = text.encode("utf-8", "backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", data, b"visualizable", _ROUNDS).hex()


def text_on_disk(file: str, digest: str) -> str | None:
    """Return a file's text if it is still the one with this digest, or else None."""
    text = "".join(_lines(file))
    return text if text and digest_of(text) == digest else None


def _lines(path: str) -> list[str]:
    linecache.checkcache(path)
    return linecache.getlines(path) if os.path.isfile(path) else []


def _has_lines(path: str, frames: list[Frame]) -> bool:
    """Tell whether a file has each statement on its line, as far as its first blanked string."""
    lines = _lines(path)
    known = ((_BLANKED.split(frame.code)[0], frame.line) for frame in frames if frame.code)
    return bool(lines) and all(is_written_at(code, lines, line) for code, line in known)
