"""One line for what a library call adds or removes in dozens of ops."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile
from typing import Sequence

from visualizable._base.text import plural
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.roles import HIDDEN
from visualizable._tools.diff.graphs.pairing.sides import Vertex
from visualizable._tools.diff.report.repeated_names import some


def common_scope(vertices: Sequence[Vertex]) -> str:
    """Return the innermost scope that holds some ops."""
    scopes = (vertex.name.split("/")[:-1] for vertex in vertices)
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*scopes))
    return "/".join(parts[0] for parts in shared)


def summed_up(vertices: Sequence[Vertex]) -> str:
    """Name the scope of some ops and their main types, which begin with those that write."""
    scope = common_scope(vertices)
    shown = [vertex for vertex in vertices if vertex.side.analysis.labels[vertex.op] not in HIDDEN]
    counts = Counter((flow.is_write(vertex.op), vertex.type) for vertex in shown or vertices)
    ranked = sorted(counts, key=lambda key: (not key[0], -counts[key]))
    ops = plural(len(vertices), "op")
    return f"{ops}{f' in {scope}' if scope else ''}: {some([kind for _, kind in ranked])}"
