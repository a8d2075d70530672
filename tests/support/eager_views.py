"""Reads and runs the view of eager tensors."""

import pytest
import tensorflow.compat.v1 as tf

from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.copy.given import by_user
from visualizable._tensorflow.eager import op_hooks

needs_capture = pytest.mark.skipif(not op_hooks.can_capture(), reason="eager code is not captured")


def names_of(view, kind=None):
    return [node.name for node in view.graph_def.node if kind in (None, node.op)]


def run_again(view):
    """Import a view into a new graph, and compute its results from its inputs and variables."""
    analysis = analysis_of(view)
    given, inputs = by_user(analysis, None, None), set(names_of(view, "Placeholder"))
    with tf.Graph().as_default(), tf.Session() as session:
        variables = {name: tf.Variable(one, use_resource=True) for name, one in given.held.items()}
        mapped = {f"{name}:0": variable.handle for name, variable in variables.items()}
        fed = (name for name in given.feeds if name.partition(":")[0] in inputs)
        mapped.update({name: tf.constant(given.feeds[name]) for name in fed})
        results = tf.import_graph_def(view.graph_def, mapped, list(analysis.facts.results))
        session.run([variable.initializer for variable in variables.values()])
        return session.run(results)
