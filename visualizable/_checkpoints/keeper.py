"""The keeper of a graph notes its variables, and takes part in each save and restore."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Mapping, Sequence

from .._errors import VisualizableError, VisualizableWarning, own_fault
from .._naming.faults import Warner
from .._tensorflow import checkpoint_files, name_request_hooks, saver_hooks
from .._terminal import say
from . import side_file
from .keys import Request
from .origins import Origins


def attach(graph: Any) -> None:
    """Start keeping the checkpoints of a graph."""
    saver_hooks.install(graph, CheckpointKeeper(graph))


class CheckpointKeeper(saver_hooks.Keeper):
    """`Keeper` describes the public methods. No fault of ours stops a build or a save."""

    def __init__(self, graph: Any) -> None:
        renamer = name_request_hooks.renamer_of(graph)
        self._original = renamer.names.original if renamer else str
        self._graph, self._origins, self._warner = graph, Origins(renamer is None), Warner()

    def made_variable(self, key: str, frame: FrameType) -> None:
        try:
            if key not in self._origins.variables:
                self._origins.note(self._graph, key, self._original(key), frame)
        except Exception as error:
            self._warn(f"A checkpoint will not say where {key} came from; {own_fault(error)}.")

    def saved(self, prefix: str, keys: Sequence[str]) -> None:
        try:
            request = Request(keys, self._origins, self._original)
            if any(owner.key != owner.plain for owner in request.owners.values()):
                renamed = {key: plain for key, plain in request.plain.items() if key != plain}
                side_file.write(prefix, side_file.SideFile(self._origins.root, renamed))
        except Exception as error:
            cause = error if isinstance(error, OSError) else own_fault(error)
            self._warn(f"The checkpoint is whole, but it got no side file: {cause}.")

    def stored_keys(
        self, prefix: str, keys: Sequence[str], holders: Mapping[str, str]
    ) -> dict[str, str]:
        stored = checkpoint_files.stored_names(prefix)
        if stored is None:
            return {}
        request, side = Request(keys, self._origins, self._original), self._side_file(prefix)
        found = self._find(request, stored, side, holders)
        missing = [key for key, name in found.items() if name is None]
        if missing and (side or any(key != plain for key, plain in request.plain.items())):
            raise saver_hooks.KeysNotFound(request.explain(missing, prefix, side))
        changed = any(name not in (key, None) for key, name in found.items())
        return {key: stored[name] for key, name in found.items() if name and changed}

    def found_keys(
        self, prefix: str, keys: Sequence[str], holders: Mapping[str, str]
    ) -> dict[str, str | None]:
        request, side = Request(keys, self._origins, self._original), self._side_file(prefix)
        return self._find(request, checkpoint_files.stored_names(prefix) or {}, side, holders)

    def _find(
        self,
        request: Request,
        stored: Mapping[str, str],
        side: side_file.SideFile | None,
        holders: Mapping[str, str],
    ) -> dict[str, str | None]:
        if side is not None:
            return request.with_side_file(stored, side)
        request.follow_edits(holders, self._original)
        return request.without_side_file(stored)

    def _side_file(self, prefix: str) -> side_file.SideFile | None:
        try:
            return side_file.read(prefix)
        except VisualizableError as error:
            self._warn(f"{error}. The checkpoint is restored by its keys alone.")
            return None

    def _warn(self, message: str) -> None:
        """Warn, and go on even if the user has made warnings errors."""
        try:
            self._warner.warn(message)
        except VisualizableWarning:
            say(f"visualizable: {message}", sys.stderr)
