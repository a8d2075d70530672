"""Keys that group the vertices of both sides. Those with the same key may be the same op."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Iterator, Sequence

from visualizable._graph.analysis.dataflow import flow
from visualizable._tools.diff.report.repeated_names import path_stem

from .evidence import ends
from .sides import Vertex

Key = Callable[[Vertex], Hashable]


def _is_known_by_use(vertex: Vertex) -> bool:
    """A constant is known by what it feeds, since one statement makes many for many ends."""
    return vertex.type == "Const" and vertex.variable is None and bool(vertex.users)


def by_site(vertex: Vertex) -> Hashable:
    return None if _is_known_by_use(vertex) else (vertex.site, vertex.type, vertex.use)


def by_input_name(vertex: Vertex) -> Hashable:
    """Without source, only its name says what is fed to an input."""
    is_fed = flow.needs_feeding(vertex.op) and vertex.variable is None
    return (vertex.op.name, vertex.label) if is_fed and isinstance(vertex.site, str) else None


def by_stem(vertex: Vertex) -> Hashable:
    return None if _is_known_by_use(vertex) else (vertex.stem, vertex.type)


def by_name(vertex: Vertex) -> Hashable:
    return None if _is_known_by_use(vertex) else (vertex.name, vertex.type)


def by_use(vertex: Vertex) -> Hashable:
    """The weights of a fused batch norm have no neighbour in common with those of a plain one."""
    return (vertex.use, vertex.label) if vertex.use and vertex.variable else None


def by_inputs_alone(vertex: Vertex) -> Hashable:
    if vertex.users and not vertex.inputs:
        return None
    return (vertex.label, vertex.use, *ends(vertex.inputs))


def by_site_and_inputs(vertex: Vertex) -> Hashable:
    inputs = by_inputs_alone(vertex)
    return None if inputs is None else (vertex.site, inputs)


ANCHORS: tuple[Key, ...] = (by_site, by_input_name, by_stem)


class Layers:
    """The layers of both sides. A layer is the forward ops of a scope that holds a weight.

    Keras and `tf.layers` number their layers, so one in front gives each of the others another
    name. Where no source tells them apart, their order and their looks do.
    """

    def __init__(self, olds: Sequence[Vertex], news: Sequence[Vertex]) -> None:
        self._homes: dict[Vertex, str] = {}
        self._sides = self._gathered(olds), self._gathered(news)

    def _gathered(self, vertices: Sequence[Vertex]) -> dict[str, list[Vertex]]:
        own = [vertex for vertex in vertices if vertex.is_forward]
        scopes = {vertex.name.rpartition("/")[0] for vertex in own if vertex.variable}
        layers = defaultdict(list)
        for vertex in own:
            scope = vertex.name.rpartition("/")[0]
            while scope and scope not in scopes:
                scope = scope.rpartition("/")[0]
            if scope:
                self._homes[vertex] = scope
                layers[scope].append(vertex)
        # A file may list the weights first, and in any order.
        return dict(sorted(layers.items(), key=lambda item: item[1][-1].op.position))

    def alignments(self) -> Iterator[Key]:
        """Yield the ways in which one side is the other with more layers, unless the names say."""
        olds, news = ({at: _looks(at, ops) for at, ops in side.items()} for side in self._sides)
        fewer, more = sorted((olds, news), key=len)
        as_named = [layer for layer in more.items() if layer[0] in fewer]
        if len(olds) == len(news) or as_named == list(fewer.items()):
            return
        for step in (1, -1):
            others = iter(list(more)[::step])
            pairs = {
                path: next((other for other in others if more[other] == fewer[path]), None)
                for path in list(fewer)[::step]
            }
            if None not in pairs.values():
                yield self._key(pairs, is_first=fewer is olds)

    def _key(self, pairs: dict[str, str | None], is_first: bool) -> Key:
        def key(vertex: Vertex) -> Hashable:
            home = self._homes.get(vertex)
            if home is None:
                return None
            layer = pairs[home] if vertex.side.is_before == is_first else home
            return layer, vertex.name[len(home) :], vertex.type

        return key

    def splits(self) -> int:
        """Count how often the ops of one layer are now matched with those of several, or none."""
        layers = (ops for side in self._sides for ops in side.values())
        homes = ({op.partner and self._homes.get(op.partner) for op in ops} for ops in layers)
        return sum(len(reached) - 1 for reached in homes)


def _looks(path: str, vertices: Sequence[Vertex]) -> Hashable:
    """Describe a layer without the sizes that its input dictates, as it does all of a norm's."""
    shapes = (vertex.variable.shape or () for vertex in vertices if vertex.variable)
    widths = sorted(shape[-1] or 0 for shape in shapes if len(shape) > 1)
    return (path_stem(path).rpartition("/")[2], *widths, *sorted(op.type for op in vertices))
