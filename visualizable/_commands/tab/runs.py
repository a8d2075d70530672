"""The runs that the tab lists, and versions that tell it when to draw one again."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from typing import Callable, Container, Iterator, NamedTuple

from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.graph.graphs_plugin import GraphsPlugin
from werkzeug import test, wrappers

from visualizable._base.files import files_at
from visualizable._graph.view.log import labels, reader
from visualizable._tensorflow.formats import event_files

from .roots import Root


class ListedRun(NamedTuple):
    """A folder that has a graph."""

    is_foreign: bool  # Another program wrote it.
    name: str
    folder: str


class Runs:
    """The runs that have a graph, as they are at each call.

    Only the start of each event file is read here. TensorBoard reads the rest anyway, so
    `known_to_tensorboard` returns the names of the runs in which it has come across a graph.
    """

    def __init__(self, roots: list[Root], known_to_tensorboard: Callable[[], Container[str]]):
        self._roots, self._known = roots, known_to_tensorboard

    def folders(self) -> dict[str, str]:
        """Map the name of each run to its folder, with ours first. This reads no label."""
        return {run.name: run.folder for run in sorted(self.walk())}

    def find(self) -> dict[str, str]:
        """Map the name of each run to its folder: the default first, and then the latest ones."""
        found = self.folders()
        labelled = {folder: labels.of_run(folder) for folder in found.values()}
        ranks = {folder: rank for rank, folder in enumerate(labels.in_order(labelled))}
        return dict(sorted(found.items(), key=lambda run: ranks[run[1]]))

    def titles(self) -> dict[str, str]:
        """Map the name of each run to that name with what it is, and the line that made it."""
        found = self.folders()
        labelled = {folder: labels.of_run(folder) for folder in found.values()}
        latest = labels.of_latest(labelled)
        titles = labels.menu_titles({name: labelled[folder] for name, folder in found.items()})
        for name, folder in found.items():
            if labelled[folder] and len(latest) < len(labelled):
                titles[name] += ", latest" if folder in latest else ", earlier"
        return titles

    def walk(self) -> Iterator[ListedRun]:
        """Yield the runs as they are found."""
        known = functools.lru_cache(maxsize=1)(self._known)
        for root in self._roots:
            for folder, names in root.folders():
                events = list(filter(event_files.is_event_file, names))
                is_ours = labels.FACTS_FILE in names
                if (
                    is_ours
                    or (events and root.name_in_tensorboard(folder) in known())
                    or any(reader.starts_with_graph(os.path.join(folder, name)) for name in events)
                ):
                    yield ListedRun(not is_ours, root.name_in_tab(folder), folder)


def runs_in_graphs_tab(context: TBContext) -> set[str]:
    """Return the names of the runs in which TensorBoard has found a graph so far.

    The tab's route is called, since the methods behind it differ from version to version.
    """
    route = GraphsPlugin(context).get_plugin_apps()["/info"]
    response = wrappers.Response.from_app(route, test.create_environ())
    return set(json.loads(response.get_data())) if response.status_code == 200 else set()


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
