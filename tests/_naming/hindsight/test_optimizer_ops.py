"""An optimizer without a scope gets one, and no range takes a layer that there is room for."""

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz


def descend(weight, slope, rate):
    tf.assign_sub(weight, rate * slope)


def momentum(weight, slope, rate):
    velocity = tf.Variable(tf.zeros(weight.shape), trainable=False)
    with tf.control_dependencies([tf.assign(velocity, 0.9 * velocity + slope)]):
        tf.assign_sub(weight, rate * velocity)


def adam(weight, slope, rate):
    first, second = (tf.Variable(tf.zeros(weight.shape), trainable=False) for _ in range(2))
    mean = tf.assign(first, 0.9 * first + 0.1 * slope)
    spread = tf.assign(second, 0.99 * second + 0.01 * tf.square(slope))
    tf.assign(weight, weight - rate * mean / (tf.sqrt(spread) + 1e-8))


def layers(h, count):
    for number in range(1, count + 1):
        with tf.name_scope(f"dense_{number}"):
            h = tf.tanh(tf.matmul(h, tf.Variable(tf.ones([h.shape[1]] * 2), name="kernel")))
    return h


def train(loss, update):
    weights, steps = tf.trainable_variables(), tf.Variable(0.0, trainable=False)
    rate = 0.1 / (1 + steps)
    tf.assign_add(steps, 1.0)
    for weight, slope in zip(weights, tf.gradients(loss, weights)):
        update(weight, slope, rate)
    tf.train.Saver()


def top_of(view):
    return {node.name.split("/")[0] for node in view.graph_def.node}


def dense(count):
    return {f"dense_{number}" for number in range(1, count + 1)}


@pytest.mark.parametrize("update", [descend, momentum, adam])
@pytest.mark.parametrize("use_resource", [False, True])
def test_updates_slots_and_settings_are_gathered(x, use_resource, update):
    with tf.variable_scope(tf.get_variable_scope(), use_resource=use_resource):
        train(tf.reduce_mean(layers(x, 4)), update)
    stored = vz.view(x.graph.as_graph_def())
    assert top_of(stored) == {"input", *dense(4), "Const", "Mean", "gradients", "optimizer", "save"}
    assert vz.summarize(stored).rows[0].state["Param"].count == 4 * x.shape[1] * x.shape[1]


def test_a_recorded_loop_of_updates_is_gathered_too(graph):
    with vz.record():
        x = tf.placeholder(tf.float32, [2, 4])
        loss = tf.reduce_mean(layers(x, 8))
        weights = tf.trainable_variables()
        for weight, slope in zip(weights, tf.gradients(loss, weights)):
            stepped = tf.assign_sub(weight, 0.1 * slope)
    view = vz.view(graph)
    assert view.name_of(stepped).partition(":")[0].endswith("optimizer/stepped_7")
    assert "optimizer" not in view.name_of(loss)


def test_what_is_differentiated_again_stays_with_the_model(x):
    (slope,) = tf.gradients(layers(x, 4), x)
    penalty = tf.reduce_mean(tf.square(slope), name="penalty")
    train(penalty, descend)
    assert {"Square", "penalty", "optimizer"} <= top_of(vz.view(x.graph.as_graph_def()))


def test_a_scope_that_is_only_named_gradients_makes_no_optimizer(x):
    with tf.name_scope("gradients"):
        edges = tf.reduce_sum(x[:, 1:] - x[:, :-1])
    for _ in range(9):
        tf.assign_add(tf.Variable(0.0), edges)
    assert "optimizer" not in top_of(vz.view(x.graph.as_graph_def()))


def test_ranges_take_the_loose_ops_and_leave_the_layers(x):
    loss = layers(x, 30)
    for _ in range(40):
        loss = tf.sin(loss)
    train(loss, descend)
    for weight in tf.trainable_variables():  # Keras tests and sets each weight like this.
        tf.is_variable_initialized(weight).mark_used()
        tf.assign(weight, tf.placeholder(tf.float32))
    others = top_of(vz.view(x.graph.as_graph_def())) - dense(30)
    assert others == {"input", "Sin-Sin_39", "gradients", "optimizer", "housekeeping", "save"}
    assert dense(30) <= top_of(vz.view(x.graph.as_graph_def()))


def test_blocks_stay_out_of_ranges_as_layers_do(x):
    for number in range(40):
        for role in ("conv", "relu"):
            with tf.name_scope(f"block{number}_{role}"):
                x = tf.tanh(x)
    for _ in range(30):
        x = tf.sin(x)
    blocks = {f"block{number}" for number in range(40)}
    assert top_of(vz.view(x.graph.as_graph_def())) == {"input", *blocks, "Sin-Sin_29"}


def test_too_many_layers_go_in_ranges_of_their_own(x):
    train(layers(x, 70), descend)
    ranges = {"dense_1-35", "dense_36-70"}
    assert top_of(vz.view(x.graph.as_graph_def())) == {
        "input",
        *ranges,
        "gradients",
        "optimizer",
        "save",
    }


@needs_tf2
def test_a_tapes_loose_sums_go_with_its_gradients(keras):  # noqa: F811
    w, optimizer = tf.Variable([1.0, 2.0]), keras.optimizers.SGD()

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w * x) + tf.reduce_sum(w * w)
        slopes = tape.gradient(loss, [w])
        optimizer.apply_gradients(zip(slopes, [w]))
        return loss

    view = vz.view(step, tf.TensorSpec([2]))
    sums = [node.name for node in view.graph_def.node if node.op == "AddN"]
    assert sums and all(name.startswith("step/slopes/") for name in sums)
    assert vz.summarize(view).rows[0].outputs == "float32[]"
