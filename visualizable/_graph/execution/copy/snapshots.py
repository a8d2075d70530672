"""Rewiring that makes a copy read its variables as they were before the step.

A reference variable shares its memory with its reads and their reshapes, so an update would show
in tensors that were computed before it. A read of any variable may also race with its update.
So each read that does not wait for an update takes a fed value, which nothing can change.
"""

from __future__ import annotations

from typing import Dict, List

import numpy as np

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.live.user_state import Table
from visualizable._tensorflow.protos import node_edits, nodes
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import NodeDef

from .copied_step import CopiedStep

_Followers = Dict[str, List[str]]


def feed_reads(step: CopiedStep) -> dict[str, object]:
    """Rewire a step's graph, and return the variables' values by the placeholders that it added."""
    graph, ops = step.graph, step.analysis.program.by_name
    followers, writes = graph.followers(), state.writes_by_variable(step.needed)
    feeds = {}
    for name, value in step.plan.variables.items():
        if not isinstance(value, Table):
            dtype, shape = copies.dtype_of(value), np.asarray(value).shape
            fed = graph.placeholder(f"{name}/_before", dtype, shape)
            later = _after_writes(step, writes.get(ops[name], []), followers)
            rewire = _rewire_handle if graph.nodes[name].op == "VarHandleOp" else _rewire_reference
            rewire(step, name, fed, followers, later)
            feeds[fed] = value
    return feeds


def _after_writes(step: CopiedStep, writes: list[Port], followers: _Followers) -> set[str]:
    """Return the names of the nodes that make some writes, or may see what those did."""
    holders = [step.graph.holder(write) for write, _ in writes]
    later = reach((op.name for op in holders), followers.__getitem__)
    if any(step.analysis.control.regions.get(op) for op in holders):
        later.update(name for name, node in step.graph.nodes.items() if node.op == "Enter")
    return later


def _rewire_handle(
    step: CopiedStep, variable: str, fed: str, followers: _Followers, later: set[str]
) -> None:
    for name in set(followers[variable]) - later:
        node = step.graph.nodes[name]
        if node_edits.is_plain_read(node) and op_of(node.input[0]) == variable:
            step.graph.nodes.update({new.name: new for new in node_edits.read_from(node, fed)})


def _rewire_reference(
    step: CopiedStep, variable: str, fed: str, followers: _Followers, later: set[str]
) -> None:
    """Give the fed value to the early readers. The others read the variable itself, as before."""
    graph = step.graph
    reads = [name for name in followers[variable] if graph.nodes[name].op == "Identity"]
    for read in set(reads) - later:
        if len(graph.nodes[read].input) == 1:
            for user in later.intersection(followers[read]):
                _replace_input(graph.nodes[user], read, variable)
    for user in set(followers[variable]) - later:
        if not nodes.takes_reference(graph.nodes[user].op):
            _replace_input(graph.nodes[user], variable, fed)


def _replace_input(node: NodeDef, old: str, new: str) -> None:
    node.input[:] = [new if name in (old, f"{old}:0") else name for name in node.input]


def skip_unread_writes(step: CopiedStep, wanted: list[Op]) -> None:
    """Leave out each write whose outcome none of the `wanted` ops can see."""
    graph, ops = step.graph, step.analysis.program.by_name
    followers, seen = graph.followers(), set(wanted)
    for variable, writes in state.writes_by_variable(step.needed).items():
        later = _after_writes(step, writes, followers) & ops.keys()
        reads = flow.with_reads([variable])
        users = {graph.holder(user).name for read in reads for user in read.consumers}
        if not users & later <= {write.name for write, _ in writes}:
            seen.update(write for write, _ in writes)
    for write in step.needed - seen:
        is_top = graph.holder(write) is write and not step.analysis.control.regions.get(write)
        changed = state.changed_inputs(write)
        if is_top and changed and not write.consumers:
            node = graph.nodes[write.name]
            others = (name for at, name in enumerate(node.input) if at not in changed)
            waits = dict.fromkeys(f"^{op_of(name)}" for name in others)
            node.CopyFrom(node_edits.new(node.name, "NoOp", waits))
