"""The figures of two whole graphs: parameters, FLOPs and checkpoint keys."""

from __future__ import annotations

from typing import Container, Iterator

from visualizable._graph.analysis.structure.placement import total_parameters
from visualizable._graph.analysis.variable_kinds import KINDS, PARAM
from visualizable._tensorflow.protos.op_kinds import VARIABLES
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex
from visualizable._tools.diff.report.repeated_names import path_stem, some
from visualizable._tools.diff.report.report import Total

_AS_BEFORE = "as before"


def totals(before: Side, after: Side, differs: bool) -> Iterator[Total]:
    """Yield the figures of two sides. If only names differ, those are just the renamed keys."""
    if differs:
        everything = _parameters(before, KINDS), _parameters(after, KINDS)
        trainable = _parameters(before, [PARAM]), _parameters(after, [PARAM])
        yield _total("Parameters", *everything)
        if trainable != everything:
            yield _total("Trainable", *trainable)
        yield _total("FLOPs", _flops(before), _flops(after))
    keys = _key_total(before, after)
    if keys and (differs or keys.text != _AS_BEFORE):
        yield keys


def _parameters(side: Side, kinds: Container[str]) -> tuple[int, bool]:
    compared = (one for one in side.analysis.variables if one.op is None or one.op in side.by_op)
    own = [placed for placed in compared if placed.kind in kinds]
    total = total_parameters((placed.kind, placed.size) for placed in own)
    return total.count, all(placed.has_known_size for placed in own)


def _flops(side: Side) -> tuple[int, bool]:
    tree = side.analysis.tree
    cost = tree.flops[tree.root]
    return cost.flops, not cost.unknown


def _total(name: str, before: tuple[int, bool], after: tuple[int, bool]) -> Total:
    """Take each side's figure, with whether it is exact. Two bounds have no known difference."""
    was, now = (
        f"{count:,}" if is_exact else f"at least {count:,}" if count else "unknown"
        for count, is_exact in (before, after)
    )
    old, new = (count if is_exact else None for count, is_exact in (before, after))
    if old is None or new is None:
        return Total(name, f"{was} → {now}", old, new)
    text = f"{was}, {_AS_BEFORE}" if old == new else f"{was} → {now} ({new - old:+,})"
    return Total(name, text, old, new)


def _key_total(before: Side, after: Side) -> Total | None:
    """Compare the variables' keys. It is None unless both graphs make variables of their own."""
    old, new = _by_key(before), _by_key(after)
    if not old or not new:
        return None
    sorts: dict[str, list[str]] = {"added": [], "removed": [], "reshaped": [], "renamed": []}
    for key, vertex in new.items():
        partner = vertex.partner
        if partner is None or partner.op.node.live not in old:
            sorts["added"].append(key)
        elif partner.op.node.live != key and _is_replaced(partner, vertex):
            sorts["added"].append(key)
            sorts["removed"].append(partner.op.node.live)
        elif partner.op.node.live != key:
            sorts["renamed"].append(f"{partner.op.node.live} → {key}")
        elif partner.outputs != vertex.outputs:
            sorts["reshaped"].append(key)
    sorts["removed"] += [key for key, vertex in old.items() if vertex.partner is None]
    text = "; ".join(f"{len(keys):,} {sort} ({some(keys)})" for sort, keys in sorts.items() if keys)
    return Total("Checkpoint keys", text or _AS_BEFORE, len(old), len(new))


def _by_key(side: Side) -> dict[str, Vertex]:
    own = (vertex for vertex in side.vertices if vertex.op.type in VARIABLES and not vertex.op.body)
    return {vertex.op.node.live: vertex for vertex in own if vertex.variable is not None}


def _is_replaced(old: Vertex, new: Vertex) -> bool:
    """Say whether a variable only stands in another's place, and could not take its values."""
    is_renumbered = path_stem(old.op.node.live) == path_stem(new.op.node.live)
    return (old.outputs != new.outputs and not is_renumbered) or new.has_other_optimizer()
