"""The ranks of evidence that two vertices are the same op. A lower rank is stronger."""

from __future__ import annotations

from enum import IntEnum
from typing import Callable, Container, Hashable, Sequence

from .sides import Link, Vertex

_LOOK_AHEAD = 6  # ops
_MOST_USERS = 8


class Rank(IntEnum):
    """The degrees of evidence. Matching leads from the inputs on, or from the users."""

    SAME_LEAD = 0  # It has the same neighbours on the side that the matching leads from.
    SAME_TRAIL = 1  # It has the same on the other side.
    OTHER_SETTINGS = 2  # It has the same inputs or users.
    SAME_ORIGIN = 3  # Some of its neighbours differ.
    SAME_ORIGIN_OTHER_SETTINGS = 4
    ONE_OF_SEVERAL = 5  # It fits, but so do others.
    SAME_LABEL = 6
    OTHER_STATEMENT = 7  # It fits, though its statement still makes such an op.
    OTHER_TYPE = 8  # It has the same inputs and users.
    SAME_TYPE = 9


def rank(
    shared_sites: Container[Hashable], from_inputs: bool, old: Vertex, new: Vertex
) -> Rank | None:
    """Rank two vertices that have a matched neighbour in common, or return None if they differ.

    `shared_sites` holds each site or statement, with a type, that both sides have.
    """
    if old.written and new.written and old.written.partner not in (None, new.written):
        return None
    if old.use and new.use and old.use != new.use:
        return None
    if old.type != new.type:
        is_in_place = same_inputs(old, new) and (same_users(old, new) or _has_same_use(old, new))
        return Rank.OTHER_TYPE if is_in_place and not (old.written or new.written) else None
    is_alike = old.label == new.label
    if _are_made_apart(old, new, shared_sites):
        fits = is_alike and (same_inputs(old, new) or same_users(old, new))
        return Rank.OTHER_STATEMENT if fits else None
    lead, trail = (same_inputs, same_users) if from_inputs else (same_users, same_inputs)
    if lead(old, new) and not _is_used_elsewhere(old, new):
        return Rank.SAME_LEAD if is_alike else Rank.OTHER_SETTINGS
    if trail(old, new):
        return Rank.SAME_TRAIL if is_alike else Rank.OTHER_SETTINGS
    if old.site == new.site or old.stem == new.stem:
        return Rank.SAME_ORIGIN if is_alike else Rank.SAME_ORIGIN_OTHER_SETTINGS
    return Rank.SAME_LABEL if is_alike else Rank.SAME_TYPE


def _are_made_apart(old: Vertex, new: Vertex, shared_sites: Container[Hashable]) -> bool:
    """Say whether other code made each, and that code still makes such an op on the other side."""
    if old.site == new.site:
        return False
    sites = ((vertex.site, vertex.type) in shared_sites for vertex in (old, new))
    statements = ((vertex.statement, vertex.type) in shared_sites for vertex in (old, new))
    return any(sites) or (old.statement != new.statement and all(statements))


def likeness(old: Vertex, new: Vertex) -> tuple[bool, ...]:
    """Tell apart candidates of one rank, such as the query and the key of an attention."""
    return (
        old.site == new.site,
        old.stem == new.stem,
        old.history == new.history,
        _outlook(old, _LOOK_AHEAD) == _outlook(new, _LOOK_AHEAD),
    )


def same_inputs(old: Vertex, new: Vertex) -> bool:
    """Say whether each input is matched with the other's, or is computed just as that is."""
    if len(old.inputs) != len(new.inputs):
        return False
    is_tied = not old.inputs or any(link.vertex.partner for link in old.inputs)
    return is_tied and ends(old.inputs) == ends(new.inputs)


def same_users(old: Vertex, new: Vertex) -> bool:
    """Say whether each user is matched with the other's. Gradients say nothing of a forward op."""
    olds, news = (
        [link for link in vertex.users if link.vertex.is_forward or not vertex.is_forward]
        for vertex in (old, new)
    )
    if len(olds) != len(news) or not all(link.vertex.partner for link in olds):
        return False
    return ends(olds) == ends(news)


def _has_same_use(old: Vertex, new: Vertex) -> bool:
    """Say whether two ops with inputs go to one variable, or to the same kinds of op."""
    return bool(old.inputs) and (old.name == new.name or _outlook(old, 1) == _outlook(new, 1))


def _is_used_elsewhere(old: Vertex, new: Vertex) -> bool:
    """Say whether both have matched users, of which they share none."""
    olds = {link.vertex.partner for link in old.users[:_MOST_USERS]} - {None}
    news = {link.vertex for link in new.users[:_MOST_USERS] if link.vertex.partner}
    is_whole = max(len(old.users), len(new.users)) <= _MOST_USERS
    return is_whole and bool(olds and news) and olds.isdisjoint(news)


def is_used_apart(old: Vertex, new: Vertex) -> bool:
    """Say whether one of two forward ops has matched users, and the other has none of those."""
    olds = {user.partner for _, _, user in old.users if user.is_forward} - {None}
    news = {user for _, _, user in new.users if user.is_forward and user.partner}
    return old.is_forward and bool(olds or news) and olds.isdisjoint(news)


def by_surroundings(vertices: Sequence[Vertex]) -> Callable[[Vertex], Hashable]:
    """Return a key that two vertices share if the ops around them are alike, and wired alike."""
    looks = {vertex: vertex.label for vertex in vertices}

    def around(links: Sequence[Link]) -> Hashable:
        return tuple(sorted((slot, port, looks[end]) for slot, port, end in links))

    for _ in range(_LOOK_AHEAD):
        looks = {one: hash((looks[one], around(one.inputs), around(one.users))) for one in vertices}
    return looks.get


def ends(links: Sequence[Link]) -> list[tuple[int, int, int]]:
    """Describe some links so that those of the two sides compare."""
    return sorted(
        [(slot, port, id(end.shared) if end.partner else end.history) for slot, port, end in links]
    )


def _outlook(vertex: Vertex, depth: int) -> int:
    """Hash the labels and the wiring of the next few ops that use a vertex."""
    level, seen = [vertex], []
    for _ in range(depth):
        users = (link for one in level if len(one.users) <= _MOST_USERS for link in one.users)
        links = [link for link in users if link.vertex.is_forward == vertex.is_forward]
        seen.append(tuple(sorted((slot, port, user.label) for slot, port, user in links)))
        level = [link.vertex for link in links] if len(links) <= 4 * _MOST_USERS else []
    return hash(tuple(seen))
