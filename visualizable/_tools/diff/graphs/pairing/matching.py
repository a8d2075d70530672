"""The matcher, which decides which op of one graph is which of the other.

Ops that a statement or a name singles out are matched first. Each match then offers its
neighbours, and the offer with the strongest evidence is always taken next.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from functools import partial
from typing import Hashable, Iterator, Sequence

from visualizable._tools.diff.groups import shared_groups, sole_pairs
from visualizable._tools.diff.report.repeated_names import path_stem

from . import vertex_keys
from .evidence import Rank, by_surroundings, is_used_apart, likeness, rank, same_inputs
from .sides import Link, Side, Vertex
from .vertex_keys import ANCHORS, Key, Layers

_MOST_COMBINATIONS = 36
_MANY_LINKS = 32


def match(before: Side, after: Side) -> None:
    """Set the `partner` of each vertex that both sides have."""
    if _in_order(before) == _in_order(after):  # Only names can differ, even if two were swapped.
        for old, new in zip(before.vertices, after.vertices):
            old.partner, new.partner = new, old
        return
    vertices = [*before.vertices, *after.vertices]
    for vertex in vertices:
        vertex.stem = path_stem(vertex.name)
    # The model comes first, since it tells which gradient and which update is which.
    _match_models(before.vertices, after.vertices, after.is_bare)
    for vertex in vertices:
        subject = vertex.side.by_op.get(vertex.op.forward) if vertex.op.forward else vertex.written
        if subject is not None and subject.is_forward and vertex.partner is None:
            vertex.site = (None if vertex.op.forward else vertex.site, subject.shared)
    _Matcher(before.vertices, after.vertices, only_forward=False).run(ANCHORS)
    _part_lookalikes(before.vertices)


def _match_models(olds: list[Vertex], news: list[Vertex], is_copy: bool) -> None:
    """Trust the names' numbers. If that misfits, try from the inputs on, and from the results back.

    Each way may run past an edit into a layer that only looks like the one it expects. The one
    that leaves the least to report is kept.
    """
    attempts, layers = [], Layers(olds, news)
    ways = [((key, *ANCHORS), True) for key in layers.alignments()]
    if is_copy:  # Its names may be quite others.
        ways.append(((by_surroundings([*olds, *news]),), True))
    ways += [((*ANCHORS, vertex_keys.by_name), True), (ANCHORS, True), (ANCHORS, False)]
    for anchors, from_inputs in ways:
        for vertex in (*olds, *news):
            vertex.partner = None
        _Matcher(olds, news, only_forward=True, from_inputs=from_inputs).run(anchors)
        pairs = [(old, old.partner) for old in olds if old.partner is not None]
        rewired = sum(not same_inputs(old, new) for old, new in pairs)
        changed = sum(old.label != new.label for old, new in pairs) + 2 * layers.splits()
        # A pair that two statements made is worth no more than no pair.
        sound = sum(old.statement == new.statement or old.type != new.type for old, new in pairs)
        attempts.append((rewired + changed - 2 * sound, pairs))
        if rewired + changed <= 1:
            break
    for vertex in (*olds, *news):
        vertex.partner = None
    for old, new in min(attempts, key=lambda attempt: attempt[0])[1]:
        old.partner, new.partner = new, old


def _part_lookalikes(olds: list[Vertex]) -> None:
    """An op of another type is not in an op's place if its result goes elsewhere."""
    for old in olds:
        new = old.partner
        if new is not None and old.type != new.type and is_used_apart(old, new):
            old.partner = new.partner = None


def _in_order(side: Side) -> list[Hashable]:
    at = {vertex: number for number, vertex in enumerate(side.vertices)}
    return [
        (vertex.label, *sorted([(slot, port, at[end]) for slot, port, end in vertex.inputs]))
        for vertex in side.vertices
    ]


def _sites(vertices: list[Vertex]) -> set[Hashable]:
    return {(site, vertex.type) for vertex in vertices for site in (vertex.site, vertex.statement)}


def _unmatched(vertices: list[Vertex]) -> Iterator[Vertex]:
    return (vertex for vertex in vertices if vertex.partner is None)


