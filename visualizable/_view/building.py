"""Makes a view of a live graph, or of a GraphDef that nothing else is known of."""

from __future__ import annotations

import warnings
import weakref
from typing import Any, Callable, NamedTuple, Sequence

from .._errors import VisualizableError, VisualizableWarning
from .._hindsight.renaming import NamedOp, rename
from .._progress import progress
from .._record.record import notes_of
from .._record.recording import GraphNotes, PlannedBox
from .._tensorflow import export, graph_files, graph_variables, name_request_hooks
from . import rewriting, variables
from .contents import Contents
from .facts import Box, Facts, Node, Output
from .stacks import StackTable

MOST_OPS = 1_000_000


def check_size(ops: int, what: object) -> None:
    if ops > MOST_OPS:
        raise VisualizableError(f"{what}: has {ops:,} ops, and the limit is {MOST_OPS:,}")


def view_of_graph(
    graph: Any, results: Sequence[Any] = (), target: Any = None, call: Box | None = None
) -> Contents:
    """`target` and `call` are what was called to trace `graph`, and how."""
    check_size(graph.version - 1, "the graph")
    notes, renamer = notes_of(graph), name_request_hooks.renamer_of(graph)
    original = renamer.original_name if renamer else str
    with progress("Naming", graph.version, steps=4) as step_done:
        graph_def, emptied = export.graph_def(graph)
        by_name = {op.name: op for op in graph.get_operations()}
        ops = [by_name[node.name] for node in graph_def.node]
        step_done()
        outside = variables.outside(graph, target)
        captured = {one.placeholder: one.label for one in outside if one.placeholder}
        named, planned = rename(rewriting.ops_of(graph_def.node), notes, captured=captured)
        step_done()
        stacks = StackTable()
        nodes = tuple(
            _node(one, op.name, original(op.name), stacks, op) for one, op in zip(named, ops)
        )
        boxes = {**({"": call} if call else {}), **_boxes(planned, stacks)}
        modules = {one.module: path for path, one in reversed([*planned.items()]) if one.module}
        found = [*variables.declared(graph_def.node, nodes, graph_variables.trainable_ops(graph))]
        found += variables.placed(outside, nodes, modules, boxes)
        step_done()
        new_names = {node.live: node.name for node in nodes}
        rewriting.rename_nodes(graph_def.node, new_names)
        functions = _name_functions(graph_def, notes, stacks, graph)
        step_done()
    if emptied:
        warnings.warn(
            f"The graph is over protobuf's limit of 2 GB, so its view is without the values of "
            f"{len(emptied)} large constant(s), such as {new_names[emptied[0]]}.",
            VisualizableWarning,
            stacklevel=3,
        )
    facts = Facts(
        nodes,
        functions.nodes,
        tuple(stacks.frames),
        tuple(stacks.rows),
        results=tuple(rewriting.renamed(result.name, new_names) for result in results),
        emptied=tuple(new_names[name] for name in emptied),
        variables=tuple(found),
        boxes={"": boxes, **functions.boxes},
        sources=stacks.sources(),
    )
    return Contents(graph_def, facts, graph=weakref.ref(graph), bodies=functions.bodies)


def view_of_saved(saved: graph_files.Saved, path: str) -> Contents:
    """Takes the GraphDef over."""
    graph_def = saved.graph_def
    check_size(len(graph_def.node), path)
    with progress("Naming", len(graph_def.node), steps=2) as step_done:
        named, planned = rename(rewriting.ops_of(graph_def.node), None)
        step_done()
        stacks = StackTable()
        nodes = tuple(
            _node(one, node.name, node.name, stacks) for one, node in zip(named, graph_def.node)
        )
        found = tuple(variables.declared(graph_def.node, nodes, saved.trainable))
        new_names = {node.live: node.name for node in nodes}
        rewriting.rename_nodes(graph_def.node, new_names)
        functions = _name_functions(graph_def, None, stacks)
        step_done()
    facts = Facts(
        nodes,
        functions.nodes,
        (),
        (),
        results=tuple(rewriting.renamed(result, new_names) for result in saved.results),
        variables=found,
        boxes={"": _boxes(planned, stacks), **functions.boxes},
    )
    return Contents(graph_def, facts, path=path)


