"""Keys that group the vertices of both sides. Those with the same key may be the same op."""

from __future__ import annotations

from typing import Callable, Hashable

from visualizable._graph.analysis.dataflow import flow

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
