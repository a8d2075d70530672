"""The penalties of a loss are one box beside the model, and nothing else is taken for one."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.recorded import viewed

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._naming.record.record import traces_reported

MAGNITUDES = ("Square", "Abs", "L2Loss")


def top_of(view):
    return {node.name.split("/")[0] for node in view.graph_def.node}


def magnitudes(view):
    return [node.name for node in view.graph_def.node if node.op in MAGNITUDES]


def kinds_of(view):
    return {part.path: kind for part, kind in analysis_of(view).kinds.items()}


def l2(weight):
    return 0.1 * tf.reduce_sum(tf.square(weight))


def dense(x, name, regularizer=None):
    with tf.variable_scope(name):
        return tf.matmul(x, tf.get_variable("w", [4, 4], regularizer=regularizer))


def regularized(keras, count):  # noqa: F811
    layers, penalties = keras.layers, keras.regularizers
    x = features = keras.Input((4,))
    for number in range(count):
        x = layers.Dense(4, kernel_regularizer=penalties.l2(0.1), name=f"fc{number}")(x)
    both, sparse = penalties.l1_l2(0.1, 0.1), penalties.l1(0.1)
    head = layers.Dense(1, bias_regularizer=both, activity_regularizer=sparse, name="head")
    return keras.Model(features, head(x), name="net")


def test_keras_penalties_are_one_loss_beside_the_model(keras):  # noqa: F811
    x, y = np.ones((2, 4), "f"), np.ones((2, 1), "f")
    graphs = []
    with vz.record(), traces_reported(graphs.append):
        model = regularized(keras, 12)
        model.compile("sgd", "hinge")
        model.train_on_batch(x, y)
        model.test_on_batch(x, y)
    views = [vz.view(graph) for graph in (graphs if TF2 else [model.output.graph])]
    views = [view for view in views if len(magnitudes(view)) >= 15]
    assert len(views) >= (2 if TF2 else 1)  # Keras 2 traces its first step twice.
    for view in views:
        assert not [name for name in top_of(view) if "-" in name]
        assert kinds_of(view)["regularization"] == "loss"
        assert kinds_of(view)["total_loss" if TF2 else "loss"] == "loss"
        assert {name.split("/")[0] for name in magnitudes(view)} == {"regularization"}
        layers = {name.split("/")[2] for name in magnitudes(view)}
        assert layers == {"head", *(f"fc{number}" for number in range(12))}
        assert vz.summarize(view).rows[0].state["Param"].count == model.count_params()


@needs_tf2
def test_a_custom_steps_sum_of_losses_is_gathered_also_without_a_record(keras):  # noqa: F811
    model = regularized(keras, 2)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x))
            loss += sum(model.losses)
        return loss, tape.gradient(loss, model.trainable_weights)

    names = magnitudes(vz.view(step, tf.TensorSpec([2, 4])))
    assert len(names) == 5 and all(name.startswith("step/regularization/") for name in names)
    graph = tf.function(step, autograph=False).get_concrete_function(tf.TensorSpec([2, 4])).graph
    names = magnitudes(vz.view(graph.as_graph_def()))
    # In Keras 3, only a record tells an activity's penalty from the layer's own work.
    assert len([name for name in names if name.startswith("regularization/")]) >= 4


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_collections_penalties_leave_their_layers(use_resource):
    def build(x):
        with tf.variable_scope(tf.get_variable_scope(), use_resource=use_resource):
            error = tf.reduce_mean(dense(dense(x, "fc1", l2), "fc2", l2))
        total = error + tf.losses.get_regularization_loss()
        tf.train.GradientDescentOptimizer(0.1).minimize(total)
        graphs.append(x.graph)

    graphs = []
    view, _ = viewed(build)
    stored = vz.view(graphs[0].as_graph_def())
    homes = {name.rpartition("/")[0] for name in magnitudes(stored)}
    assert homes == {"regularization/fc1/w", "regularization/fc2/w"}
    assert all(name.startswith("build/regularization/") for name in magnitudes(view))
    assert "regularization/total_regularization_loss" in {op.name for op in stored.graph_def.node}
    assert kinds_of(stored)["regularization"] == "loss"
    assert [row.outputs for row in vz.summarize(stored).rows[1:3]] == ["float32[2,4]"] * 2


def test_penalties_that_the_user_wrote_in_one_place_stay_there():
    def own_box(x):
        error = tf.reduce_mean(dense(dense(x, "fc1"), "fc2"))
        decay = tf.add_n([tf.nn.l2_loss(weight) for weight in tf.trainable_variables()])
        return error + decay

    def in_the_loss(x):
        y = dense(dense(x, "fc1"), "fc2")
        loss = tf.reduce_mean(y) + sum(map(tf.nn.l2_loss, tf.trainable_variables()))
        return loss

    def in_a_function(x):
        return tf.reduce_mean(dense(dense(x, "fc1"), "fc2")) + sum(
            map(l2, tf.trainable_variables())
        )

    assert {name.split("/")[1] for name in magnitudes(viewed(own_box)[0])} == {"decay"}
    assert {name.split("/")[1] for name in magnitudes(viewed(in_the_loss)[0])} == {"loss"}
    assert {name.split("/")[1] for name in magnitudes(viewed(in_a_function)[0])} == {"l2", "l2_1"}


def normalized(x, w):
    return tf.reduce_mean(tf.matmul(x, w / tf.sqrt(tf.reduce_sum(tf.square(w)))))


def nearest_centre(x, w):
    lengths = tf.reduce_sum(tf.square(x), 1, keepdims=True) + tf.reduce_sum(tf.square(w), 0)
    return tf.argmin(lengths - 2 * tf.matmul(x, w), 1)


def shifted(x, w):
    return tf.matmul(x, w) + tf.reduce_sum(tf.square(w))


@pytest.mark.parametrize("model", [normalized, nearest_centre, shifted])
def test_a_norm_that_a_model_computes_with_is_no_penalty(x, model):
    model(x, tf.Variable(tf.ones([x.shape[1], 3])))
    assert "regularization" not in top_of(vz.view(x.graph.as_graph_def()))


def test_the_norm_of_a_penalised_kernel_stays_in_its_layer(x):
    with tf.name_scope("fc"):
        w = tf.Variable(tf.ones([x.shape[1], 3]))
        kernel = w / tf.sqrt(tf.reduce_sum(tf.square(w)))
        y = tf.matmul(x, kernel)
    tf.reduce_mean(y) + l2(kernel)
    assert magnitudes(vz.view(x.graph.as_graph_def())) == ["fc/Square", "regularization/Square"]


def test_what_a_body_computes_from_its_arguments_is_no_penalty(x):
    w = tf.Variable(tf.ones([x.shape[1], 3]), use_resource=True)

    @tf.function(autograph=False)
    def loss(x):
        noise = tf.reduce_mean(tf.random.normal([3]))
        return noise + tf.reduce_sum(tf.square(tf.matmul(x, w))) + l2(w)

    loss(x)
    (body,) = vz.view(x.graph.as_graph_def()).graph_def.library.function
    squares = [node.name for node in body.node_def if node.op == "Square"]
    assert sorted(squares) == ["Square", "regularization/Square_1"]


@pytest.mark.parametrize("count", [60, 700])
def test_many_loose_ops_put_neither_the_model_nor_its_optimizer_in_a_range(x, count):
    with tf.name_scope("model"):
        h = tf.matmul(x, tf.Variable(tf.ones([x.shape[1], 3])))
    loss = h
    for _ in range(count):
        with tf.name_scope("Cast"):  # Keras 3 leaves such a constant where no cast is needed.
            factor = tf.constant(2.0, name="x")
        loss = tf.sin(loss * factor)
    with tf.name_scope("adam"):
        steps = tf.Variable(0.0, trainable=False, use_resource=True)
        tf.assign_sub(tf.trainable_variables()[0], tf.reduce_mean(loss) * steps * np.ones([4, 3]))
    tf.cos(steps)
    assert {"model", "adam"} <= top_of(vz.view(x.graph.as_graph_def()))
