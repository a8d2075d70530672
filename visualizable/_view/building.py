"""This module makes a view of a live graph, or of a GraphDef that nothing else is known of."""

from __future__ import annotations

import warnings
import weakref
from dataclasses import replace
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from .._collector import collector_paused
from .._errors import VisualizableError, VisualizableWarning
from .._hindsight.renaming import NamedOp, rename
from .._progress import progress
from .._record.record import notes_of
from .._record.recording import GraphNotes, PlannedBox
from .._tensorflow import export, graph_files, graph_variables, name_request_hooks, saved_models
from .._tensorflow.graph_variables import StatedVariables
from . import rewriting, signatures, variables
from .contents import Contents
from .facts import Box, Facts, Node, Output
from .stacks import StackTable

MOST_OPS = 1_000_000


def check_size(ops: int, what: object) -> None:
    """Refuse a graph with too many ops. `what` names the graph in the error."""
    if ops > MOST_OPS:
        raise VisualizableError(f"{what}: has {ops:,} ops, and the limit is {MOST_OPS:,}")


def view_of_graph(
    graph: Any, results: Sequence[Any] = (), target: Any = None, call: Box | None = None
) -> Contents:
    """Make a renamed copy of a live graph.

    Args:
        graph: The `tf.Graph`, which is left as it is.
        results: The tensors or ops that the view is asked for.
        target: The function or module that was called to trace the graph, if any.
        call: The arguments and results of that call.
    """
    check_size(graph.version - 1, "the graph")
    with collector_paused(), progress("Naming", graph.version, steps=4) as step_done:
        graph_def, emptied = export.graph_def(graph)
        stated = graph_variables.stated_in(graph)
        step_done()
        contents = _rename_copy(graph_def, stated, {}, step_done, graph, target, call, emptied)
    names = {node.live: node.name for node in contents.facts.nodes}
    wanted = tuple(rewriting.renamed(result.name, names) for result in results)
    if emptied:
        warnings.warn(
            f"The graph is over protobuf's limit of 2 GB, so its view is without the values of "
            f"{len(emptied)} large constant(s), such as {contents.facts.emptied[0]}.",
            VisualizableWarning,
            stacklevel=3,
        )
    return replace(
        contents, facts=replace(contents.facts, results=wanted), graph=weakref.ref(graph)
    )


def view_of_saved(saved: graph_files.Saved, path: str) -> Contents:
    """Make a view of a graph that was not recorded. Its GraphDef is renamed in place."""
    check_size(len(saved.graph_def.node), path)
    stated, served = StatedVariables(), {}
    for meta_graph in saved.meta_graphs[:1]:
        stated = saved_models.stated_variables(meta_graph)
        served = saved_models.signatures(meta_graph)
    calls = signatures.call_names(saved.graph_def.node, served)
    with collector_paused(), progress("Naming", len(saved.graph_def.node), steps=3) as step_done:
        contents = _rename_copy(saved.graph_def, stated, calls, step_done)
    facts = signatures.with_signatures(contents.facts, served, calls) if served else contents.facts
    return replace(
        contents, facts=facts, path=path, meta_graphs=saved.meta_graphs, weights=saved.weights
    )


def _rename_copy(
    graph_def: Any,
    stated: StatedVariables,
    given_names: Mapping[str, str],
    step_done: Callable[[], None],
    graph: Any = None,
    target: Any = None,
    call: Box | None = None,
    emptied: Sequence[str] = (),
) -> Contents:
    """Rename a GraphDef in place, and gather its facts. A live `graph` adds what was recorded."""
    protos, stacks = graph_def.node, StackTable()
    notes = notes_of(graph) if graph else None
    renamer = name_request_hooks.renamer_of(graph) if graph else None
    original = renamer.names.original if renamer else str
    live = {op.name: op for op in graph.get_operations()} if graph else {}
    outside = variables.outside(graph, target) if graph else []
    captured = {placeholder: label for label, _, placeholder in outside if placeholder}
    ops = rewriting.ops_of(protos)
    ops = [op._replace(name=given_names[op.name]) if op.name in given_names else op for op in ops]
    named_ops, planned = rename(ops, notes, captured=captured)
    step_done()
    nodes = tuple(
        _node(named, proto.name, original(proto.name), stacks, live.get(proto.name))
        for named, proto in zip(named_ops, protos)
    )
    boxes = {**({"": call} if call else {}), **_boxes(planned, stacks)}
    modules = {box.module: path for path, box in reversed([*planned.items()]) if box.module}
    found = [*variables.declared(protos, nodes, stated)]
    found += variables.placed(outside, nodes, modules, boxes)
    step_done()
    new_names = {node.live: node.name for node in nodes}
    rewriting.rename_nodes(protos, new_names)
    functions = _name_functions(graph_def, notes, stacks, graph)
    step_done()
    facts = Facts(
        nodes,
        functions.nodes,
        tuple(stacks.frames),
        tuple(stacks.rows),
        emptied=tuple(new_names[name] for name in emptied),
        variables=tuple(found),
        boxes={"": boxes, **functions.boxes},
        sources=stacks.sources(),
    )
    return Contents(graph_def, facts, bodies=functions.bodies)