class _Matcher:
    def __init__(
        self, olds: list[Vertex], news: list[Vertex], only_forward: bool, from_inputs: bool = True
    ) -> None:
        self._only_forward, self._all = only_forward, (olds, news)
        self._olds, self._news = self._in_play(olds), self._in_play(news)
        self._shared_sites = _sites(olds) & _sites(news)
        self._rank = partial(rank, self._shared_sites, from_inputs)
        self._offers: list[tuple[Rank, int, Vertex, Vertex]] = []  # a heap
        self._numbers = itertools.count()
        self._times_offered: Counter[tuple[Vertex, Vertex]] = Counter()

    def run(self, anchors: Sequence[Key]) -> None:
        for key in anchors:
            for old, new in sole_pairs(self._olds, self._news, key):
                if self._may_anchor(old, new):
                    old.partner, new.partner = new, old
        for old in self._olds:
            if old.partner is not None:
                self._offer_neighbours(old, old.partner)
        self._grow(Rank.ONE_OF_SEVERAL)
        if len({sum("FusedBatchNorm" in op.type for op in side) for side in self._all}) > 1:
            self._take_in_order(vertex_keys.by_use, only_equal_counts=True)
        self._take_in_order(vertex_keys.by_site_and_inputs)
        self._take_in_order(self._by_inputs)
        self._grow(max(Rank))
        for key in (vertex_keys.by_site, vertex_keys.by_inputs_alone):
            self._take_in_order(key, only_equal_counts=key is vertex_keys.by_site)
            self._grow(max(Rank))

    def _in_play(self, vertices: list[Vertex]) -> list[Vertex]:
        return [vertex for vertex in vertices if vertex.is_forward or not self._only_forward]

    def _may_anchor(self, old: Vertex, new: Vertex) -> bool:
        is_open = old.partner is None and new.partner is None
        return is_open and self._rank(old, new) not in (None, Rank.OTHER_STATEMENT)

    def _by_inputs(self, vertex: Vertex) -> Hashable:
        is_expected = (vertex.site, vertex.type) in self._shared_sites
        return None if is_expected else vertex_keys.by_inputs_alone(vertex)

    def _take_in_order(self, key: Key, only_equal_counts: bool = False) -> None:
        """Match alike vertices as they were made. Each match may settle others of its group."""
        for olds, news in shared_groups(_unmatched(self._olds), _unmatched(self._news), key):
            if only_equal_counts and len(olds) != len(news):
                continue
            waiting = _unmatched(news)
            for old in _unmatched(olds):
                new = next(waiting, None)
                if new is not None and key(old) == key(new):
                    self._pair(old, new)
                    self._grow(Rank.ONE_OF_SEVERAL)

    def _grow(self, weakest: Rank) -> None:
        while self._offers and self._offers[0][0] <= weakest:
            offered, _, old, new = heapq.heappop(self._offers)
            if old.partner is None and new.partner is None:
                # The matches since it was offered may speak against it.
                now = self._rank(old, new)
                if now is not None and now > offered:
                    self._push(now, old, new)
                elif now is not None:
                    self._pair(old, new)

    def _pair(self, old: Vertex, new: Vertex) -> None:
        old.partner, new.partner = new, old
        self._offer_neighbours(old, new)

    def _push(self, strength: Rank, old: Vertex, new: Vertex) -> None:
        heapq.heappush(self._offers, (strength, next(self._numbers), old, new))

    def _offer_neighbours(self, old: Vertex, new: Vertex) -> None:
        for old_links, new_links in ((old.inputs, new.inputs), (old.users, new.users)):
            olds = self._by_attachment(old_links)
            for attachment, news in self._by_attachment(new_links).items() if olds else ():
                if attachment in olds:
                    self._offer(olds[attachment], news)

    def _by_attachment(self, links: Sequence[Link]) -> dict[tuple[int, int], list[Vertex]]:
        found: dict[tuple[int, int], list[Vertex]] = {}
        for slot, port, vertex in links:
            if vertex.partner is None and (vertex.is_forward or not self._only_forward):
                found.setdefault((slot, port), []).append(vertex)
        return found

    def _offer(self, olds: list[Vertex], news: list[Vertex]) -> None:
        """Offer each pair that prefers each other, of vertices that are attached in one way."""
        if len(olds) * len(news) > _MOST_COMBINATIONS:
            for alike in shared_groups(olds, news, lambda vertex: vertex.label):
                # Other neighbours will tell the rest apart.
                if len(alike[0]) * len(alike[1]) <= _MOST_COMBINATIONS:
                    self._offer(*alike)
            return
        offers = ((self._rank_offer(old, new), old, new) for old in olds for new in news)
        ranked = [(strength, old, new) for strength, old, new in offers if strength is not None]
        for strength, old, new in ranked:
            peers = ((first, second) for other, first, second in ranked if other == strength)
            rivals = [pair for pair in peers if (pair[0] is old) != (pair[1] is new)]
            own = likeness(old, new) if rivals else ()
            best = max((likeness(*rival) for rival in rivals), default=())
            if not rivals or own > best:
                self._push(strength, old, new)
            elif own == best:
                self._push(max(strength, Rank.ONE_OF_SEVERAL), old, new)

    def _rank_offer(self, old: Vertex, new: Vertex) -> Rank | None:
        """Rank a pair. One with many links is offered by each, and so ranked ever more rarely."""
        if max(len(old.inputs) + len(old.users), len(new.inputs) + len(new.users)) > _MANY_LINKS:
            times = self._times_offered[old, new] = self._times_offered[old, new] + 1
            if times & (times - 1):
                return None
        return self._rank(old, new)
