"""The keeper of a graph notes its variables, and takes part in each save and restore."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Hashable, Mapping

from visualizable._base.errors import VisualizableError, VisualizableWarning, own_fault
from visualizable._base.terminal import say
from visualizable._naming.core.faults import Warner
from visualizable._tensorflow.formats import checkpoint_files

from . import key_lists, saver_hooks, side_file
from .aliases import aliases
from .live_variables import Variables
from .lookup import Lookup


def attach(graph: Any) -> None:
    """Start keeping the checkpoints of a graph."""
    saver_hooks.install(graph, CheckpointKeeper(graph))


class CheckpointKeeper(saver_hooks.Keeper):
    """`Keeper` describes the public methods. No fault of ours stops a build or a save."""

    def __init__(self, graph: Any) -> None:
        self._variables, self._warner = Variables(graph), Warner()
        self._aliases: dict[Hashable, dict[str, saver_hooks.Alias]] = {}

    def made_variable(self, builder: FrameType) -> None:
        self._aliases.clear()
        try:
            self._variables.note(builder)
        except Exception as error:
            self._warn(f"A checkpoint will not say where a variable came from; {own_fault(error)}.")

    def has_variable(self, name: str) -> bool:
        return name in self._variables.keys

    def saved(self, prefix: str, holders: Mapping[str, str]) -> None:
        try:
            variables = self._variables
            # A key may be another variable's name, as in `{v.op.name: ema.average(v)}`.
            named = {
                key: held if variables.is_own(key, held) else key for key, held in holders.items()
            }
            plain = {key: variables.spellings(key, named[key]).plain for key in named}
            renamed = {key: plain[key] for key in plain if key != plain[key]}
            if renamed or any(map(variables.is_direct, holders.values())):
                side_file.write(prefix, side_file.SideFile([*variables.origins.values()], renamed))
        except Exception as error:
            cause = error if isinstance(error, OSError) else own_fault(error)
            self._warn(f"The checkpoint is whole, but it got no side file: {cause}.")

    def stored_keys(self, prefix: str, holders: Mapping[str, str]) -> dict[str, str]:
        lookup = self._lookup(prefix, holders)
        if lookup is None:
            return {}
        fault = key_lists.fault_of_load(prefix, self, holders.values())
        if fault:
            raise saver_hooks.KeysNotFound(fault)
        return lookup.keys_to_read()

    def found_keys(self, prefix: str, holders: Mapping[str, str]) -> dict[str, str | None]:
        lookup = self._lookup(prefix, holders)
        return lookup.found if lookup else dict.fromkeys(holders)

    def aliases(self, prefix: str, stamp: Hashable) -> dict[str, saver_hooks.Alias]:
        if stamp not in self._aliases:
            stored = checkpoint_files.read_keys(prefix)
            found = aliases(self._variables, stored, self._side_file(prefix)) if stored else {}
            self._aliases[stamp] = found
        return self._aliases[stamp]

    def _lookup(self, prefix: str, holders: Mapping[str, str]) -> Lookup | None:
        stored = checkpoint_files.read_keys(prefix)
        return Lookup(self._variables, holders, stored, self._side_file(prefix)) if stored else None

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