def facts_as_named(graph: Any, results: Sequence[Any]) -> tuple[Any, Facts]:
    """Return a graph's GraphDef and shapes under the live names, with no hindsight or source."""

    def plain(protos: Sequence[Any], ops: dict[str, Any]) -> tuple[Node, ...]:
        named_ops = (NamedOp(proto.name, None, None, None) for proto in protos)
        return tuple(_node(op, op.name, op.name, None, ops.get(op.name)) for op in named_ops)

    graph_def, _ = export.graph_def(graph)
    nodes = plain(graph_def.node, {op.name: op for op in graph.get_operations()})
    functions = {
        body.signature.name: plain(body.node_def, export.function_ops(graph, body.signature.name))
        for body in graph_def.library.function
    }
    return graph_def, Facts(nodes, functions, (), (), tuple(result.name for result in results))


def _boxes(planned: dict[str, PlannedBox], stacks: StackTable) -> dict[str, Box]:
    return {
        path: Box(
            box.kind,
            box.type,
            stacks.add_expression(box.expression) if box.expression else None,
            box.call.arguments if box.call else None,
            box.call.returned if box.call else None,
        )
        for path, box in planned.items()
    }


def _node(
    named: NamedOp, live: str, original: str, stacks: StackTable | None, op: Any = None
) -> Node:
    """Gather the facts of one op. `op` is the live op, where there is one."""
    stack = None
    if stacks is not None and named.expression is not None:
        stack = stacks.add_expression(named.expression)
    elif stacks is not None and op is not None:
        stack = stacks.add_traceback(export.traceback(op))
    outputs = None if op is None else tuple(Output(*output) for output in export.outputs(op))
    return Node(named.name, live, original, named.variable, stack, named.forward, outputs)


class _Functions(NamedTuple):
    """This holds the facts of a graph's functions, each under the function's name."""

    nodes: dict[str, tuple[Node, ...]]
    boxes: dict[str, dict[str, Box]]
    bodies: dict[int, str]  # function names, by the id of the recorded graph


def _name_functions(
    graph_def: Any, notes: GraphNotes | None, stacks: StackTable, graph: Any
) -> _Functions:
    """Rename the ops of each function in a GraphDef's library, and return their facts."""
    find = _body_finder(notes)
    functions = _Functions({}, {}, {})
    for function in graph_def.library.function:
        signature, body = function.signature, find(function)
        arguments = [arg.name for arg in (*signature.input_arg, *signature.output_arg)]
        ops = rewriting.ops_of(function.node_def)
        ops = [op._replace(name=_as_recorded(op.name, body)) for op in ops]
        originals = body.originals if body else {}
        live = export.function_ops(graph, signature.name)
        named_ops, planned = rename(ops, body, arguments)
        nodes = functions.nodes[signature.name] = tuple(
            _node(named, node.name, originals.get(op.name, op.name), stacks, live.get(node.name))
            for named, op, node in zip(named_ops, ops, function.node_def)
        )
        functions.boxes[signature.name] = _boxes(planned, stacks)
        rewriting.rename_function(function, {node.live: node.name for node in nodes})
        if body is not None:
            functions.bodies[body.graph_id] = signature.name
    return functions


def _as_recorded(name: str, body: GraphNotes | None) -> str:
    """Undo the `_0` that a FunctionDef adds to an op named like an argument or a result."""
    renumbered = body is not None and name not in body.ops and name.endswith("_0")
    return name[:-2] if renumbered else name


def _body_finder(notes: GraphNotes | None) -> Callable[[Any], GraphNotes | None]:
    """Return a function that finds the recorded notes of a FunctionDef, or else None.

    A function's name holds that of the graph it was made from, as in `__inference_step_12`. Among
    the graphs of that name, the one that shares the most ops with it is taken.
    """
    by_name: dict[str, list[GraphNotes]] = {}
    for traced in notes.traced if notes else ():
        for body in traced:
            by_name.setdefault(body.graph_name, []).append(body)

    def find(function: Any) -> GraphNotes | None:
        names = {node.name for node in function.node_def}

        def fit(body: GraphNotes) -> tuple[int, int, int]:
            shared = sum(_as_recorded(name, body) in body.ops for name in names)
            return shared, len(body.graph_name), -len(body.ops)

        graph_names = [name for name in by_name if name in function.signature.name]
        candidates = [body for name in graph_names for body in by_name[name]]
        best = max(reversed(candidates), key=fit, default=None)
        return best if best is not None and fit(best)[0] * 2 > len(names) else None

    return find
