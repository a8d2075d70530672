"""Versions of a run's graph, so that the tab draws it again only when it has changed."""

from __future__ import annotations

import hashlib
import os

from visualizable._base.files import files_at
from visualizable._graph.view.log import labels, reader


class Versions:
    """A text of its own for each state of a run's graph."""

    def __init__(self) -> None:
        self._logged: dict[str, tuple[object, str]] = {}  # A folder has its stamp and its version.

    def of(self, folder: str) -> str:
        """Return the version of the graph in a folder. It is empty while files come and go."""
        try:
            names = sorted(files_at(folder).names(folder))
            stamp = _stamp(folder, names)
        except OSError:
            return ""
        if labels.FACTS_FILE in names:
            return _digest(stamp)
        # Other programs keep adding summaries to the file with the graph, so the graph is compared.
        if folder not in self._logged or self._logged[folder][0] != stamp:
            self._logged[folder] = stamp, _digest(reader.last_logged(folder, names, faults=[]))
        return self._logged[folder][1]


def _stamp(folder: str, names: list[str]) -> list[tuple[str, int, int]]:
    """Return a value that changes whenever one of a run's files does."""
    files = files_at(folder)
    paths = filter(files.is_file, (os.path.join(folder, name) for name in names))
    return [(path, files.size(path), files.changed_at(path)) for path in paths]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
