"""One graph made of the functions that `tf.summary.trace_export` logged."""

from __future__ import annotations

import itertools
import warnings
from collections import Counter
from typing import Iterable, Mapping, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableWarning
from visualizable._naming.core.spelling import spell
from visualizable._tensorflow.formats import graph_files
from visualizable._tensorflow.protos.graph_renaming import rename_nodes
from visualizable._tensorflow.types import GraphDef, NodeDef

_ARGUMENTS, _RESULTS = ("_Arg", "_DeviceArg"), ("_Retval", "_DeviceRetval")


def traced_graph(traces: Mapping[str, Sequence[bytes]], path: str) -> GraphDef:
    """Return the outermost traced function. Several are put side by side, each in a scope.

    A trace lists whatever ran, so it also has single eager ops, the function that initializes
    new variables, and functions that another one calls.
    """
    traced: list[tuple[str, GraphDef]]
    traced = [(tag, graph_files.parse_binary(data)) for tag in traces for data in traces[tag]]
    traced = list({_identity(graph): (tag, graph) for tag, graph in traced}.values())
    traced = [(tag, graph) for tag, graph in traced if _is_users_function(graph)] or traced
    called = {_outline(body.node_def) for _, graph in traced for body in graph.library.function}
    outermost = [(tag, graph) for tag, graph in traced if _outline(graph.node) not in called]
    outermost = outermost or traced
    if len(outermost) == 1:
        return outermost[0][1]
    if sum(_takes_variables(graph) for _, graph in outermost) > 1:
        warnings.warn(
            f"{path}: the trace does not say which weights its {len(outermost)} functions share, "
            "so a shared one counts once for each. Trace one function alone for its own figures.",
            VisualizableWarning,
            stacklevel=2,
        )
    return _side_by_side(outermost)


def _outline(nodes: Iterable[NodeDef]) -> frozenset[tuple[str, str]]:
    """Return the names and types of the ops that a function's graph and its definition share."""
    return frozenset((node.name, node.op) for node in nodes if node.op not in _ARGUMENTS + _RESULTS)


def _identity(graph: GraphDef) -> tuple[bytes, ...]:
    return tuple(node.SerializeToString(deterministic=True) for node in graph.node)


def _is_users_function(graph: GraphDef) -> bool:
    """Tell a function from a single eager op, and from the initializer of new variables."""
    op_types = Counter(op_type for _, op_type in _outline(graph.node))
    assigned = [node.input[0] for node in graph.node if node.op == "AssignVariableOp"]
    has_results = any(node.op in _RESULTS for node in graph.node)
    reads = any(op_type.startswith(("ReadVariable", "Resource")) for op_type in op_types)
    return sum(op_types.values()) > 1 and (has_results or reads or not assigned)


def _takes_variables(graph: GraphDef) -> bool:
    resource = tf.resource.as_datatype_enum
    return any(node.op in _ARGUMENTS and node.attr["T"].type == resource for node in graph.node)


def _side_by_side(traced: Sequence[tuple[str, GraphDef]]) -> GraphDef:
    """Join graphs into one, each in a scope that is named after the tag of its trace."""
    joined: GraphDef = tf.GraphDef(versions=traced[0][1].versions)
    library, taken = {}, set()
    for tag, graph in traced:
        names = (spell(tag) + (f"_{number}" if number else "") for number in itertools.count())
        scope = next(name for name in names if name not in taken)
        taken.add(scope)
        rename_nodes(graph.node, {node.name: f"{scope}/{node.name}" for node in graph.node})
        joined.node.extend(graph.node)
        library.update({body.signature.name: body for body in graph.library.function})
    joined.library.function.extend(library.values())
    for op_types in (_ARGUMENTS, _RESULTS):
        for index, node in enumerate(node for node in joined.node if node.op in op_types):
            node.attr["index"].i = index
    return joined
