"""Builds a graph under `record`, and reads the names in its view."""

import tensorflow.compat.v1 as tf
from support import graphcheck
from support.helpers import built

import visualizable as vz


def viewed(build, *include):
    """The view of what `build` makes, and its results' names there."""
    with tf.Graph().as_default() as graph, vz.record(*include):
        x = tf.placeholder(tf.float32, [2, 4], name="input")
        results = tf.nest.flatten(build(x))
    view = vz.view(graph)
    assert graphcheck.differences(graph.as_graph_def(), view.graph_def) == []
    built(lambda: tf.import_graph_def(view.graph_def))
    return view, [view.name_of(one).partition(":")[0] for one in results if one is not None]


def all_names(view):
    return [node.name for node in view.graph_def.node]
