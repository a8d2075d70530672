"""How each op differs between the sides, once they are matched."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Hashable, Iterable, Iterator

from visualizable._base.walks import grouped, walk
from visualizable._tensorflow.protos import attributes, op_defs, op_kinds, tensor_shapes
from visualizable._tensorflow.protos.structures import spell
from visualizable._tools.diff.graphs.pairing.sides import CONTROL, Link, Side, Vertex
from visualizable._tools.diff.report.repeated_names import some
from visualizable._tools.diff.report.report import ADDED, CHANGED, REMOVED, REWIRED, Difference

from .seeds import Seeds

_OF_EAGER_VARIABLES = "/job:localhost/replica:0/task:0/device:CPU:0"  # TensorFlow 1 writes this.
_MOST_SEARCHED = 2000  # ops, for the source that an added or removed op stands in front of


@dataclass(eq=False)
class Delta:
    """One op that is added, removed, changed or rewired."""

    kind: str
    old: Vertex | None
    new: Vertex | None
    details: list[str]
    settings: list[str] = field(default_factory=list)  # the names of the attributes that differ
    is_reshaped: bool = False  # The shape or dtype of an output differs.
    is_redefined: bool = False  # Its type, its device or whether it is trained differs.
    links: list[Link] = field(default_factory=list)  # the inputs that it lost and gained
    trainer: Vertex | None = None  # the update that begins or ceases to train this variable
    follows: str | None = None

    @property
    def vertex(self) -> Vertex:
        """Return the op on the second side, or on the first if it was removed."""
        vertex = self.new or self.old
        assert vertex is not None
        return vertex


def find_deltas(before: Side, after: Side, seeds: Seeds) -> list[Delta]:
    """List the removed ops, and then the others, as they were made."""
    removed = (old for old in before.vertices if old.partner is None)
    found = [Delta(REMOVED, old, None, [summary_of(old)]) for old in removed]
    old_emptied, new_emptied = (set(side.facts.emptied) for side in (before, after))
    for new in after.vertices:
        old = new.partner
        if old is None:
            found.append(Delta(ADDED, None, new, [summary_of(new)]))
            continue
        delta = Delta(CHANGED, old, new, [])
        is_known = old.op.name not in old_emptied and new.op.name not in new_emptied
        if old.settings != new.settings and old.type == new.type and is_known:
            delta.settings = [
                name
                for name in sorted(old.settings.keys() | new.settings.keys())
                if old.settings.get(name) != new.settings.get(name)
                and not (name == "value" and name not in old.settings.keys() & new.settings.keys())
                and not seeds.is_automatic(old, new, name)
            ]
        _compare_definitions(old, new, delta)
        _compare_wiring(old, new, delta)
        _compare_outputs(old, new, delta)
        if delta.details:
            found.append(delta)
    return found + list(_retrained(before, after))


def differences(deltas: Iterable[Delta]) -> tuple[Difference, ...]:
    """Return some deltas as a user gets them: by name, and with the statements that made them."""
    found = []
    for delta in deltas:
        vertex = delta.trainer or delta.vertex
        old, new = (end.op.name if end else None for end in (delta.old, delta.new))
        origin = vertex.side.origin_of(vertex.owner)
        found.append(Difference(delta.kind, old, new, origin, tuple(delta.details), delta.follows))
    return tuple(found)


def spelled_outputs(vertex: Vertex) -> str:
    """Spell the dtypes and shapes of an op's outputs."""
    return ", ".join(spell(*output) for output in vertex.outputs) or "none"


def summary_of(vertex: Vertex) -> str:
    """Say what an op is and gives. The type of a variable's op only tells how it is stored."""
    what = vertex.type
    if vertex.variable is not None:
        what = "weight" if vertex.op in vertex.side.weights else "variable"
    return f"{what} {spelled_outputs(vertex)}" if vertex.outputs else what


def _compare_definitions(old: Vertex, new: Vertex, delta: Delta) -> None:
    changes = [("type", old.type, new.type)]
    if not new.side.is_bare:
        changes.append(("device", _device(old), _device(new)))
    stated = [vertex.variable and vertex.variable.trainable for vertex in (old, new)]
    if None not in stated:
        changes.append(("trainable", str(stated[0]), str(stated[1])))
    delta.details += [f"{what}: {was} → {now}" for what, was, now in changes if was != now]
    delta.is_redefined = bool(delta.details)
    for name in delta.settings:
        was, now = _in_words(old, name), _in_words(new, name)
        delta.details.append(f"{name}: {was} → {now}" if was != now else f"{name}: other elements")


def _device(vertex: Vertex) -> str:
    device = str(vertex.op.proto.device)
    return "any" if device in ("", _OF_EAGER_VARIABLES) else device


