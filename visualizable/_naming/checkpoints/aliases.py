"""The names under which a program that reads a checkpoint by itself may look for its weights."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterator, NamedTuple

from visualizable._tensorflow.formats.checkpoint_files import StoredKeys

from .live_variables import LiveVariables
from .lookup import Lookup
from .side_file import SideFile


class Alias(NamedTuple):
    """The stored key that a variable's live name stands for."""

    key: str  # or "" for a new variable, whose name the checkpoint has for another
    doubt: str  # why its value must not be read, or ""
    is_listed: bool = True


def aliases(
    variables: LiveVariables, stored: StoredKeys, side: SideFile | None
) -> dict[str, Alias]:
    """Return what a reader must give for each name that it would miss, or read wrongly."""
    own = Lookup(variables, {key: key for key in variables.keys}, stored, side)
    found = _edited_aliases(variables, stored, side, own)
    for name, key in own.found.items():
        nearest, plain = own.nearest(name), own.plain_key(name)
        if key in stored.shapes and plain not in stored.keys and plain not in variables.keys:
            found[plain] = Alias(key, "", is_listed=False)  # `original_name` gives this.
        # A reader does not know the names in a checkpoint of objects.
        if nearest in stored.shapes and key != name:
            # A stored key that stands for another may also be read by code that means the file's.
            is_sure = key is not None and name not in stored.keys
            doubt = "" if is_sure else own.explain([name])
            found[name] = Alias("" if own.is_new(name) else nearest, doubt)
    return found


def _edited_aliases(
    variables: LiveVariables, stored: StoredKeys, side: SideFile | None, own: Lookup
) -> dict[str, Alias]:
    """Return the aliases for names that a program makes by editing those of its variables."""
    holders: dict[str, str] = {}
    meanings = defaultdict(set)
    for name, holder, plain in _edited_names(variables, stored, own):
        if name not in variables.keys and name not in stored.keys:
            holders[name] = holder
            meanings[name].add(own.by_plain[plain])
    if not holders:
        return {}
    edited, found = Lookup(variables, holders, stored, side), {}
    for name, keys in meanings.items():
        key = edited.found[name] if len(keys) == 1 else None
        found[name] = Alias(key or min(keys), "" if key else edited.explain([name]))
    return found


def _edited_names(
    variables: LiveVariables, stored: StoredKeys, own: Lookup
) -> Iterator[tuple[str, str, str]]:
    """Yield names that may be made of a renamed variable's, with that variable and the plain key.

    Programs change scopes, as in `name.replace("teacher/", "")`, and add a moving average's suffix.
    """
    renamed = defaultdict(list)
    for origin in variables.origins.values():
        scope, _, last = origin.plain.rpartition("/")
        if origin.key != origin.plain:
            renamed[last, origin.shape].append((origin.key, origin.key[len(scope) :].lstrip("/")))
    unfound = {mark: [v for v in held if not own.found[v[0]]] for mark, held in renamed.items()}
    taken = set(own.found.values())
    for plain, key in own.by_plain.items():
        parts = plain.split("/")
        for depth, part in enumerate(parts):
            mark = (part, stored.shapes.get(key))
            for holder, ours in (unfound if key in taken else renamed).get(mark, ()):
                yield "/".join([*parts[:depth], ours, *parts[depth + 1 :]]), holder, plain
