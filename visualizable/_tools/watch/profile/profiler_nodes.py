"""This module leads the nodes that ran in a program's own steps back to the ops of its view."""

from __future__ import annotations

import re
from statistics import median
from typing import Iterator, Sequence

from visualizable._graph.analysis.costs.formulas import is_free
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.view.observations import TimedNode
from visualizable._naming.core.scopes import join, nearest_path
from visualizable._tensorflow.formats.step_stats import Trace
from visualizable._tensorflow.protos import lowering


class NodeIndex:
    """This finds the op behind a node, which has the live graph's name or one made from it."""

    def __init__(self, program: Program) -> None:
        self._ops = {_live_name(op): op for op in reversed(program.ops)}

    def op_of(self, node: str) -> Op | None:
        """Return a node's op, or the call, branch or loop that it serves, or None."""
        plain = lowering.plain_name(node, self._ops)
        for name in (plain, *lowering.rewritten_from(plain)):
            if name in self._ops:
                return self._ops[name]
        return self._ops.get(nearest_path(plain, self._ops))

    def type_of(self, node: str) -> str | None:
        """Return the type of a node's op, or None if the program has no op behind it."""
        op = self.op_of(node)
        return None if op is None else op.type

    def median_nodes(self, traces: Sequence[Trace]) -> list[TimedNode]:
        """Return each node with its median time over some steps, in the order of the last step."""
        types = {node: kind for trace in reversed(traces) for node, kind in trace.types.items()}
        order = dict.fromkeys(node for trace in reversed(traces) for node in trace.timings)
        ops = {node: self.op_of(node) for node in order}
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


def _live_name(op: Op) -> str:
    """Return an op's live name, after those of the calls around it."""
    if op.body is None:
        return op.node.live
    return join(join(_live_name(op.body.caller), op.body.part), op.node.live)


def _fused_into(last: Op, kind: str, ran: set[Op | None]) -> set[Op]:
    """Return the ops that a node does the work of. A fused node has the name of the last of them.

    The others are those before it that did not run, back to the op that the fusion is named after.
    """

    def before(op: Op) -> Iterator[Op]:
        if not re.search(f"Fused{op.type}$", kind):
            yield from (
                made for made in flow.producers(op) if made not in ran and not is_free(made)
            )

    return set(flow.reach([last], before)) if lowering.FUSED_TYPES.fullmatch(kind) else {last}
