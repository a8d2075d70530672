"""This module keeps old names working in the functions that never ask a graph to look them up."""

from __future__ import annotations

import functools
from typing import Any

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks.interception import Handler, intercept
from visualizable._tensorflow.live import graph_names

from . import board_hooks, contrib_hooks, graph_def_hooks, scoped_export_hooks

_HANDLERS: dict[str, Handler] = {
    "export_scope": scoped_export_hooks.export_scope,
    "graph_def": graph_def_hooks.take_old_names,
    "quantize": contrib_hooks.quantize,
    "filter_variables": contrib_hooks.filter_variables,
    "filter_by_regex": contrib_hooks.filter_by_regex,
    "name_variables": contrib_hooks.name_variables,
    "add_graph_def": board_hooks.add_graph_def,
    "serialize_graph": board_hooks.serialize_graph,
}


def install(graph: Any, names: graph_names.GraphNames) -> None:
    """Make the old names of a graph work in each function of `private.NAME_TAKERS`."""
    graph_names.keep(graph, names)
    _intercept_all()


@functools.lru_cache(maxsize=None)
def _intercept_all() -> None:
    for kind, paths in private.NAME_TAKERS.items():
        for path in paths:
            intercept(path, _HANDLERS[kind])
