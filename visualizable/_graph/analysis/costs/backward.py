"""Backward FLOPs: those of the real gradient graph, each charged to its forward op."""

from __future__ import annotations

import warnings
from typing import Callable, Tuple

from visualizable._base.errors import VisualizableWarning, own_fault
from visualizable._graph.analysis.dataflow import flow, inlining
from visualizable._graph.analysis.dataflow.control import Control
from visualizable._graph.analysis.dataflow.program import Op, Port, Program
from visualizable._graph.analysis.roles import Roles
from visualizable._graph.view.building.building import facts_as_named
from visualizable._graph.view.contents import Contents
from visualizable._naming.core.gradient_paths import forward_name
from visualizable._tensorflow.live import copies, gradients
from visualizable._tensorflow.protos.op_kinds import CALLS
from visualizable._tensorflow.types import Graph

from . import one_example
from .flops import Cost, Counted, add_costs

Spelling = Callable[[Op], Tuple[str, ...]]
_FARTHEST = 8  # ops from a sum of gradients to one that names its forward op


class _NoGradient(Exception):
    """TensorFlow cannot differentiate this graph."""


def count(
    contents: Contents, program: Program, roles: Roles, weights: list[Op], doubts: frozenset[str]
) -> Counted:
    """Count the gradients of the results, to some weights and the floating-point inputs."""
    results = [(op, i) for op, i in roles.results if i >= 0 and flow.is_float(op.output(i).dtype)]
    feeding = flow.feeding(results)
    weights = [op for op in weights if op.body is None]
    params = [op for op in weights if flow.is_float(op.output(0).dtype.replace("resource", "?"))]
    inputs = [op for op in program.top if op.type == "Placeholder" and op not in roles.variables]
    inputs = [op for op in inputs if flow.is_float(op.output(0).dtype)]
    sources = [op for op in (*params, *inputs) if op in feeding]
    if not sources:
        return Counted({}, False, doubts)
    try:
        graph, path = _private_graph(contents, program, feeding)
        return _count(program, graph, path, results, sources)._replace(doubts=doubts)
    except _NoGradient as error:
        cause = str(error).strip().partition("\n")[0][:200]
        unknown = f"a gradient that could not be built ({cause})"
    except Exception as error:
        unknown = f"no backward count; {own_fault(error)}"
        warnings.warn(f"There is {unknown}.", VisualizableWarning, stacklevel=2)
    return Counted(dict.fromkeys(feeding, Cost(0, frozenset([unknown]))), False)


def _count(
    program: Program, graph: Graph, path: Spelling, results: list[Port], sources: list[Op]
) -> Counted:
    tensors = [f"{path(op)[0]}:{port}" for op, port in results]
    with_respect_to = [f"{path(op)[0]}:0" for op in sources]
    try:
        found = gradients.differentiate(graph, tensors, with_respect_to)
    except Exception as error:  # A gradient function may raise anything.
        raise _NoGradient(error) from error
    whole = Program(*facts_as_named(graph, found))
    forward = {path(op): op for op in program.ops}
    names = {name for spelled in forward for name in spelled}
    backward = [op for op in flow.feeding(whole.results) if gradients.SCOPE in op.top().name]
    backward.sort(key=lambda op: op.position)
    counted = one_example.count(whole, Control(whole), backward, whole.results, {})
    costs: dict[Op, Cost] = {}
    for op, cost in counted.costs.items():
        charged = _forward_op(op, forward, names) or results[0][0]
        costs[charged] = add_costs([costs.get(charged), cost])
    return counted._replace(costs=costs)


def _private_graph(
    contents: Contents, program: Program, feeding: set[Op]
) -> tuple[Graph, Spelling]:
    """Return a graph to add gradients to, and how to spell an op's place in it.

    Differentiating a call changes the function that it calls, so calls are written out if possible.
    """
    custom = next((op for op in feeding if gradients.has_own_gradient(op.proto)), None)
    needs_contexts = any(op.type in ("Merge", "Enter") for op in feeding)
    has_calls = any(op.type in CALLS for op in feeding)
    if contents.traced is not None and (custom or needs_contexts or not has_calls):
        return contents.traced.graph, _live_path
    if custom is not None:
        raise _NoGradient(f"{custom.name} has a custom gradient; pass the function to tabulate")
    try:
        if needs_contexts and contents.live_graph is not None:
            return gradients.copy_of(contents.live_graph), _live_path
        graph_def = inlining.runnable_copy(program)
        inlining.inline_calls(graph_def, program)
        inlining.state_shapes(graph_def, program)
        return gradients.copy_of_graph_def(graph_def), _inlined_path
    except Exception as error:
        if program.facts.emptied or copies.imported(contents.graph_def) is None:
            raise _NoGradient(error) from error  # Not even the graph as it is can be copied.
        raise


def _live_path(op: Op) -> tuple[str, ...]:
    """Spell an op by its live name, after those of the ops in whose bodies it lies."""
    return (*_live_path(op.body.caller), op.node.live) if op.body else (op.node.live,)


def _inlined_path(op: Op) -> tuple[str, ...]:
    if op.body is None or inlining.is_inlined(op):
        return (op.name,)
    return (*_inlined_path(op.body.caller), op.node.name)


def _forward_op(op: Op, forward: dict[tuple[str, ...], Op], names: set[str]) -> Op | None:
    """A tensor that is used twice has its gradients summed. That is charged to one of its users."""
    for _ in range(_FARTHEST):
        path = tuple(forward_name(name, names) or "" for name in _live_path(op))
        known = [path[:end] for end in range(len(path), 0, -1) if path[:end] in forward]
        if path in forward or not op.inputs or (known and op.type != "AddN"):
            return forward[known[0]] if known else None
        op = op.inputs[-1][0]
    return None
