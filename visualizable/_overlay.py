"""An overlay lets a script run without changing or removing any file that was there before it.

What the script writes over goes to a scratch folder, from which it also reads it back. What it
removes is kept. What it makes anew is really made, and is listed so that `undo` can remove it.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import shutil
from typing import Any, Callable, Iterator

from ._files import has_scheme

_JOURNAL = "journal"
_MADE, _KEPT = "made", "kept"
_open, _mkdir = io.open, os.mkdir


class Overlay:
    """This decides where each path that a script uses really leads."""

    def __init__(self, scratch: str) -> None:
        self.scratch = os.path.realpath(scratch)
        self._made: set[str] = set()
        self._free = {self.scratch}
        self._removed: set[str] = set()

    def allow(self, folder: str) -> None:
        """Leave what happens in a folder alone."""
        self._free.add(_whole(folder))

    def opening(self, path: Any, mode: str) -> Any:
        """Return the path to open, for a mode such as "rb" or "a"."""
        if "x" in mode and _is_path(path) and os.path.lexists(path):
            return path  # Opening it fails, as the script expects.
        if set(mode).isdisjoint("wax+"):
            return self.reading(path)
        return self.writing(path, keeps_content="w" not in mode)

    def reading(self, path: Any) -> Any:
        """Return the script's own version of a file, if it has written over one."""
        if not _is_path(path):
            return path
        return self._stand_in(path) if os.path.isfile(self._stand_in(path)) else path

    def writing(self, path: Any, keeps_content: bool = False) -> Any:
        """Return the path to write to. With `keeps_content`, it starts as a copy."""
        if not _is_path(path):
            return path
        whole = _whole(path)
        if not self._is_old(whole):
            self._note_new(whole)
            return path
        if not (has_scheme(whole) or os.path.isfile(whole)):
            return path  # It is a device or a pipe.
        stand_in = self._new_stand_in(whole)
        if keeps_content and os.path.isfile(whole) and not os.path.exists(stand_in):
            with _open(whole, "rb") as old, _open(stand_in, "wb") as new:
                shutil.copyfileobj(old, new)
        return stand_in

    def may_remove(self, path: Any) -> bool:
        """Tell whether a file or folder is the script's own. If not, note that it was kept."""
        folder, name = os.path.split(os.fsdecode(path).rstrip(os.sep))
        whole = _whole(path) if name in ("", ".", "..") else os.path.join(_whole(folder), name)
        if not self._is_old(whole):
            return True
        self._removed.add(whole)
        self._note(_KEPT, whole)
        return False

    def may_make_folder(self, path: Any) -> bool:
        """Tell whether to make a folder, which is needless if the script only thinks it gone."""
        whole = _whole(path)
        if has_scheme(whole) or (os.path.isdir(whole) and _lies_in(whole, self._removed)):
            return False
        self._note_new(whole)
        return True

    def move(self, source: Any, target: Any, really_move: Callable[[], None]) -> None:
        """Move a file or folder if both ends are the script's own, and else copy a file."""
        is_own, written = self.may_remove(source), self.writing(target)
        if is_own and written is target:
            return really_move()
        if os.path.isfile(self.reading(source)):
            shutil.copyfile(self.reading(source), written)
            if is_own:
                os.remove(source)

    @contextlib.contextmanager
    def saving(self, prefix: Any) -> Iterator[Any]:
        """Yield the prefix under which to write a checkpoint, whose files all start with it."""
        folder, name = os.path.split(os.fsdecode(prefix))
        folder = _whole(folder)
        if has_scheme(folder) or any(map(self._is_old, _starting_with(folder, name))):
            yield os.path.join(os.path.dirname(self._new_stand_in(f"{folder}/x")), name)
            return
        self._note_new(folder)
        try:
            yield prefix
        finally:
            for path in _starting_with(folder, name):
                self._note_made(path)

    def restoring(self, prefix: Any) -> Any:
        """Return the prefix of the script's own version of a checkpoint, if it has one."""
        if not _is_path(prefix):
            return prefix
        index = self._stand_in(os.fsdecode(prefix) + ".index")
        return index[: -len(".index")] if os.path.isfile(index) else prefix

    def _is_old(self, whole: str) -> bool:
        is_own = _lies_in(whole, self._made) or _lies_in(whole, self._free)
        return has_scheme(whole) or (os.path.lexists(whole) and not is_own)

    def _stand_in(self, path: Any) -> str:
        folder, name = os.path.split(_whole(path))
        return os.path.join(self.scratch, hashlib.sha256(os.fsencode(folder)).hexdigest(), name)

    def _new_stand_in(self, whole: str) -> str:
        with contextlib.suppress(FileExistsError):
            _mkdir(os.path.dirname(self._stand_in(whole)))
        return self._stand_in(whole)

    def _note_new(self, whole: str) -> None:
        """Note a path that is about to be made, with each missing folder above it."""
        while not os.path.lexists(whole):
            self._note_made(whole)
            whole = os.path.dirname(whole)

    def _note_made(self, whole: str) -> None:
        if not _lies_in(whole, self._free):
            self._made.add(whole)
            self._note(_MADE, whole)

    def _note(self, kind: str, path: str) -> None:
        with _open(os.path.join(self.scratch, _JOURNAL), "a") as journal:
            journal.write(json.dumps([kind, path]) + "\n")


def undo(scratch: str, since: float) -> list[str]:
    """Remove what a script has made since a time, and list what it had wanted to remove."""
    entries = []
    with contextlib.suppress(FileNotFoundError), _open(os.path.join(scratch, _JOURNAL)) as journal:
        entries = [json.loads(line) for line in journal if line.endswith("\n")]
    for path in dict.fromkeys(path for kind, path in reversed(entries) if kind == _MADE):
        _remove_made(path, since)
    return list(dict.fromkeys(path for kind, path in entries if kind == _KEPT))


def _remove_made(path: str, since: float) -> None:
    with contextlib.suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.remove(path)
        for entry in list(os.scandir(path)):
            # Another program may have moved an older file into the new folder.
            if entry.is_dir() or entry.stat(follow_symlinks=False).st_mtime >= since:
                _remove_made(entry.path, since)
        os.rmdir(path)


def _is_path(path: Any) -> bool:
    return isinstance(path, (str, bytes, os.PathLike))


def _whole(path: Any) -> str:
    text = os.fsdecode(path)
    return text if has_scheme(text) else os.path.realpath(text)


def _lies_in(path: str, folders: set[str]) -> bool:
    above = os.path.dirname(path)
    return path in folders or (above != path and _lies_in(above, folders))


def _starting_with(folder: str, start: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [os.path.join(folder, name) for name in names if name.startswith(start)]
