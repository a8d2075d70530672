"""Hooks on the functions that take or store a GraphDef, so that they work by the old names."""

from __future__ import annotations

from typing import Callable, Iterable, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base.errors import own_fault
from visualizable._tensorflow.hooks.interception import Arguments
from visualizable._tensorflow.live import graph_names
from visualizable._tensorflow.live.graph_names import GraphNames
from visualizable._tensorflow.protos import graph_renaming
from visualizable._tensorflow.protos.op_kinds import VARIABLES
from visualizable._tensorflow.protos.tensor_names import op_of, renamed
from visualizable._tensorflow.types import GraphDef

_GRAPH_DEFS = ("graph_def", "input_graph_def", "input_graph")
# These arguments name nodes that the caller will look for in the result.
_KEPT = ("dest_nodes", "input_node_names", "output_node_names", "protected_nodes")
_OTHERS = (
    *("input_map", "return_elements", "placeholder_to_const_names"),
    *(f"variable_names_{kind}list" for kind in ("white", "black", "allow", "deny")),
)
_COLLECTIONS = (list, tuple, set, frozenset, dict)


def take_old_names(real: Callable[..., GraphDef], arguments: Arguments) -> object:
    """Call a function with the names that its GraphDef has for the nodes that were asked for.

    If a node is to be kept under its old name, the whole result has the old names.
    """
    graph_def = next((arguments[key] for key in _GRAPH_DEFS if key in arguments), None)
    asked = {key: _ops_in(arguments.get(key)) for key in (*_KEPT, *_OTHERS)}
    sources = graph_names.of_graph_def(graph_def) if any(asked.values()) else []
    if graph_def is None or not sources:
        return real(**arguments)
    present = {node.name for node in graph_def.node}
    names, swaps = _choose(sources, set().union(*asked.values()) - present, present)
    for key, ops in asked.items():
        if not ops.isdisjoint(swaps):
            arguments[key] = _swapped_in(arguments[key], swaps)
    result = real(**arguments)
    if any(op in swaps and op in names.renamed for key in _KEPT for op in asked[key]):
        return graph_names.with_original_names(result, names)
    return result


def _ops_in(argument: object) -> set[str]:
    items = argument if isinstance(argument, _COLLECTIONS) else ()
    return {op_of(item) for item in items if isinstance(item, str)}


def _swapped_in(argument: Iterable[object], swaps: dict[str, str]) -> object:
    items = [renamed(item, swaps) if isinstance(item, str) else item for item in argument]
    return dict(zip(items, argument.values())) if isinstance(argument, dict) else items


def _choose(
    sources: Sequence[GraphNames], absent: set[str], present: set[str]
) -> tuple[GraphNames, dict[str, str]]:
    """Return the graph that knows the `absent` ops by other names, and those names."""
    answers = []
    for names in sources:
        others = {op: names.renamed.get(op) or names.originals.get(op, op) for op in absent}
        swaps = {op: other for op, other in others.items() if other in present}
        if swaps:
            answers.append((names, swaps))
    if any(swaps != answers[0][1] for _, swaps in answers):
        sources[-1].warn(
            f"The GraphDef has no {', '.join(sorted(absent))}, and could be from several decorated "
            "graphs that renamed those differently. Pass `op.name`, or set VISUALIZABLE_DISABLE=1."
        )
        answers = []
    return answers[-1] if answers else (sources[-1], {})


def add_graph_def(real: Callable[..., object], arguments: Arguments) -> object:
    """Store a graph for a `FileWriter`, which monitored sessions and Estimators use too.

    Only the copy in the event file has its variables moved. The MetaGraphDef beside it keeps the
    live names, which its collections and its Saver need; TensorBoard does not draw it.
    """
    return real(**{**arguments, "graph_def": _as_shown(arguments["graph_def"])})


def serialize_graph(real: Callable[..., object], arguments: Arguments) -> object:
    """Store a graph for `tf.summary.graph`, which Keras's callback uses too."""
    (graph,) = arguments.values()
    if isinstance(graph, tf.Graph) and graph_names.of_graph(graph) is not None:
        graph = graph.as_graph_def(add_shapes=True)
    return real(_as_shown(graph))


def _as_shown(graph_def: GraphDef) -> GraphDef:
    sources = reversed(graph_names.of_graph_def(graph_def))
    holds_all = (names for names in sources if all(n.name in names.ops for n in graph_def.node))
    names = next(holds_all, None)
    if names is None:
        return graph_def
    try:
        variables = [node.name for node in graph_def.node if node.op in VARIABLES]
        return graph_renaming.renamed_graph(graph_def, names.moves(variables), {})
    except Exception as error:
        names.warn(f"TensorBoard shows the variables under their keys; {own_fault(error)}.")
        return graph_def
