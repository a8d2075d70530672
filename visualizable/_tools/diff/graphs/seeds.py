"""Seeds that no one wrote. They are no difference, though they change the random numbers."""

from __future__ import annotations

from visualizable._naming.core.scopes import last_part
from visualizable._naming.core.spelling import stem
from visualizable._tensorflow.protos import settings
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex

_RANDOM_RANGE = 100_000  # Keras picks its seeds from at least ten million.
_NEAR = 16  # ops between the one that takes a seed from its place, and the constant for it


class Seeds:
    """Tells the seeds that TensorFlow or Keras chose from those of the user.

    Attributes:
        count: How many ops were found to have another such seed.
    """

    def __init__(self, before: Side, after: Side) -> None:
        self.count = 0
        self._sources = "".join([*before.facts.sources.values(), *after.facts.sources.values()])
        self._places: dict[Vertex, int] = {}
        self._ordinals: dict[Vertex, int] = {}
        for side in (before, after):
            top = (side.by_op.get(op) for op in side.analysis.program.top)
            self._places.update((vertex, at) for at, vertex in enumerate(top) if vertex)
            ordinal = 0
            for vertex in side.vertices:  # A dataset has its two seeds in constants.
                is_constant = vertex.type == "Const" and "seed" in vertex.op.node.original
                if is_constant or "seed" in vertex.settings:
                    ordinal += not is_constant or stem(last_part(vertex.op.node.original)) == "seed"
                    self._ordinals[vertex] = ordinal

    def is_automatic(self, old: Vertex, new: Vertex, name: str) -> bool:
        """Say whether an attribute that differs is such a seed on both sides."""
        if name != "seed2" and (name != "value" or old.type != "Const"):
            return False
        was, now = (settings.whole_numbers(vertex.op.proto, name) or () for vertex in (old, new))
        if not was or was[1:] != now[1:] or not now or was[0] is None or now[0] is None:
            return False
        is_seed = name == "seed2" or any("Stateless" in link.vertex.type for link in new.users)
        is_random = is_seed and self._are_random(was[0], now[0])
        found = is_random or (len(was) == 1 and self._follow_places(old, new, was[0], now[0]))
        self.count += found
        return found

    def _are_random(self, was: int, now: int) -> bool:
        is_large = max(was, now) > _RANDOM_RANGE and min(was, now) > _RANDOM_RANGE // 1000
        return is_large and str(was) not in self._sources and str(now) not in self._sources

    def _follow_places(self, old: Vertex, new: Vertex, was: int, now: int) -> bool:
        """Under a graph's seed, an op's is its place in the graph, or its ordinal in a function."""
        first, second = self._ordinals.get(old), self._ordinals.get(new)
        if first is not None and second is not None and now - was == second - first:
            return was < first
        if old not in self._places or new not in self._places:
            return False
        lead = self._places[old] - was
        is_wide = new.type != "Const" or new.outputs[0].dtype == "int64"
        return is_wide and 0 <= lead <= _NEAR and self._places[new] - now == lead
