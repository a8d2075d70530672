"""This module tells the changes that someone made from those that only follow from them."""

from __future__ import annotations

from typing import Iterator, Sequence

from visualizable._graph.analysis.dataflow import flow
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex
from visualizable._tools.diff.report.report import ADDED, REMOVED

from .deltas import Delta
from .sizes import fits_its_data, resizing

SHAPES, INITIALIZERS, GRADIENTS, UPDATES = "shapes", "initializers", "gradients", "updates"
_ORDER = (GRADIENTS, UPDATES, INITIALIZERS, SHAPES)


def mark_consequences(deltas: Sequence[Delta], before: Side, after: Side) -> None:
    """Set `follows` on each delta that another explains."""
    judge = _Judge(deltas, before, after)
    for delta in deltas:
        delta.follows = judge.sort_of(delta)
    for side, kind in ((before, REMOVED), (after, ADDED)):
        _follow_gradients({delta.vertex: delta for delta in deltas if delta.kind == kind}, side)
    if all(delta.follows for delta in deltas):  # Whatever differs first has nothing to follow.
        has_more = any(delta.follows != SHAPES for delta in deltas)
        first = min((delta.follows or "" for delta in deltas), key=_ORDER.index, default=None)
        for delta in deltas if has_more else deltas[:1]:
            delta.follows = None if delta.follows == first else delta.follows


def _follow_gradients(unmatched: dict[Vertex, Delta], side: Side) -> None:
    """Mark the groups of ops that work only on gradients which one side lacks.

    Such are the sparse update of an embedding that is now frozen, and the summary of its gradient.
    """
    gradients = side.analysis.roles.gradients
    working = {
        vertex
        for vertex in unmatched
        if vertex.op not in gradients and vertex.variable is None
        if not vertex.is_forward or vertex.op not in side.analysis.roles.dependent
    }

    def neighbours(vertex: Vertex) -> Iterator[Vertex]:
        return (link.vertex for link in (*vertex.inputs, *vertex.users) if link.vertex in working)

    seen: set[Vertex] = set()
    for start in working:
        group = set() if start in seen else flow.reach([start], neighbours)
        seen |= group
        read = [end for vertex in group for _, _, end in vertex.inputs if end.op in gradients]
        if read and all(gradient in unmatched for gradient in read):
            for delta in map(unmatched.__getitem__, group):
                delta.follows = delta.follows or UPDATES


class _Judge:
    def __init__(self, deltas: Sequence[Delta], before: Side, after: Side) -> None:
        self._before, self._after = before, after
        variables = [
            delta
            for delta in deltas
            if delta.vertex.variable and (delta.is_reshaped or not (delta.old and delta.new))
        ]
        reused = filter(after.has_other_optimizer, after.vertices)
        #: These start, save, restore or check a variable that is new, gone or of another shape.
        self._upkeep = {
            *_upkeep_of([delta.old for delta in variables], before),
            *_upkeep_of([*reused, *(delta.new for delta in variables)], after),
        }
        self._moves_updates = any(
            delta.trainer
            or delta.vertex.op in self._side_of(delta).analysis.roles.gradients
            or (delta.vertex.variable and delta.vertex.is_forward and delta.is_reshaped)
            for delta in deltas
        )
        self._stepping_types = set.intersection(
            *({op.type for op in side.analysis.roles.stepping} for side in (before, after))
        )

    def _side_of(self, delta: Delta) -> Side:
        return self._after if delta.new else self._before

    def sort_of(self, delta: Delta) -> str | None:
        """Return the sort of consequence that a delta is, or None for a cause."""
        vertex, side = delta.vertex, self._side_of(delta)
        roles, is_matched = side.analysis.roles, bool(delta.old and delta.new)
        if side.is_backward(vertex):
            return GRADIENTS
        if delta.trainer:
            stated = {end.variable.trainable for end in (delta.old, vertex) if end and end.variable}
            return UPDATES if stated == {True, False} else None
        if vertex in self._upkeep:
            return INITIALIZERS
        is_only_sized = is_matched and not (delta.is_redefined or delta.links)
        if vertex.op in side.slots and (not is_matched or (is_only_sized and delta.is_reshaped)):
            return UPDATES
        # TensorFlow leaves a constant behind for a shape that Python turned out to know.
        is_idle = vertex.type == "Const" and not vertex.users and is_only_sized and resizing(delta)
        if is_only_sized and (is_idle or not delta.settings):
            is_list = vertex.op in roles.upkeep and vertex.op.output(0).dtype == "string"
            return INITIALIZERS if is_list else SHAPES  # A Saver lists its keys.
        is_update = vertex.op in roles.stepping or any(
            link.vertex.op in side.slots for link in vertex.inputs
        )
        if vertex.type == "NoOp" and self._moves_updates and roles.is_step(vertex.op):
            return UPDATES
        if is_update and self._moves_updates and not vertex.is_forward:
            if not is_matched:  # The optimizer does for one more or fewer what it does for all.
                return UPDATES if vertex.type in self._stepping_types else None
            if not (delta.is_redefined or delta.settings) or resizing(delta):
                return UPDATES
        return SHAPES if is_only_sized and fits_its_data(delta, self._after) else None


def _upkeep_of(variables: Sequence[Vertex | None], side: Side) -> set[Vertex]:
    upkeep = side.analysis.roles.upkeep

    def earlier(vertex: Vertex) -> Iterator[Vertex]:
        return (link.vertex for link in vertex.inputs if link.vertex.op in upkeep)

    def later(vertex: Vertex) -> Iterator[Vertex]:
        is_handing_on = vertex.variable is not None or vertex.type in flow.READS
        users = (link.vertex for link in vertex.users if is_handing_on)
        return (user for user in users if user.op in upkeep or _is_idle_read(user))

    def is_own(vertex: Vertex) -> bool:
        return vertex.variable is None

    reached = flow.reach(filter(None, variables), later)
    # A resource variable is initialised under a check of whether it already is.
    return flow.reach(filter(is_own, reached), earlier)


def _is_idle_read(vertex: Vertex) -> bool:
    """Each variable comes with a read, which nothing may use."""
    return vertex.type in ("Identity", "ReadVariableOp") and not vertex.users
