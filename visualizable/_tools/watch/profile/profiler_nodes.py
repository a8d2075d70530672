"""The nodes that ran in a program's own steps, with their times and their ops."""

from __future__ import annotations

import re
from statistics import median
from typing import Iterator, Sequence

from visualizable._base.walks import reach
from visualizable._graph.analysis.costs.formulas import is_free
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._graph.view.observations import TimedNode
from visualizable._tensorflow.formats.step_stats import Trace
from visualizable._tensorflow.protos import lowering


def median_nodes(names: ProgramNames, traces: Sequence[Trace]) -> list[TimedNode]:
    """Return each node with its median time over some steps, in the order of the last step."""
    types = {node: kind for trace in reversed(traces) for node, kind in trace.types.items()}
    order = dict.fromkeys(node for trace in reversed(traces) for node in trace.timings)
    ops = {node: names.behind(node) for node in order}
    ran, nodes = set(ops.values()), []
    for node, op in ops.items():
        kind = types.get(node) or (op.type if op else "?")
        if lowering.is_carrier(kind):
            continue
        found = [trace.timings[node] for trace in traces if node in trace.timings]
        sources = [] if op is None else _fused_into(op, kind, ran)
        positions = tuple(sorted(source.position for source in sources))
        skipped = [0.0] * (len(traces) - len(found))
        seconds = median([timing.seconds for timing in found] + skipped)
        size, calls = found[-1].bytes, found[-1].calls
        nodes.append(TimedNode(kind, positions, seconds, size, node, calls))
    return nodes


def _fused_into(last: Op, kind: str, ran: set[Op | None]) -> set[Op]:
    """Return the ops that a node does the work of. A fused node has the name of the last of them.

    The others are those before it that did not run, back to the op that the fusion is named after.
    """

    def before(op: Op) -> Iterator[Op]:
        if not re.search(f"Fused{op.type}$", kind):
            yield from (
                made for made in flow.producers(op) if made not in ran and not is_free(made)
            )

    return set(reach([last], before)) if lowering.FUSED_TYPES.fullmatch(kind) else {last}