def _in_words(vertex: Vertex, name: str) -> str:
    is_source = vertex.variable is not None or vertex.type in ("Const", *op_kinds.PLACEHOLDERS)
    if is_source and vertex.outputs and name in ("dtype", "shape"):
        dtype, shape = vertex.outputs[0]
        return dtype if name == "dtype" else spell("", shape)
    declared = getattr(op_defs.definition(vertex.op.type), "attr", ())
    if name in vertex.op.proto.attr or any(attr.name == name for attr in declared):
        return attributes.in_words(vertex.op.proto, name)
    return str(vertex.settings.get(name, "none"))


def _compare_outputs(old: Vertex, new: Vertex, delta: Delta) -> None:
    if old.outputs == new.outputs:
        return
    # What is inferred from a file may be less than the live graph knew.
    is_stated = not new.side.is_bare and None not in (old.op.node.outputs, new.op.node.outputs)
    for was, now in zip(old.outputs, new.outputs):
        is_other_type = was.dtype != now.dtype and "?" not in (was.dtype, now.dtype)
        is_other_shape = not tensor_shapes.are_compatible(was.shape, now.shape)
        delta.is_reshaped |= is_other_type or is_other_shape or (is_stated and was != now)
    if delta.is_reshaped and not {"shape", "dtype", "value"}.intersection(delta.settings):
        delta.details.append(f"output: {spelled_outputs(old)} → {spelled_outputs(new)}")


def _compare_wiring(old: Vertex, new: Vertex, delta: Delta) -> None:
    olds = [(slot, port, source.partner) for slot, port, source in old.inputs]
    if olds == new.inputs:
        return
    # An input that joins a list shifts the others, which is no change of theirs.
    is_longer = _data_count(old) != _data_count(new)

    def key(link: Link) -> Hashable:
        return link.slot == CONTROL if is_longer else link.slot, link.port, link.vertex.shared

    had, has = Counter(map(key, old.inputs)), Counter(map(key, new.inputs))
    lost = [link for link in old.inputs if had[key(link)] > has[key(link)]]
    gained = [link for link in new.inputs if has[key(link)] > had[key(link)]]
    if _is_implied(lost, gained) and _is_implied(gained, lost):
        return
    delta.kind, delta.links = REWIRED if not delta.details else CHANGED, lost + gained
    for verb, is_control in (("reads", False), ("waits for", True)):
        was, now = _sources(lost, is_control), _sources(gained, is_control)
        if was and now:
            delta.details.append(f"{verb} {now} in place of {was}")
        elif was or now:
            delta.details.append(f"now {verb} {now}" if now else f"no longer {verb} {was}")


def _data_count(vertex: Vertex) -> int:
    return sum(link.slot != CONTROL for link in vertex.inputs)


def _is_implied(links: list[Link], others: list[Link]) -> bool:
    """Say whether only ops that one side lacks, and that are reported anyway, explain some links.

    That holds if such an op is the link's source, or stands between that source and the reader.
    """
    wanted = {link.vertex.partner for link in links if link.vertex.partner}

    def unmatched(links: list[Link]) -> list[Vertex]:
        return [link.vertex for link in links if link.vertex.partner is None]

    between = walk(unmatched(others), lambda vertex: unmatched(vertex.inputs))
    sources = (link.vertex for vertex in islice(between, _MOST_SEARCHED) for link in vertex.inputs)
    return not wanted or wanted.issubset(sources)


def _sources(links: list[Link], is_control: bool) -> str:
    """Name the sources of the control inputs among some links, or those of the others."""
    chosen = (link for link in links if (link.slot == CONTROL) == is_control)
    return some([end.name + (f":{port}" if port else "") for _, port, end in chosen])


def _retrained(before: Side, after: Side) -> Iterator[Delta]:
    """Yield the variables that a further optimizer trains, or one fewer."""
    olds, news = _updates(before), _updates(after)
    for new in after.vertices:
        old = new.partner
        if old is None or new.variable is None or new.op in after.slots:
            continue
        lost = [update for update in olds.get(old, ()) if update.partner is None]
        gained = [update for update in news.get(new, ()) if update.partner is None]
        if gained and not lost:
            detail = "is now also trained here" if old in olds else "is now trained"
            yield Delta(CHANGED, old, new, [detail], is_redefined=True, trainer=gained[0])
        elif lost and not gained:
            detail = "is no longer trained here" if new in news else "is no longer trained"
            yield Delta(CHANGED, old, new, [detail], is_redefined=True, trainer=lost[0])


def _updates(side: Side) -> dict[Vertex, list[Vertex]]:
    updates = (vertex for vertex in side.vertices if vertex.op in side.roles.updates)
    return grouped((update.written, update) for update in updates if update.written)
