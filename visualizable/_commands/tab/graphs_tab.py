"""The runs that TensorBoard's Graphs tab lists."""

from __future__ import annotations

import json

from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.graph.graphs_plugin import GraphsPlugin
from werkzeug import test, wrappers


def runs_in_graphs_tab(context: TBContext) -> set[str]:
    """Return the names of the runs in which TensorBoard has found a graph so far.

    The tab's route is called, since the methods behind it differ from version to version.
    """
    route = GraphsPlugin(context).get_plugin_apps()["/info"]
    response = wrappers.Response.from_app(route, test.create_environ())
    return set(json.loads(response.get_data())) if response.status_code == 200 else set()
