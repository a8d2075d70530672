"""What Keras and shared placeholders leave in a graph is not drawn as the flow of its model."""

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, control_flow_v2

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph, control_flow_v2(False):
        yield graph


def analysed(graph):
    return analysis_of(vz.view(graph.as_graph_def()))


def drawn(analysis, *labels):
    homes = analysis.tree.homes
    return {homes[op].path for op, label in analysis.labels.items() if label in labels}


def train(loss):
    tf.train.GradientDescentOptimizer(0.1).minimize(loss)


@pytest.mark.parametrize("name", ["keras_learning_phase", "is_training"])
def test_a_shared_switch_lies_in_no_layer(graph, name):
    h, switch = tf.placeholder(tf.float32, [2, 4], "x"), None
    for layer in ("first", "second"):
        with tf.name_scope(layer):
            switch = tf.placeholder(tf.bool, name=name) if switch is None else switch
            h = tf.cond(switch, lambda h=h: tf.nn.dropout(h, rate=0.5), lambda h=h: h)
    analysis = analysed(graph)
    assert analysis.tree.by_path[name].op.name == f"first/{name}"
    assert drawn(analysis, "input") == ({"x", name} if name == "is_training" else {"x"})
    for layer in analysis.layers.walk():
        assert [op.output(port).dtype for op, port in layer.outputs] == ["float32"]


def test_a_scope_of_inputs_keeps_them_but_a_loss_does_not_keep_shared_labels(graph):
    with tf.name_scope("data"):
        x = tf.placeholder(tf.float32, [2, 4], "x")
        scaled = x / 255
    guess = scaled @ tf.Variable(tf.eye(4)) + x
    with tf.name_scope("loss"):
        labels = tf.placeholder(tf.float32, [2, 4], "labels")
        tf.reduce_mean((guess - labels) * tf.placeholder(tf.float32, [], "scale"))
    with tf.name_scope("accuracy"):
        tf.reduce_max(guess - labels)
    assert drawn(analysed(graph), "input") == {"data/x", "labels", "loss/scale"}


def called_twice(input_name, outer, trains=True):
    """Build a layer on an input of its own, and call it again, as standalone Keras 2 does."""
    own = tf.placeholder(tf.float32, [2, 4], input_name)
    with tf.name_scope("dense"):
        kernel = tf.Variable(tf.ones([4, 3]), name="kernel")
        penalty = tf.nn.l2_loss(kernel)
        tf.tanh(own @ kernel)
    x = tf.placeholder(tf.float32, [2, 4], "x")
    with tf.name_scope(outer):
        h = tf.tanh(x @ kernel)
    loss = tf.reduce_mean(h) + penalty
    if trains:
        train(loss)


@pytest.mark.parametrize("name", ["dense_input", "input_1"])
def test_a_left_over_call_is_hidden_and_gives_up_its_weights(graph, name):
    called_twice(name, "model/dense")
    analysis = analysed(graph)
    assert drawn(analysis, "input") == {"x"}
    assert analysis.tree.by_path["dense"].is_hidden
    assert drawn(analysis, "variable") == {"model/dense/kernel"}
    assert "model/dense/L2Loss" in drawn(analysis, "op")
    assert analysis.tree.root.params == 12
    assert [op.name for op in analysis.needed if op.type == "MatMul"] == ["model/dense/matmul"]


@pytest.mark.parametrize(
    ("name", "outer", "trains"),
    [("state", "model/dense", True), ("input_1", "again", True), ("input_1", "model/dense", False)],
    ids=["not of Keras", "not nested", "no training"],
)
def test_any_other_second_call_is_drawn(graph, name, outer, trains):
    called_twice(name, outer, trains)
    assert drawn(analysed(graph), "input") == {name, "x"}


@pytest.mark.skipif(TF2, reason="Only there does Keras build its models in the graph that trains.")
def test_a_nested_model_of_keras_is_drawn_once(graph):
    layers = tf.keras.layers
    inner = tf.keras.Sequential(
        [layers.Dense(3, input_shape=[4]), layers.BatchNormalization(), layers.Dropout(0.5)],
        name="inner",
    )
    train(tf.reduce_mean(inner(tf.keras.Input([4], name="x"))))
    analysis = analysed(graph)
    assert drawn(analysis, "input") == {"x"}
    assert {path.split("/")[0] for path in drawn(analysis, "op", "variable")} == {"inner", "Mean"}


def test_a_recurrent_layer_gives_what_the_model_takes_of_it(graph):
    x = tf.placeholder(tf.float32, [2, 4])
    with tf.name_scope("lstm"):
        kernel = tf.Variable(tf.eye(4))
        _, h, state = tf.while_loop(
            lambda i, h, c: i < 3, lambda i, h, c: (i + 1, h @ kernel + c, c * h), (0, x, x)
        )
        tf.transpose(state)
    assert "lstm/transpose" in [op.name for op, _ in analysed(graph).layers.outputs]
    tf.reduce_mean(h, name="loss")
    assert [op.name for op, _ in analysed(graph).layers.outputs] == ["loss"]
