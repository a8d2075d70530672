"""Ops that are said as one change: a replacement, a loss's new term, or a library call's dozens."""

from __future__ import annotations

from collections import Counter
from typing import Hashable, Iterator, Sequence

from visualizable._base.text import plural
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.roles import HIDDEN
from visualizable._naming.core.scopes import last_part
from visualizable._naming.core.spelling import stem
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex, connected
from visualizable._tools.diff.graphs.pairing.statements import Statements
from visualizable._tools.diff.report.repeated_names import shared_scope, some
from visualizable._tools.diff.report.report import ADDED, REMOVED

from .deltas import Delta

_SUMMING = ("AddN", "AddV2", "Add", "Pack", "Sum", "Cast")


def adopt_sums(deltas: Sequence[Delta], side: Side, statements: Statements) -> None:
    """Give the ops that only add a new or removed term to a loss the owner of that term."""
    unmatched = {one.vertex for one in deltas if one.kind in (ADDED, REMOVED) and not one.follows}
    adopted: set[Vertex] = set()
    for vertex in filter(unmatched.__contains__, side.vertices):
        is_sum = vertex.type in _SUMMING and vertex.owner is vertex.op
        is_scalar = vertex.op.output(0).shape == () or vertex.type == "Pack"
        own = side.analysis.stack_of(vertex.op)[-1:]
        if is_sum and is_scalar and not any(statements.edited(own, side)):
            row = side.analysis.source_of(vertex.op)
            for _, _, term in vertex.inputs:
                if term in unmatched and side.analysis.source_of(term.owner) != row:
                    vertex.owner = term.owner
                    adopted.add(vertex)
    for vertex in reversed(side.vertices if adopted else ()):
        users = [user for _, _, user in vertex.users if not side.is_backward(user)]
        is_helper = vertex in unmatched and vertex.op not in side.roles.dependent
        if is_helper and vertex.owner is vertex.op and users and adopted.issuperset(users):
            vertex.owner = users[0].owner
            adopted.add(vertex)


def replacements(deltas: Sequence[Delta]) -> Iterator[list[Delta]]:
    """Yield the removed and the added ops that one statement makes between the same neighbours."""
    olds = dict(_groups([delta for delta in deltas if delta.kind == REMOVED]))
    for ends, added in _groups([delta for delta in deltas if delta.kind == ADDED]):
        if ends in olds:
            yield olds.pop(ends) + added


def replaced(deltas: Sequence[Delta]) -> tuple[str, str]:
    """Return the scope of a replacement, and words such as `Relu → Gelu`."""
    olds = [delta.old for delta in deltas if delta.old]
    news = [delta.new for delta in deltas if delta.new]
    was, now = (shared_scope(vertex.name for vertex in side) for side in (olds, news))
    scope = "/".join(now.split("/")[: was.count("/") + bool(was)])

    def words(vertices: list[Vertex], own_scope: str) -> str:
        if own_scope.count("/") > scope.count("/"):  # TensorFlow's function has a scope.
            return stem(last_part(own_scope))
        types = [vertex.type for vertex in vertices]
        working = [kind for kind in types if kind not in ("Const", "Identity", "IdentityN")]
        return some(list(dict.fromkeys(working or types)))

    return scope or news[-1].name, f"{words(olds, was)} → {words(news, now)}"


def _groups(deltas: Sequence[Delta]) -> Iterator[tuple[Hashable, list[Delta]]]:
    """Yield each connected group without weights, with the matched ops on both its ends."""
    loose = {delta.vertex: delta for delta in deltas if not delta.follows}
    for group in connected((vertex for vertex in loose if vertex.is_forward), loose):
        sources = {end.shared for one in group for _, _, end in one.inputs if end.partner}
        users = (end for one in group for _, _, end in one.users if end.partner and end.is_forward)
        ends = frozenset(sources), frozenset(user.shared for user in users)
        rows = {vertex.side.analysis.source_of(vertex.owner) for vertex in group}
        if ends[0] and len(rows) == 1 and not any(vertex.variable for vertex in group):
            yield ends, [loose[vertex] for vertex in sorted(group, key=lambda v: v.op.position)]


def summed_up(vertices: Sequence[Vertex]) -> str:
    """Name the scope of some ops and their main types, which begin with those that write."""
    scope = shared_scope(vertex.name for vertex in vertices)
    shown = [vertex for vertex in vertices if vertex.side.analysis.labels[vertex.op] not in HIDDEN]
    counts = Counter((flow.is_write(vertex.op), vertex.type) for vertex in shown or vertices)
    ranked = sorted(counts, key=lambda key: (not key[0], -counts[key]))
    ops = plural(len(vertices), "op")
    return f"{ops}{f' in {scope}' if scope else ''}: {some([kind for _, kind in ranked])}"
