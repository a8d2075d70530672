"""One name for several ops whose names differ only in their numbers."""

from __future__ import annotations

import functools
import re
from itertools import takewhile
from typing import Callable, Iterable, Mapping, Sequence

from visualizable._base.text import first_few
from visualizable._base.walks import grouped
from visualizable._naming.core.spelling import stem

_MOST_NAMED = 3
_NUMBER = re.compile(r"_?\d+")


def some(names: Sequence[str]) -> str:
    """Join as many names as a line of the report shows, and count the rest."""
    return first_few(names, _MOST_NAMED)


def pattern(name: str) -> str:
    """Return a name without its numbers, which is what a block shares with its repeats."""
    return _NUMBER.sub("", name)


@functools.lru_cache(maxsize=2**16)
def path_stem(path: str) -> str:
    """Return a path without the numbers that TensorFlow adds, which an earlier op can shift."""
    scope, _, part = path.rpartition("/")
    return f"{path_stem(scope)}/{stem(part)}" if scope else stem(part)


def starred(names: Sequence[str]) -> str:
    """Return the first of some names of one pattern, with a star for each number that varies."""
    columns = zip(*(name.split("/") for name in names))
    return "/".join(
        parts[0] if len(set(parts)) == 1 else _with_star(max(parts, key=len)) for parts in columns
    )


def _with_star(part: str) -> str:
    start = pattern(part)
    return re.sub(r"\d+", "*", part) if not part.startswith(start) else start + "*"


def shared_scope(names: Iterable[str], key: Callable[[str], str] = str) -> str:
    """Return the innermost scope that holds some names. Parts with one `key` count as the same."""
    scopes = (name.split("/")[:-1] for name in names)
    shared = takewhile(lambda parts: len(set(map(key, parts))) == 1, zip(*scopes))
    return "/".join(map(starred, shared))


def said_once(names: Sequence[str], alike: Mapping[str, int]) -> tuple[str, str]:
    """Return the words for some names, and for how often they repeat.

    `alike` counts all the names of each pattern, whether they are among `names` or not.
    """
    groups = grouped((pattern(name), name) for name in names)
    first, *others = map(_blocks_of, groups.values())
    if not first or any(blocks != first for blocks in others):
        return some(names), ""
    count, total = len(first), max(len(first), alike.get(pattern(min(first)), 0))
    if count != total and len(names) <= _MOST_NAMED:
        return some(names), ""
    return some(list(map(starred, groups.values()))), in_blocks(count, total)


def in_blocks(count: int, total: int) -> str:
    """Say in how many of some repeated blocks a thing is, to follow its name."""
    if count < total:
        return f", in {count:,} of {total:,} blocks"
    return ", in both blocks" if count == 2 else f", in all {count:,} blocks"


def _blocks_of(names: Sequence[str]) -> set[str]:
    """Return the outermost scopes in which some names of one pattern differ."""
    scopes = [name.split("/")[:-1] for name in names]
    for depth, parts in enumerate(zip(*scopes), 1):
        if len(set(parts)) > 1:
            return {"/".join(scope[:depth]) for scope in scopes}
    return set()
