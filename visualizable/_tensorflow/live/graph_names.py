"""The original and present names of a decorated graph's ops."""

from __future__ import annotations

import abc
import collections
import contextlib
from typing import cast

import tensorflow.compat.v1 as tf

from visualizable._base.patches import Patch, Reach
from visualizable._tensorflow.hooks.name_request_hooks import Names, renamer_of
from visualizable._tensorflow.protos.graph_renaming import renamed_graph
from visualizable._tensorflow.types import Graph, GraphDef


class GraphNames(Names):
    """The names of the ops of one graph. They do not keep the graph alive.

    Attributes:
        ops: The present names of all ops.
        originals: The original name of each renamed op, by its present name.
        renamed: The present name of each renamed op, by its original name.
        loops: The original name of each v1 loop, by its present name.
        former: The key that release 0.1.0 gave to each variable that it renamed, by present key.
    """

    ops: set[str]
    originals: dict[str, str]
    renamed: dict[str, str]
    loops: dict[str, str]
    former: dict[str, str]

    @abc.abstractmethod
    def moves(self, variables: list[str]) -> dict[str, str]:
        """Return the names under which TensorBoard shows some variables and their own ops."""

    @abc.abstractmethod
    def warn(self, message: str) -> None:
        """Warn at the user's line, once for each message."""


# A GraphDef does not say where it is from, and often outlives its graph.
_serialized: collections.deque[GraphNames] = collections.deque(maxlen=16)


_AS_GRAPH_DEF: Patch[None] = Patch(
    Reach.GRAPH,
    "`as_graph_def`, to note which decorated graph a GraphDef may be from",
    "It stays once decorated code has run in the graph.",
)


def keep(graph: Graph, names: GraphNames) -> None:
    """Let `names` be found from the GraphDefs that are taken from a graph."""
    serialize = graph.as_graph_def

    def as_graph_def(*args: object, **kwargs: object) -> object:
        with contextlib.suppress(ValueError):
            _serialized.remove(names)
        _serialized.append(names)
        return serialize(*args, **kwargs)

    _AS_GRAPH_DEF.keep_on(graph, as_graph_def=as_graph_def)


def of_graph(graph: Graph | None) -> GraphNames | None:
    """Return the names of a graph, or None if no decorated code has run in it."""
    renamer = renamer_of(graph)
    return None if renamer is None else cast(GraphNames, renamer.names)


def of_graph_def(graph_def: object) -> list[GraphNames]:
    """Return the names of each decorated graph that a GraphDef may be from, the latest last."""
    if not _serialized or not isinstance(graph_def, tf.GraphDef):
        return []
    nodes = [node.name for node in graph_def.node]
    return [names for names in list(_serialized) if _holds(names, nodes)]


def _holds(names: GraphNames, nodes: list[str]) -> bool:
    """Tell whether all nodes are ops of a graph, or constants that freezing puts under those."""
    return all(
        any(name in names.ops or name in names.renamed for name in (node, node.rpartition("/")[0]))
        for node in nodes
    )


def with_original_names(graph_def: GraphDef, names: GraphNames) -> GraphDef:
    """Return a copy of a GraphDef in which each op has its original name."""
    return renamed_graph(graph_def, names.originals, names.loops)
