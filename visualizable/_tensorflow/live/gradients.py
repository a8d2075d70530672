"""The backward pass, built in a graph that is not the user's."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf

from visualizable._base.quiet import filtered
from visualizable._tensorflow.private import meta_graph
from visualizable._tensorflow.types import Graph, GraphDef, MetaGraphDef, NodeDef, Tensor

SCOPE = "gradients_of_visualizable"  # A TensorArray's gradient insists on this beginning.
_CONTEXTS = (tf.GraphKeys.COND_CONTEXT, tf.GraphKeys.WHILE_CONTEXT)
_OVERRIDE = "_gradient_op_type"


def copy_of(graph: Graph) -> Graph:
    """Return a copy of a graph, with the contexts that v1 control flow needs for gradients."""
    stored = tf.MetaGraphDef(graph_def=graph.as_graph_def(add_shapes=True))
    for key in _CONTEXTS:
        meta_graph.add_collection_def(stored, key, graph=graph)
    return _restored(stored)


def copy_of_graph_def(graph_def: GraphDef) -> Graph:
    """Return a graph with the ops of a GraphDef."""
    return _restored(tf.MetaGraphDef(graph_def=graph_def))


def _restored(stored: MetaGraphDef) -> Graph:
    graph: Graph = tf.Graph()
    with graph.as_default():
        meta_graph.import_scoped_meta_graph(stored)
    return graph


def has_own_gradient(node: NodeDef) -> bool:
    """Tell whether a node has a `tf.custom_gradient`, which would add ops to the first graph."""
    return _OVERRIDE in node.attr and node.attr[_OVERRIDE].s.startswith(b"CustomGradient")


def differentiate(graph: Graph, results: Sequence[str], sources: Sequence[str]) -> list[Tensor]:
    """Add the gradients of some tensors with respect to others, and return them."""
    ys = [graph.get_tensor_by_name(name) for name in results]
    xs = [graph.get_tensor_by_name(name) for name in sources]
    # TensorFlow warns of the memory that dense gradients take.
    with graph.as_default(), filtered():
        given = [tf.ones_like(result, optimize=False) for result in ys]
        found = [grad for grad in tf.gradients(ys, xs, given, name=SCOPE) if grad is not None]
    return [grad.values if isinstance(grad, tf.IndexedSlices) else grad for grad in found]
