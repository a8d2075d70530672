"""Walks over anything that leads on to more: ops, names, scopes, frames or AST nodes.

None of them recurses, since a graph or a long sum can be deeper than Python's stack.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Iterable, Iterator, TypeVar

K = TypeVar("K")
T = TypeVar("T")


def walk(
    start: Iterable[T],
    following: Callable[[T], Iterable[T]],
    key: Callable[[T], Hashable] | None = None,
) -> Iterator[T]:
    """Yield `start` and all that `following` leads to, each once, depth first and in order.

    An item comes before `following` is asked about it, so the caller may stop at any point.
    `key`, such as `id`, tells items apart that cannot be hashed.
    """
    seen: set[object] = set()
    waiting = list(start)[::-1]
    while waiting:
        item = waiting.pop()
        known_as = key(item) if key else item
        if known_as not in seen:
            seen.add(known_as)
            yield item
            waiting += list(following(item))[::-1]


def reach(start: Iterable[T], following: Callable[[T], Iterable[T]]) -> set[T]:
    """Return `start` and all that `following` leads to. It keeps no order, which is quicker."""
    found = set(start)
    waiting = list(found)
    while waiting:
        for item in following(waiting.pop()):
            if item not in found:
                found.add(item)
                waiting.append(item)
    return found


def postorder(start: Iterable[T], following: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Yield what `walk` does, but each item after those that it leads to. A cycle is cut."""
    seen: set[T] = set()
    path: list[T] = []
    rests = [iter(start)]
    while rests:
        for item in rests[-1]:
            if item not in seen:
                seen.add(item)
                path.append(item)
                rests.append(iter(following(item)))
                break
        else:
            rests.pop()
            if path:
                yield path.pop()


def grouped(pairs: Iterable[tuple[K, T]]) -> defaultdict[K, list[T]]:
    """Gather the values of each key, in order. A key that has none gives an empty list."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
