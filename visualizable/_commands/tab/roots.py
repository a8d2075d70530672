"""The folders of `--logdir` and `--logdir_spec`, read as TensorBoard reads them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Iterator, NamedTuple

from tensorboard.plugins.base_plugin import TBContext

from visualizable._base.files import files_at, has_scheme


class Root(NamedTuple):
    """One of the folders that TensorBoard was started on."""

    path: str
    label: str = ""  # The user gave this, and TensorBoard puts it before the name of each run.
    prefix: str = ""  # The tab puts this there. It also tells apart the roots that have no label.

    def name_in_tab(self, folder: str) -> str:
        """Return the name that the Explorer tab and its links have for the run in a folder."""
        return os.path.normpath(os.path.join(self.prefix, os.path.relpath(folder, self.path)))

    def name_in_tensorboard(self, folder: str) -> str:
        """Return the name that TensorBoard's own tabs have for the run in a folder."""
        return os.path.join(self.label, os.path.relpath(folder, self.path))

    def folders(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each folder from here down, also through links, with the names of its files."""
        if has_scheme(self.path):
            with contextlib.suppress(OSError):  # A root that cannot be read has no runs.
                yield from files_at(self.path).walk(self.path)
            return
        for folder, inner, names in os.walk(self.path, followlinks=True):
            inner[:] = [name for name in inner if not self._leads_back(folder, name)]
            yield folder, names

    def _leads_back(self, folder: str, name: str) -> bool:
        """Tell whether a name in a folder is a link to a folder on the way to it."""
        path = os.path.join(folder, name)
        if not os.path.islink(path):
            return False
        passed = (os.path.join(self.path, up) for up in Path(path).relative_to(self.path).parents)
        return os.path.realpath(path) in map(os.path.realpath, passed)


def roots_of(context: TBContext) -> list[Root]:
    """Return the roots of a TensorBoard. Before 2.0, its `--logdir` is what `--logdir_spec` is."""
    logdir, spec = context.logdir, getattr(context.flags, "logdir_spec", None)
    if logdir and (spec is not None or os.path.isdir(os.path.expanduser(logdir))):
        return [Root(os.path.expanduser(logdir))]
    roots = [_root(part) for part in (logdir or spec or "").split(",") if part]
    return [root._replace(prefix=root.label) for root in roots] if len(roots) == 1 else roots


def _root(part: str) -> Root:
    """Split `label:path` at its first colon, unless that colon belongs to a path."""
    label, colon, path = part.partition(":")
    if not colon or has_scheme(part) or os.path.isabs(part):
        return Root(os.path.expanduser(part), prefix=part)
    return Root(os.path.expanduser(path), label, label)
