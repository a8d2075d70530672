"""Copies of a graph with its calls written out, whose ops can be fetched or differentiated."""

from __future__ import annotations

from typing import Container, Iterable

from visualizable._base.errors import VisualizableError
from visualizable._base.walks import reach
from visualizable._tensorflow.protos import function_calls, nodes
from visualizable._tensorflow.protos.op_kinds import CALLS
from visualizable._tensorflow.types import GraphDef, NodeDef

from . import flow, state
from .program import Op, Port, Program


def runnable_copy(program: Program, only: Iterable[Op] | None = None) -> GraphDef:
    """Copy the view's GraphDef, with a variable of its own for each that it captured.

    Given `only` some ops, it holds just those and what they need.
    """
    from visualizable._tensorflow.live import copies

    whole = program.graph_def
    if function_calls.is_recursive(whole.library):
        raise VisualizableError("a function of the graph calls itself, so it is not copied")
    kept = set(program.top) if only is None else reach(only, flow.needs)
    graph_def = type(whole)(versions=whole.versions, library=whole.library)
    variables = program.facts.variables
    captured = {program.top[held.node]: held for held in variables if held.node is not None}
    for op in (op for op in program.top if op in kept):
        if op.type == "Placeholder" and op in captured and op.output(0).dtype == "resource":
            variable = captured[op]
            graph_def.node.append(copies.variable_handle(op.name, variable.dtype, variable.shape))
            continue
        graph_def.node.append(state.captured_table(op) or op.proto)
        node = graph_def.node[-1]
        node.device = ""
        node.attr.pop("_class", None)  # A colocation group may name an op that is left out.
        _make_feedable(node, op, bool(program.facts.input_shapes))
    return graph_def


def _make_feedable(node: NodeDef, op: Op, has_chosen_shapes: bool) -> None:
    """Turn a function's argument or result into an op that a session knows, and set its shape."""
    from visualizable._tensorflow.live import copies

    variable = nodes.handled(op.proto)
    if op.type == "_Retval":
        node.op = "Identity"
        node.attr.pop("index", None)
    elif variable is not None:
        node.CopyFrom(copies.variable_handle(op.name, *variable))
    elif op.type == "_Arg":
        copies.make_placeholder(node, *op.output(0))
    elif has_chosen_shapes:
        node.attr.pop(nodes.SHAPES, None)
        if op.type == "Placeholder":
            copies.make_placeholder(node, *op.output(0))


def is_inlined(op: Op, closed: Container[Op] = ()) -> bool:
    """Say whether an op lies in the graph itself, once all calls but `closed` are written out."""
    if op.body is None:
        return True
    caller = op.body.caller
    return caller.type in CALLS and caller not in closed and is_inlined(caller, closed)


def inline_calls(graph_def: GraphDef, program: Program, closed: Container[Op] = ()) -> None:
    """Add each called function's ops to a GraphDef, and make the call hand their results on."""
    by_name = {node.name: node for node in graph_def.node}
    library = {function.signature.name: function for function in graph_def.library.function}
    bodies: dict[Op, dict[str, Op]] = {}
    for op in (op for op in program.ops if is_inlined(op, closed)):
        node = by_name.get(op.name)
        if op.body is not None:
            bodies.setdefault(op.body.caller, {})[op.proto.name] = op
            node = graph_def.node.add(name=op.name, op=op.type, attr=op.proto.attr)
            node.input.extend([*map(_reference, op.inputs), *_waits(op)])
            node.attr.pop("_class", None)
        if op.type in CALLS and op.returns is not None and op not in closed:
            assert node is not None
            effects = library[op.proto.attr["f"].func.name].control_ret.values()
            types = list(nodes.attribute(op.proto, "Tout").list.type)
            node.ClearField("attr")
            node.op = "IdentityN" if types else "NoOp"
            if types:
                node.attr["T"].list.type.extend(types)
            node.input[:] = [_reference(port) for sources in op.returns for port in sources]
            node.input.extend([*_waits(op), *(f"^{bodies[op][name].name}" for name in effects)])


def state_shapes(graph_def: GraphDef, program: Program) -> None:
    """Make each node state its known shapes, since importing infers less than building did."""
    for node in graph_def.node:
        outputs = program.by_name[node.name].outputs
        if outputs and all(output.dtype != "resource" for output in outputs):
            nodes.state_shapes(node, [output.shape for output in outputs])


def _reference(at: Port) -> str:
    return f"{at[0].name}:{at[1]}"


def _waits(op: Op) -> list[str]:
    """List an op's control inputs. An op in a body also waits for all that its call waited for."""
    own = [f"^{control.name}" for control in op.controls]
    return own + (_waits(op.body.caller) if op.body else [])
