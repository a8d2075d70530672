"""Backward FLOPs: those of the real gradient graph, each charged to its forward op."""

from __future__ import annotations

import re
from typing import Any, Callable, Tuple

from .._execution import run_plan
from .._tensorflow import gradients
from .._view.building import facts_as_named
from .._view.view import View
from . import flops, flow, inlining
from .flops import Cost, Counted
from .program import CALLS, Op, Program

Spelling = Callable[[Op], Tuple[str, ...]]
_FARTHEST = 8
_OF = re.compile(rf"(?:.*/)?(?:{gradients.SCOPE}|gradients)(?:_\d+)?/(.+?)_grad(?:_\d+)?(?:/.*)?")


def count(view: View, program: Program, roles: flow.Roles, params: list[Op]) -> Counted:
    """With respect to `params` and the floating-point inputs."""
    results = [(op, i) for op, i in roles.results if i >= 0 and flow.is_float(op.output(i).dtype)]
    feeding = flow.feeding(results)
    inputs = [op for op in program.top if op.type == "Placeholder" and op not in roles.variables]
    inputs = [op for op in inputs if flow.is_float(op.output(0).dtype)]
    sources = [op for op in (*params, *inputs) if op in feeding]
    if not sources:
        return Counted({}, False)
    try:
        graph, path = _private_graph(view, program, feeding)
        found = gradients.differentiate(
            graph,
            [f"{path(op)[0]}:{port}" for op, port in results],
            [f"{path(op)[0]}:0" for op in sources],
        )
    except Exception as error:  # a gradient function may raise anything
        cause = str(error).strip().partition("\n")[0][:200]
        unknown = frozenset([f"a gradient that could not be built ({cause})"])
        return Counted({op: Cost(0, unknown) for op in feeding}, False)
    whole = Program(*facts_as_named(graph, found))
    forward = {path(op): op for op in program.ops}
    backward = {op for op in flow.feeding(whole.results) if _is_backward(op)}
    counted = flops.count(whole, backward)
    costs: dict[Op, Cost] = {}
    for op, cost in counted.costs.items():
        charged = _forward_op(op, forward) or results[0][0]
        costs[charged] = costs.get(charged, Cost(0)).plus(cost)
    return counted._replace(costs=costs)


def _private_graph(view: View, program: Program, feeding: set[Op]) -> tuple[Any, Spelling]:
    """The graph, and how to spell an op's place in it.

    Differentiating a call changes the function that it calls, so calls are written out if possible.
    """
    custom = next((op for op in feeding if gradients.has_own_gradient(op.proto)), None)
    needs_contexts = any(op.type in ("Merge", "Enter") for op in feeding)
    has_calls = any(op.type in CALLS for op in feeding)
    if view._traced is not None and (custom or needs_contexts or not has_calls):
        return view._traced.graph, _live_path
    if custom is not None:
        raise ValueError(f"{custom.name} has a custom gradient; pass the function to tabulate")
    live = view._graph() if view._graph else None
    if needs_contexts and live is not None:
        return gradients.copy_of(live), _live_path
    graph_def = run_plan.runnable_graph(view, program)
    inlining.inline_calls(graph_def, program)
    inlining.state_shapes(graph_def, program)
    return gradients.copy_of_graph_def(graph_def), _inlined_path


def _live_path(op: Op) -> tuple[str, ...]:
    """The op's name, after those of the ops in whose bodies it lies."""
    return (*_live_path(op.body.caller), op.node.live) if op.body else (op.node.live,)


def _inlined_path(op: Op) -> tuple[str, ...]:
    if op.body is None or inlining.is_inlined(op):
        return (op.name,)
    return (*_inlined_path(op.body.caller), op.node.name)


def _is_backward(op: Op) -> bool:
    while op.body is not None:
        op = op.body.caller
    return gradients.SCOPE in op.name


def _forward_op(op: Op, forward: dict[tuple[str, ...], Op]) -> Op | None:
    """A tensor that is used twice has its gradients summed. That is charged to one of its users."""
    for _ in range(_FARTHEST):
        named = (_OF.fullmatch(part) for part in _live_path(op))
        path = tuple(match.group(1) if match else "" for match in named)
        known = [path[:end] for end in range(len(path), 0, -1) if path[:end] in forward]
        if path in forward or not op.inputs or (known and op.type != "AddN"):
            return forward[known[0]] if known else None
        op = op.inputs[-1][0]
    return None
