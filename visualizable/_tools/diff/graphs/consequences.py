"""The changes that only follow from those that someone made."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, Sequence

from visualizable._base.text import plural
from visualizable._base.walks import reach
from visualizable._tensorflow.protos import op_kinds
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex, connected
from visualizable._tools.diff.report.report import ADDED, CHANGED, REMOVED, Item

from .deltas import Delta, differences, spelled_outputs
from .sizes import fits_its_data, resizing

SHAPES, INITIALIZERS, GRADIENTS, UPDATES = "shapes", "initializers", "gradients", "updates"
_ORDER = (GRADIENTS, UPDATES, INITIALIZERS, SHAPES)
_TITLES = {
    SHAPES: "Shapes",
    GRADIENTS: "Gradients",
    UPDATES: "Optimizer",
    INITIALIZERS: "Initializers and savers",
}


def mark_consequences(deltas: Sequence[Delta], before: Side, after: Side) -> None:
    """Set `follows` on each delta that another explains."""
    sorter = _Sorter(deltas, before, after)
    for delta in deltas:
        delta.follows = sorter.sort_of(delta)
    for side, kind in ((before, REMOVED), (after, ADDED)):
        _follow_gradients({delta.vertex: delta for delta in deltas if delta.kind == kind}, side)
    if all(delta.follows for delta in deltas):  # Whatever differs first has nothing to follow.
        has_more = any(delta.follows != SHAPES for delta in deltas)
        first = min((delta.follows or "" for delta in deltas), key=_ORDER.index, default=None)
        for delta in deltas if has_more else deltas[:1]:
            delta.follows = None if delta.follows == first else delta.follows


def consequence_items(deltas: Sequence[Delta]) -> Iterator[Item]:
    """Yield one item for each sort of consequence."""
    for sort, title in _TITLES.items():
        members = [delta for delta in deltas if delta.follows == sort]
        if members:
            (kind, count), *others = sorted(Counter(delta.kind for delta in members).items())
            text = f"{title}: {plural(count, 'op')} {kind}"
            text += "".join(f", {number:,} {other}" for other, number in others)
            text += _last_reshaped(members) if sort == SHAPES else ""
            yield Item(CHANGED if others else kind, text, differences(members))


def _last_reshaped(deltas: Sequence[Delta]) -> str:
    """Say how far into the model other shapes reach."""

    def lateness(vertex: Vertex) -> tuple[bool, bool, int]:
        return vertex.is_forward, vertex.op in vertex.side.roles.dependent, vertex.op.position

    new = max((delta.vertex for delta in deltas if delta.is_reshaped), key=lateness, default=None)
    if new is None or new.partner is None:
        return ""
    return f", up to {new.name}: {spelled_outputs(new.partner)} → {spelled_outputs(new)}"


def _follow_gradients(unmatched: dict[Vertex, Delta], side: Side) -> None:
    """Mark the groups of ops that work only on gradients which one side lacks.

    Such are the sparse update of an embedding that is now frozen, and the summary of its gradient.
    """
    gradients = side.roles.gradients
    ops = (vertex for vertex in unmatched if vertex.op not in gradients and vertex.variable is None)
    working = {one for one in ops if not (one.is_forward and one.op in side.roles.dependent)}
    for group in connected(working, working):
        read = [end for vertex in group for _, _, end in vertex.inputs if end.op in gradients]
        if read and all(gradient in unmatched for gradient in read):
            for delta in map(unmatched.__getitem__, group):
                delta.follows = delta.follows or UPDATES


class _Sorter:
    def __init__(self, deltas: Sequence[Delta], before: Side, after: Side) -> None:
        variables = (delta for delta in deltas if delta.vertex.variable)
        changed = [one for one in variables if one.is_reshaped or not (one.old and one.new)]
        ends = (end for delta in changed for end in (delta.old, delta.new) if end)
        reused = filter(Vertex.has_other_optimizer, after.vertices)
        #: These start, save, restore or check a variable that is new, gone or of another shape.
        differing = [*reused, *ends]
        self._housekeeping = _housekeeping_of(differing)
        #: Of those, a step runs these for the optimizer, such as its count and Adam's rate.
        slots = [vertex for vertex in differing if vertex.op in vertex.side.slots]
        self._in_step = {
            vertex
            for vertex in _housekeeping_of(slots)
            if vertex.op in vertex.side.roles.stepping or vertex.op in vertex.side.roles.needed
        }
        self._moves_updates = any(
            delta.trainer
            or delta.vertex.op in delta.vertex.side.roles.gradients
            or (delta.vertex.variable and delta.vertex.is_forward and delta.is_reshaped)
            for delta in deltas
        )
        olds, news = ({op.type for op in side.roles.stepping} for side in (before, after))
        self._stepping_types = olds & news

    def sort_of(self, delta: Delta) -> str | None:
        """Return the sort of consequence that a delta is, or None for a cause."""
        vertex, side = delta.vertex, delta.vertex.side
        roles, is_matched = side.roles, bool(delta.old and delta.new)
        if side.is_backward(vertex):
            return GRADIENTS
        if delta.trainer:
            stated = {end.variable.trainable for end in (delta.old, vertex) if end and end.variable}
            return UPDATES if stated == {True, False} else None
        if vertex in self._housekeeping:
            return UPDATES if vertex in self._in_step else INITIALIZERS
        is_only_sized = is_matched and not (delta.is_redefined or delta.links)
        if vertex.op in side.slots and (not is_matched or (is_only_sized and delta.is_reshaped)):
            return UPDATES
        # TensorFlow leaves a constant behind for a shape that Python turned out to know.
        is_idle = vertex.type == "Const" and not vertex.users and is_only_sized and resizing(delta)
        if is_only_sized and (is_idle or not delta.settings):
            is_list = vertex.op in roles.housekeeping and vertex.op.output(0).dtype == "string"
            return INITIALIZERS if is_list else SHAPES  # A Saver lists its keys.
        reads_slot = any(link.vertex.op in side.slots for link in vertex.inputs)
        is_update = reads_slot or vertex.op in roles.stepping
        if vertex.type == "NoOp" and self._moves_updates and roles.is_step(vertex.op):
            return UPDATES
        if is_update and self._moves_updates and not vertex.is_forward:
            if not is_matched:  # The optimizer does for one more or fewer what it does for all.
                return UPDATES if vertex.type in self._stepping_types else None
            if not (delta.is_redefined or delta.settings) or resizing(delta):
                return UPDATES
        return SHAPES if is_only_sized and fits_its_data(delta) else None


def _housekeeping_of(variables: Sequence[Vertex]) -> set[Vertex]:
    """Return the ops of the initializers and savers of some variables."""

    def is_housekeeping(vertex: Vertex) -> bool:
        return vertex.op in vertex.side.roles.housekeeping

    def later(vertex: Vertex) -> Iterator[Vertex]:
        is_handing_on = vertex.variable is not None or vertex.type in op_kinds.HANDS_ON_VARIABLE
        users = (link.vertex for link in vertex.users if is_handing_on)
        return (user for user in users if is_housekeeping(user) or _is_idle_read(user))

    own = (vertex for vertex in reach(variables, later) if vertex.variable is None)
    # A resource variable is initialised under a check of whether it already is.
    return reach(own, lambda vertex: (end for _, _, end in vertex.inputs if is_housekeeping(end)))


def _is_idle_read(vertex: Vertex) -> bool:
    """Each variable comes with a read, which nothing may use."""
    return vertex.type in op_kinds.READS and not vertex.users
