"""Whatever a model's functions and variables are called, its figures are the same."""

import functools
import tempfile

import hypothesis
import hypothesis.strategies as st
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load

import visualizable as vz

MISLEADING = """gradient gradients gradient_tape save Adam Adam_1 Momentum moving_mean moving_variance
summaries init Initializer Assign read global_step learning_rate beta1_power rng mean var update
Variable train_op loss x_grad y_grad seed_generator iterations RMSProp report_uninitialized""".split()
ROLES = "inner outer kernel scale step centre spread hidden result".split()
PROGRAM = """
def {inner}(x):
    {kernel} = tf.Variable(tf.ones([4, 4]))
    {scale} = tf.Variable(tf.ones([4]), trainable=False)
    {step} = tf.Variable(2.0, trainable=False)
    {hidden} = tf.matmul(x, {kernel}) * {scale} * {step}
    return {hidden}[:, 1:] - {hidden}[:, :-1], {hidden}

def {outer}(x):
    {centre} = tf.Variable(tf.zeros([4]), trainable=False)
    {spread} = tf.Variable(tf.ones([4]), trainable=False)
    edges, y = {inner}({inner}(x)[1])
    {result} = (y - {centre}) * tf.rsqrt({spread})
    return tf.reduce_sum({result}) + tf.reduce_sum(edges)

def build(vfun):
    global {inner}, {outer}
    {inner}, {outer} = vfun({inner}), vfun({outer})
    total = {outer}(tf.placeholder(tf.float32, [2, 4], "x"))
    tf.summary.scalar("total", total)
    tf.train.AdamOptimizer().minimize(total)
    tf.train.Saver()
"""


@functools.lru_cache(maxsize=None)
def figures(names, is_decorated):
    """Return the figures of the recorded graph, and of its GraphDef and its view's, as files."""
    with tempfile.TemporaryDirectory() as folder:
        module = load(folder, PROGRAM.format(**dict(zip(ROLES, names))))
        with tf.Graph().as_default() as graph, vz.record():
            module.build(vz.vfun if is_decorated else lambda function: function)
    found = []
    for target in (graph, graph.as_graph_def(), vz.view(graph).graph_def):
        root = vz.summarize(target, compute_flops=True).rows[0]
        found.append((root.state, root.flops, root.inputs, root.outputs))
    return found


def test_the_figures_under_ordinary_names():
    for state, flops, _, outputs in figures(tuple(ROLES), True):
        counts = {kind: size.count for kind, size in state.items()}
        assert counts == {"Param": 32, "BatchStat": 8, "OptState": 66, "Other": 10}
        assert flops >= 2 * (64 + 16) + 6 + 20 + 13 and "float32[]" in outputs


@pytest.mark.slow
@hypothesis.example(["x_grad", "gradients", *ROLES[2:]], True)
@hypothesis.example(["Adam", "gradients", *ROLES[2:]], True)
@hypothesis.settings(
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
)
@hypothesis.given(st.permutations(MISLEADING), st.booleans())
def test_misleading_names_change_no_figure(names, is_decorated):
    assert figures(tuple(names[: len(ROLES)]), is_decorated) == figures(tuple(ROLES), is_decorated)
