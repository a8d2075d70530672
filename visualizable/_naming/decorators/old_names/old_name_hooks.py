"""Hooks that keep old names working in the functions that never ask a graph to look them up."""

from __future__ import annotations

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._tensorflow import private
from visualizable._tensorflow.hooks.interception import Handler, swap_code
from visualizable._tensorflow.live import graph_names
from visualizable._tensorflow.types import Graph

from . import contrib_hooks, graph_def_hooks, scoped_export_hooks

_HANDLERS: dict[str, Handler] = {
    "export_scope": scoped_export_hooks.export_scope,
    "graph_def": graph_def_hooks.take_old_names,
    "quantize": contrib_hooks.quantize,
    "filter_variables": contrib_hooks.filter_variables,
    "filter_by_regex": contrib_hooks.filter_by_regex,
    "name_variables": contrib_hooks.name_variables,
    "add_graph_def": graph_def_hooks.add_graph_def,
    "serialize_graph": graph_def_hooks.serialize_graph,
}


def install(graph: Graph, names: graph_names.GraphNames) -> None:
    """Make the old names of a graph work in each function of `private.NAME_TAKERS`."""
    graph_names.keep(graph, names)
    _NAME_TAKERS.keep(None)


@patches.declare(
    "The code of each function in `private.NAME_TAKERS`",
    "It stays from the first graph that decorated code uses, and passes on calls about other "
    "graphs.",
)
def _NAME_TAKERS(edits: Edits[None]) -> None:
    for kind, paths in private.NAME_TAKERS.items():
        for path in paths:
            swap_code(edits, path, _HANDLERS[kind])
