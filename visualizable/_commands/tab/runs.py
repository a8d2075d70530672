"""The runs of a log directory that have a graph, as the tab lists them."""

from __future__ import annotations

import functools
import os
from typing import Callable, Container, Iterator, NamedTuple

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
        default, latest = labels.default_run(labelled), labels.of_latest(labelled)
        return dict(
            sorted(found.items(), key=lambda run: (run[1] != default, run[1] not in latest))
        )

    def titles(self) -> dict[str, str]:
        """Map the name of each run to that name with what it is, and the line that made it."""
        found = self.folders()
        labelled = {folder: labels.of_run(folder) for folder in found.values()}
        latest, titles = labels.of_latest(labelled), {}
        for name, folder in found.items():
            titles[name] = labels.titled(name, labelled[folder])
            if labelled[folder] and len(latest) < len(labelled):
                titles[name] += ", latest" if folder in latest else ", earlier"
        return titles

    def walk(self) -> Iterator[ListedRun]:
        """Yield the runs as they are found."""
        known = functools.lru_cache(maxsize=1)(self._known)
        for root in self._roots:
            for folder, names in root.folders():
                events = list(filter(event_files.is_event_file, names))
                if (
                    labels.FACTS_FILE in names
                    or (events and root.name_in_tensorboard(folder) in known())
                    or any(reader.starts_with_graph(os.path.join(folder, name)) for name in events)
                ):
                    yield ListedRun(
                        labels.FACTS_FILE not in names, root.name_in_tab(folder), folder
                    )
