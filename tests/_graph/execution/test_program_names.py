"""The names that the runtime gives nodes lead back to the ops of a program."""

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.program_names import ProgramNames


@pytest.fixture(scope="module", params=[True, False], ids=["live", "copy"])
def names(request):
    @tf.function(autograph=False)
    def inner(x):
        with tf.name_scope("part"), tf.name_scope("_1"):
            return tf.exp(x, name="exp")

    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2], name="x")
        tf.negative(inner(x), name="scope/neg")
    return ProgramNames(analysis_of(vz.view(graph)).program, live=request.param)


@pytest.mark.parametrize(
    "node, types",
    [
        ("scope/neg", ["Neg", "Neg", "Neg", "Neg"]),
        ("PartitionedCall/part/_1/exp", ["Exp", "Exp", "Exp", "Exp"]),
        # The runtime's number goes, and the scope that looks like one stays.
        ("PartitionedCall/_7/part/_1/exp", ["Exp", "Exp", "Exp", "Exp"]),
        ("scope/neg/_3", [None, "Neg", "Neg", "Neg"]),
        ("Func/PartitionedCall/input/_0", [None, None, "PartitionedCall", "PartitionedCall"]),
        ("scope/ArithmeticOptimizer/Rule_neg", [None, None, None, "Neg"]),
        ("scope/neg-0-0-TransposeNCHWToNHWC-LayoutOptimizer", [None, None, None, "Neg"]),
        ("elsewhere/_0", [None, None, None, None]),
    ],
)
def test_each_method_takes_in_more_names(names, node, types):
    methods = names.at_path, names.op_of, names.served_by, names.behind
    assert [getattr(method(node), "type", None) for method in methods] == types
