"""The lists of a checkpoint's keys that a program has taken, to match names against later.

A list from before the build cannot have the names that the decorators will give. So a variable that
it has under its plain key keeps that name, and one that it misses stops the program.
"""

from __future__ import annotations

import os
import sys
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, Collection, Container, Hashable

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.live import graph_state
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.types import Graph, Operation

if TYPE_CHECKING:
    from .keeper import Keeper

_ONLY_SET_UP = op_kinds.ASSIGNMENTS | op_kinds.INITIALIZED_TESTS


@dataclass(eq=False)
class _KeyList:
    names: set[str]
    last_parts: set[str]  # A program may edit the scopes in a name before it looks for it.
    graph: weakref.ref[Graph] | None  # None stands for all graphs.
    has_loaded: bool = False  # The program has since read the checkpoint for a decorated graph.

    def is_for(self, graph: Graph) -> bool:
        return self.graph is None or self.graph() is graph


_lists: dict[str, _KeyList] = {}  # the latest of each checkpoint
_saved_here: set[str] = set()


def note_save(prefix: str) -> None:
    _saved_here.add(os.path.abspath(prefix))


def note_list(prefix: str, names: Collection[str]) -> None:
    """Note that the program has got these names for a checkpoint."""
    path = os.path.abspath(prefix)
    # A program may list what a plain graph of its own saved, to compare a decorated one with it.
    graph = weakref.ref(tf.get_default_graph()) if path in _saved_here else None
    _lists[path] = _KeyList(set(names), {name.rpartition("/")[2] for name in names}, graph)


def needs_plain_name(name: str, plain: str) -> bool:
    """Say whether a list for the default graph may have a new variable, but not by our `name`."""
    graph, last_part = tf.get_default_graph(), plain.rpartition("/")[2]
    return any(
        last_part in keys.last_parts and name not in keys.names and keys.is_for(graph)
        for keys in [*_lists.values()]
    )


def fault_of_load(
    prefix: str, keeper: Keeper, loaded: Collection[str], stamp: Hashable = None
) -> str:
    """Say why loading only these variables is wrong, or return "" if nothing shows that."""
    keys = _lists.get(os.path.abspath(prefix))
    if keys is None:
        return ""
    missed = _missed(prefix, keys, keeper, stamp)
    if missed and missed.isdisjoint(loaded) and any(map(keeper.has_variable, loaded)):
        return _message(min(missed), prefix)
    keys.names |= missed  # The program does not choose by that list.
    keys.has_loaded = True
    return ""


def checking_fetches(graph: Graph, keeper: Keeper) -> Callable[[Operation], bool]:
    """Return an `is_fetchable` that refuses to use a missed variable, if a list led to no load."""
    is_fetchable, cleared = graph.is_fetchable, set()

    def check_and_answer(fetch: Operation) -> bool:
        if _lists and sys._getframe(1).f_code.co_name == "_assert_fetchable":  # `Session.run`
            for prefix, keys in [*_lists.items()]:
                if keys.is_for(graph) and not keys.has_loaded and (keys, fetch) not in cleared:
                    used = _first_used(fetch, _missed(prefix, keys, keeper))
                    if used is not None:
                        raise tf.errors.NotFoundError(None, None, _message(used, prefix))
                    cleared.add((keys, fetch))
        return bool(is_fetchable(fetch))

    return check_and_answer


def _missed(prefix: str, keys: _KeyList, keeper: Keeper, stamp: Hashable = None) -> set[str]:
    """Return the variables that a checkpoint holds, but whose names a list lacks."""
    aliases = keeper.aliases(prefix, stamp or checkpoint_files.stamp(prefix))
    unlisted = aliases.keys() - keys.names
    return {name for name in unlisted if aliases[name].key and keeper.has_variable(name)}


def _first_used(op: Operation, variables: Container[str]) -> str | None:
    needed = graph_state.upstream(op, ends=_ONLY_SET_UP) if variables else ()
    return next((each.name for each in needed if each.name in variables), None)


def _message(variable: str, prefix: str) -> str:
    return (
        f"{variable} is left out, though checkpoint {prefix} holds it under another key. The keys "
        "were listed before that variable was made, or outside its graph, so its name could not "
        "match. List them after building the graph, in `with graph.as_default():`."
    )
