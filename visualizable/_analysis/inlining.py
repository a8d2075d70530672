"""Writes each call out in the graph, so that its ops can be fetched or differentiated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable

from .._tensorflow import copies, nodes
from . import flow
from .program import CALLS, Op, Port, Program

if TYPE_CHECKING:
    from .analysis import Analysis


def runnable_graph(analysis: Analysis, only: Iterable[Op] | None = None) -> Any:
    """The view's GraphDef, with a variable of its own for each that it captured.

    Given `only` some ops, it holds just those and what they need.
    """
    program, whole = analysis.program, analysis.contents.graph_def
    kept = set(program.top) if only is None else flow.reach(only, flow.needs)
    graph_def = type(whole)(versions=whole.versions, library=whole.library)
    captured = {
        program.top[one.node]: one for one in analysis.facts.variables if one.node is not None
    }
    for op in (one for one in program.top if one in kept):
        if op.type == "Placeholder" and op in captured and op.output(0).dtype == "resource":
            variable = captured[op]
            graph_def.node.append(copies.variable_handle(op.name, variable.dtype, variable.shape))
            continue
        graph_def.node.append(op.proto)
        node = graph_def.node[-1]
        node.device = ""
        if "_class" in node.attr:  # it may name an op that is left out
            del node.attr["_class"]
    return graph_def


def is_inlined(op: Op) -> bool:
    """Whether an op lies in the graph itself, once calls are written out."""
    return op.body is None or (op.body.caller.type in CALLS and is_inlined(op.body.caller))


def inline_calls(graph_def: Any, program: Program) -> None:
    by_name = {node.name: node for node in graph_def.node}
    library = {function.signature.name: function for function in graph_def.library.function}
    bodies: dict[Op, dict[str, Op]] = {}
    for op in filter(is_inlined, program.ops):
        node = by_name.get(op.name)
        if op.body is not None:
            bodies.setdefault(op.body.caller, {})[op.proto.name] = op
            node = graph_def.node.add(name=op.name, op=op.type, attr=op.proto.attr)
            node.input.extend([*map(_reference, op.inputs), *_waits(op)])
            node.attr.pop("_class", None)
        if op.type in CALLS and op.returns is not None:
            assert node is not None
            effects = library[op.proto.attr["f"].func.name].control_ret.values()
            types = list(nodes.attribute(op.proto, "Tout").list.type)
            node.ClearField("attr")
            node.op = "IdentityN" if types else "NoOp"
            if types:
                node.attr["T"].list.type.extend(types)
            node.input[:] = [_reference(port) for sources in op.returns for port in sources]
            node.input.extend([*_waits(op), *(f"^{bodies[op][name].name}" for name in effects)])


def state_shapes(graph_def: Any, program: Program) -> None:
    """Importing infers less than building did, unless each node says what was known."""
    for node in graph_def.node:
        outputs = program.by_name[node.name].outputs
        if nodes.SHAPES not in node.attr and all(one.dtype != "resource" for one in outputs):
            nodes.state_shapes(node, [one.shape for one in outputs])


def _reference(at: Port) -> str:
    return f"{at[0].name}:{at[1]}"


def _waits(op: Op) -> list[str]:
    """An op in a body also waits for all that its call waited for."""
    return [f"^{one.name}" for one in op.controls] + (_waits(op.body.caller) if op.body else [])