def facts_as_named(graph: Any, results: Sequence[Any]) -> tuple[Any, Facts]:
    """Only the GraphDef and its shapes, with no hindsight and no source."""

    def plain(protos: Sequence[Any], ops: dict[str, Any]) -> tuple[Node, ...]:
        named = (NamedOp(proto.name, None, None, None) for proto in protos)
        return tuple(_node(one, one.name, one.name, None, ops.get(one.name)) for one in named)

    graph_def, _ = export.graph_def(graph)
    nodes = plain(graph_def.node, {op.name: op for op in graph.get_operations()})
    functions = {
        one.signature.name: plain(one.node_def, export.function_ops(graph, one.signature.name))
        for one in graph_def.library.function
    }
    return graph_def, Facts(nodes, functions, (), (), tuple(result.name for result in results))


def _boxes(planned: dict[str, PlannedBox], stacks: StackTable) -> dict[str, Box]:
    return {
        path: Box(
            one.kind,
            one.type,
            stacks.add_expression(one.expression) if one.expression else None,
            one.call.arguments if one.call else None,
            one.call.returned if one.call else None,
        )
        for path, one in planned.items()
    }


def _node(
    named: NamedOp, live: str, original: str, stacks: StackTable | None, op: Any = None
) -> Node:
    stack = None
    if stacks is not None and named.expression is not None:
        stack = stacks.add_expression(named.expression)
    elif stacks is not None and op is not None:
        stack = stacks.add_traceback(export.traceback(op))
    outputs = None if op is None else tuple(Output(*one) for one in export.outputs(op))
    return Node(named.name, live, original, named.variable, stack, named.forward, outputs)


class _Functions(NamedTuple):
    nodes: dict[str, tuple[Node, ...]]
    boxes: dict[str, dict[str, Box]]
    bodies: dict[int, str]  # the function that each recorded graph, by its id, became


def _name_functions(
    graph_def: Any, notes: GraphNotes | None, stacks: StackTable, graph: Any = None
) -> _Functions:
    find = _body_finder(notes)
    functions = _Functions({}, {}, {})
    for function in graph_def.library.function:
        signature, body = function.signature, find(function)
        arguments = [arg.name for arg in (*signature.input_arg, *signature.output_arg)]
        ops = rewriting.ops_of(function.node_def)
        ops = [op._replace(name=_as_recorded(op.name, body)) for op in ops]
        originals = body.originals if body else {}
        live = export.function_ops(graph, signature.name)
        named, planned = rename(ops, body, arguments)
        nodes = functions.nodes[signature.name] = tuple(
            _node(one, node.name, originals.get(op.name, op.name), stacks, live.get(node.name))
            for one, op, node in zip(named, ops, function.node_def)
        )
        functions.boxes[signature.name] = _boxes(planned, stacks)
        rewriting.rename_function(function, {node.live: node.name for node in nodes})
        if body is not None:
            functions.bodies[body.graph_id] = signature.name
    return functions


def _as_recorded(name: str, body: GraphNotes | None) -> str:
    """In a FunctionDef, an op that has the name of an argument or result gets a `_0`."""
    renumbered = body is not None and name not in body.ops and name.endswith("_0")
    return name[:-2] if renumbered else name


def _body_finder(notes: GraphNotes | None) -> Callable[[Any], GraphNotes | None]:
    """A function's name holds that of the graph it was made from, as in `__inference_step_12`."""
    by_name: dict[str, list[GraphNotes]] = {}
    for traced in notes.traced if notes else ():
        for body in traced:
            by_name.setdefault(body.graph_name, []).append(body)

    def find(function: Any) -> GraphNotes | None:
        names = {node.name for node in function.node_def}

        def fit(body: GraphNotes) -> tuple[int, int, int]:
            shared = sum(_as_recorded(name, body) in body.ops for name in names)
            return shared, len(body.graph_name), -len(body.ops)

        candidates = [
            b for name in by_name if name in function.signature.name for b in by_name[name]
        ]
        best = max(reversed(candidates), key=fit, default=None)
        return best if best is not None and fit(best)[0] * 2 > len(names) else None

    return find
