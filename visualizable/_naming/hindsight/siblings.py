"""The dataflow between the children of one scope, and the cycles in it."""

from __future__ import annotations

import heapq
from collections import Counter
from typing import Iterable, Mapping, NamedTuple, Sequence

from visualizable._base.walks import grouped, postorder, walk

from .tree import TreeOp

_APPLY_WEIGHTS = ("Conv2D", "Conv3D", "DepthwiseConv", "MatMul")
_MOST_NEIGHBOURS = 20  # A child with more, such as `gradients` or `save`, is no step of the model.


class Siblings(NamedTuple):
    """Holds the children of a scope, and the dataflow between them.

    Attributes:
        readers: The children that read each child. The keys are in the order in which they compute.
        norms: The batch norm that belongs to a convolution or a dense layer.
    """

    readers: dict[str, set[str]]
    norms: dict[str, str]

    def merged(self, groups: Mapping[str, str]) -> Siblings:
        """Return the siblings that are left when each child in `groups` moves into its group."""
        readers: dict[str, set[str]] = {}
        for child, reading in self.readers.items():
            home = groups.get(child, child)
            outside = {groups.get(reader, reader) for reader in reading} - {home}
            readers.setdefault(home, set()).update(outside)
        pairs = ([groups.get(child, child) for child in pair] for pair in self.norms.items())
        return Siblings(readers, {layer: norm for layer, norm in pairs if layer != norm})

    def among(self, children: Iterable[str]) -> Siblings:
        """Return only some of the siblings."""
        kept = set(children)
        return Siblings(
            {child: reading & kept for child, reading in self.readers.items() if child in kept},
            {layer: norm for layer, norm in self.norms.items() if {layer, norm} <= kept},
        )

    def steps(self) -> dict[str, set[str]]:
        """Return each child's readers, as if those that are linked to very many were not there."""
        sources = Counter(reader for reading in self.readers.values() for reader in reading)
        hubs = {child for child, count in sources.items() if count > _MOST_NEIGHBOURS}
        steps = ((child, reading - hubs) for child, reading in self.readers.items())
        return {child: own if len(own) <= _MOST_NEIGHBOURS else set() for child, own in steps}

    def units(self) -> list[list[str]]:
        """List the sets of children that must not be parted, each before those that read it.

        Children that feed each other in a cycle are one unit, and so are a layer and its norm.
        """
        edges = {child: set(reading) for child, reading in self.readers.items()}
        for layer, norm in self.norms.items():
            edges[norm].add(layer)
        units = _strong_components(edges)
        numbers = {child: number for number, unit in enumerate(units) for child in unit}
        following = [
            {numbers[reader] for child in unit for reader in edges[child]} - {number}
            for number, unit in enumerate(units)
        ]
        waits = Counter(number for reading in following for number in reading)
        ready, ordered = [number for number in range(len(units)) if not waits[number]], []
        while ready:
            number = heapq.heappop(ready)
            ordered.append(units[number])
            for reader in following[number]:
                waits[reader] -= 1
                if not waits[reader]:
                    heapq.heappush(ready, reader)
        return ordered


def find_siblings(children: Mapping[str, Sequence[int]], ops: Sequence[TreeOp]) -> Siblings:
    """Link the children of a scope, given the indexes of the ops in each."""
    homes = {index: child for child, indexes in children.items() for index in indexes}
    readers: dict[str, set[str]] = {child: set() for child in children}
    first_reads: dict[str, int] = {}
    first_uses: dict[str, int] = {}
    for index in sorted(homes):
        for source in ops[index].inputs:
            if homes.get(source) != homes[index]:
                first_reads.setdefault(homes[index], index)
                if source in homes:
                    readers[homes[source]].add(homes[index])
                    first_uses.setdefault(homes[source], index)

    def moment(child: str) -> int:  # A weight or a constant computes when it is first used.
        return first_reads.get(child, first_uses.get(child, children[child][0]))

    siblings = Siblings({child: readers[child] for child in sorted(children, key=moment)}, {})
    weighs = {child for at, child in homes.items() if ops[at].type.startswith(_APPLY_WEIGHTS)}
    normalises = {child for at, child in homes.items() if _is_of_batch_norm(ops[at])}
    only_weighs, only_normalises = weighs - normalises, normalises - weighs
    for child, reading in siblings.steps().items():
        if child in only_weighs and len(reading) == 1 and reading <= only_normalises:
            (siblings.norms[child],) = reading
    return siblings


def _is_of_batch_norm(op: TreeOp) -> bool:
    """Say whether an op is a fused batch norm, or a part of `tf.nn.batch_normalization`."""
    return "BatchNorm" in op.type or "batchnorm" in op.name


def _strong_components(edges: Mapping[str, set[str]]) -> list[list[str]]:
    """Group the nodes that are on a cycle with each other, in order, by Kosaraju's algorithm."""
    sources = grouped((reader, node) for node, readers in edges.items() for reader in readers)
    leaders: dict[str, str] = {}

    def unled_sources(node: str) -> list[str]:
        return [source for source in sources[node] if source not in leaders]

    for leader in reversed(list(postorder(edges, edges.__getitem__))):
        if leader not in leaders:
            leaders.update(dict.fromkeys(walk([leader], unled_sources), leader))
    return list(grouped((leaders[node], node) for node in edges).values())
