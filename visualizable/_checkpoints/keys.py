"""A restore asks for some keys. These rules say under which key the checkpoint holds each."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import Callable, Collection, Container, Mapping, Sequence

from .matching import Matching, is_named_by_hand
from .origins import MadeVariable, Origins
from .side_file import SideFile

_MOST_LISTED = 8


def owner_of(key: str, variables: Mapping[str, MadeVariable]) -> tuple[MadeVariable, str] | None:
    """Return the variable whose key this is or is built from, and that key.

    The keys `net/w/Adam`, `train/net/w/Adam` and `net/w:0` are all built from `net/w`.
    """
    if key in variables:
        return variables[key], key
    starts = [0, *(slash.end() for slash in re.finditer("/", key))]
    ends = [mark.start() for mark in re.finditer("[/:]", key)]
    found = [key[start:end] for start in starts for end in ends if key[start:end] in variables]
    return (variables[max(found, key=len)], max(found, key=len)) if found else None


def _swapped(key: str, old: str, new: str) -> str:
    """Put another variable's key in the place of the one that `key` is built from."""
    return re.sub(rf"(?<![^/]){re.escape(old)}(?![^/:])", lambda _: new, key, count=1)


def _edited_alike(key: str, live: str, plain: str) -> str:
    """Do to a plain key what made `key` from the live one, as in `.replace("teacher/", "")`."""
    name, colon, port = key.partition(":")
    edited, parts = name.split("/"), live.split("/")
    for tag, start, end, first, last in SequenceMatcher(None, parts, edited).get_opcodes():
        if tag != "equal":
            old, new = (
                "".join(f"/{part}" for part in side)
                for side in (parts[start:end], edited[first:last])
            )
            if not old or f"{old}/" not in f"/{plain}":
                return key
            plain = f"/{plain}".replace(f"{old}/", f"{new}/", 1)[1:]
    return plain + colon + port


def _as_quantized(key: str, stored: Collection[str]) -> str:
    """Version 0.1.0 stored the ranges of `tf.contrib.quantize` under the decorators' scopes."""
    if "_quant/" not in key or key in stored:
        return key
    within_scopes = re.compile("(.+/)?" + "/(.+/)?".join(map(re.escape, key.split("/"))))
    found = list(filter(within_scopes.fullmatch, stored))
    return found[0] if len(found) == 1 else key


class Request:
    """The keys that one restore or save names, read in terms of the live graph's variables."""

    def __init__(self, keys: Sequence[str], origins: Origins, original: Callable[[str], str]):
        self.keys, self._origins = list(dict.fromkeys(keys)), origins
        live = origins.variables
        old = {made.plain: made for made in live.values() if made.plain != made.key}
        # A dictionary such as `original_var_list()` spells the plain keys itself.
        is_plain = any(key in old and key not in live for key in self.keys)
        #: The variable that each key belongs to, and the key's spelling without the decorators.
        self.owners: dict[str, MadeVariable] = {}
        self.plain: dict[str, str] = {}
        for key in self.keys:
            by_live, by_plain = owner_of(key, live), owner_of(key, old) if is_plain else None
            owner, spelled = by_plain or by_live or (None, key)
            self.plain[key] = key if by_plain else original(key)
            if owner is not None:
                self.owners[key] = owner
                if self.plain[key] == key:  # This may be an average that the graph does not have.
                    self.plain[key] = _swapped(key, spelled, owner.plain)

    def follow_edits(self, holders: Mapping[str, str], original: Callable[[str], str]) -> None:
        """Find the plain form of keys that the user cut from the names of their `holders`."""
        for key, live in holders.items():
            if key in self.plain and key not in self.owners and original(live) != live:
                self.plain[key] = _edited_alike(key, live, original(live))

    def without_side_file(self, stored: Collection[str]) -> dict[str, str | None]:
        """Try the live keys and then the plain keys, each as a whole set."""
        live = {key: key for key in self.keys}
        tries = [live, self.plain, {key: _as_quantized(key, stored) for key in self.keys}]
        nearest = min(tries, key=lambda names: sum(name not in stored for name in names.values()))
        return {key: name if name in stored else None for key, name in nearest.items()}

    def with_side_file(self, stored: Container[str], side: SideFile) -> dict[str, str | None]:
        """Find each key by its variable's origin. None stands for one that is not there."""
        matching = Matching(self._origins.root, side.root)
        saved = {made.plain: made for call in side.root.walk() for made in call.variables}
        live_keys = {made.key: made for made in saved.values()}
        stored_as = {plain: key for key, plain in side.plain_keys.items()}
        keeps_plain_keys = matching.keeps_plain_keys

        def find(key: str) -> str | None:
            ours, plain = self.owners.get(key), self.plain[key]
            if key == plain and key in stored and (ours is None or ours.key != ours.plain):
                return key  # It is a key of `get_variable`, or a plain one that the user asks for.
            if ours in matching.variables:
                plain = _swapped(plain, ours.plain, matching.variables[ours].plain)
                return stored_as.get(plain, plain)
            if key != plain and key in stored and owner_of(key, live_keys) is None:
                return key  # The program that saved it had imported it under this name.
            # One of the programs made this variable before any decorated code had run.
            theirs = owner_of(plain, saved)
            if theirs is not None and (ours is not None or matching.is_taken(theirs[0])):
                return None
            is_sure = keeps_plain_keys or key == plain and key in stored
            return (
                stored_as.get(plain, plain) if is_sure or ours and is_named_by_hand(ours) else None
            )

        found = {key: find(key) for key in self.keys}
        return {key: name if name in stored else None for key, name in found.items()}

    def explain(self, missing: Sequence[str], prefix: str, side: SideFile | None) -> str:
        """Say which keys were not found, with the lines that made them and their candidates."""
        lines = [f"{len(missing)} of {len(self.keys)} keys were not found in checkpoint {prefix}:"]
        saved = [made for call in side.root.walk() for made in call.variables] if side else []
        for key in missing[:_MOST_LISTED]:
            ours, plain = self.owners.get(key), self.plain[key]
            also = f" ({plain} without the decorators)" if plain != key else ""
            lines.append(f"  {key}{also}" + (f", made at {_trail(ours)}" if ours else ""))
            alike = [made for made in saved if ours and _is_candidate(ours, made)]
            lines += [f"    might be {made.key}, made at {_trail(made)}" for made in alike[:4]]
            lines += [f"    or one of {len(alike) - 4} more"] * (len(alike) > 4)
        lines += [f"  and {len(missing) - _MOST_LISTED} more"] * (len(missing) > _MOST_LISTED)
        if side is None:
            lines.append("The checkpoint has no side file, so only its keys could be compared.")
        else:
            lines.append(
                "No saved variable is known to be the same. Leave these out of the Saver, or "
                "restore a copy made by `visualizable rekey`, as undecorated code would."
            )
        return "\n".join(lines)


def _is_candidate(live: MadeVariable, saved: MadeVariable) -> bool:
    """Say whether a saved variable has the same function, or else the same target or key."""
    is_beside = live.caller.function == saved.caller.function
    return (
        is_beside or live.plain == saved.plain or bool(live.target) and live.target == saved.target
    )


def _trail(variable: MadeVariable) -> str:
    """Return a variable's line, and that of the call that made it."""
    call = variable.caller
    return f"{variable.line} in {call.function}" + (f", called at {call.line}" if call.line else "")
