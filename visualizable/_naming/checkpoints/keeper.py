"""The keeper of a graph's checkpoints, which notes its variables and finds their stored keys."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Hashable, Iterable, Mapping

from visualizable._base.errors import VisualizableError, VisualizableWarning, own_fault
from visualizable._base.patches import Patch, Reach
from visualizable._base.terminal import say
from visualizable._naming.core.faults import Warner
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.live import frames, live_values
from visualizable._tensorflow.types import Graph

from . import key_lists, side_file
from .live_variables import LiveVariables
from .lookup import Alias, KeysNotFound, Lookup, aliases

_MARK = "_visualizable_keeper"
_GRAPH_METHODS: Patch[None] = Patch(
    Reach.GRAPH,
    "`add_to_collections`, which notes each new variable, and `is_fetchable`, which stops a run "
    "that needs a variable that a load has missed",
    "They stay once decorated code has run in it.",
)


def attach(graph: Graph) -> None:
    """Start keeping the checkpoints of a graph. `reader_hooks.install` has patched the savers."""
    keeper, add_to_collections = Keeper(graph), graph.add_to_collections

    def add_and_note(names: Iterable[str], value: object) -> None:
        add_to_collections(names, value)  # Each variable does this once it is made.
        builder = sys._getframe(1).f_back if live_values.is_variable(value) else None
        if builder is not None and frames.builds_variable(builder.f_code):
            keeper.made_variable(builder)

    setattr(graph, _MARK, keeper)
    is_fetchable = key_lists.checking_fetches(graph, keeper)
    _GRAPH_METHODS.keep_on(graph, add_to_collections=add_and_note, is_fetchable=is_fetchable)


def keeper_of(graph: Graph | None) -> Keeper | None:
    """Return the keeper of a graph, or None if no decorated code has run in it."""
    return getattr(graph, _MARK, None)


class Keeper:
    """Looks after the checkpoints of one graph. No fault of ours stops a build or a save.

    Each `holders` maps some keys to the names of the variables whose values they stand for.
    """

    last_saved = ""  # the prefix of the graph's latest save

    def __init__(self, graph: Graph) -> None:
        self._variables, self._warner = LiveVariables(graph), Warner()
        self._aliases: dict[Hashable, dict[str, Alias]] = {}

    def made_variable(self, builder: FrameType) -> None:
        """Note the variable that this frame of TensorFlow's has just built."""
        self._aliases.clear()
        try:
            self._variables.note(builder)
        except Exception as error:
            self._warn(f"A checkpoint will not say where a variable came from; {own_fault(error)}.")

    def has_variable(self, name: str) -> bool:
        """Say whether this is the live name of a variable."""
        return name in self._variables.keys

    def saved(self, prefix: str, holders: Mapping[str, str]) -> None:
        """Note that a checkpoint has been written, and is about to be announced as the latest."""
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
        """Return the keys to read in place of those asked for, or raise `KeysNotFound`."""
        lookup = self._lookup(prefix, holders)
        if lookup is None:
            return {}
        fault = key_lists.fault_of_load(prefix, self, holders.values())
        if fault:
            raise KeysNotFound(fault)
        return lookup.keys_to_read()

    def found_keys(self, prefix: str, holders: Mapping[str, str]) -> dict[str, str | None]:
        """Return the name under which a restore would find each key, or None where it would not."""
        lookup = self._lookup(prefix, holders)
        return lookup.found if lookup else dict.fromkeys(holders)

    def aliases(self, prefix: str, stamp: Hashable) -> dict[str, Alias]:
        """Return the variables that a checkpoint holds, but not under their live names.

        The answer is kept while `stamp` stays the same, as a program asks once for each variable.
        """
        if stamp not in self._aliases:
            own = self._lookup(prefix, {key: key for key in self._variables.keys})
            self._aliases[stamp] = aliases(own) if own else {}
        return self._aliases[stamp]

    def _lookup(self, prefix: str, holders: Mapping[str, str]) -> Lookup | None:
        stored, side = checkpoint_files.read_keys(prefix), None
        if not stored:
            return None
        try:
            side = side_file.read(prefix)
        except VisualizableError as error:
            self._warn(f"{error}. The checkpoint is restored by its keys alone.")
        return Lookup(self._variables, holders, stored, side)

    def _warn(self, message: str) -> None:
        """Warn, and go on even if the user has made warnings errors."""
        try:
            self._warner.warn(message)
        except VisualizableWarning:
            say(f"visualizable: {message}", sys.stderr)
