"""The habits of TensorFlow 1 projects give scope trees that their authors would recognise."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2
from support.recorded import viewed

import visualizable as vz


def test_an_attribute_called_vars_or_eval_costs_a_method_nothing():
    class Layer:
        def __init__(self):
            self.vars = {}

        def apply(self, x):
            self.vars["y"] = self.eval(x)
            return self.vars["y"]

        def eval(self, x):
            return tf.abs(x)

    def f(x):
        first = Layer()
        return first.apply(x)

    assert viewed(f)[1] == ["f/first/apply/eval/y"]


def test_an_object_is_not_named_again_inside_its_own_scope():
    class Net:
        def loss(self, x):
            with tf.name_scope("wavenet"):
                return self.network(x)

        def network(self, x):
            return tf.abs(x)

    def f(x):
        net = Net()
        return net.loss(x)

    assert viewed(f)[1] == ["f/wavenet/network/Abs"]


def test_the_ops_that_fill_a_list_go_under_its_name():
    def f(x):
        steps = [tf.abs(x) for _ in range(2)]
        feeds = {"pair": (tf.sin(x), tf.cos(x)), "named": [tf.exp(x, "a"), tf.exp(x, "b")]}
        return steps, feeds["pair"], feeds["named"]

    assert viewed(f)[1] == [
        *("f/steps/Abs", "f/steps/Abs_1", "f/pair/Sin", "f/pair/Cos", "f/a", "f/b")
    ]


def test_an_optimizers_own_variables_go_with_its_updates():
    def f(x):
        w, rate = tf.Variable(1.0), tf.Variable(0.1, trainable=False)
        step = tf.train.AdamOptimizer(rate).minimize(tf.reduce_sum(x * w))
        return rate, [variable for variable in tf.global_variables() if "power" in variable.name]

    assert viewed(f)[1] == ["f/rate", "f/step/beta1_power", "f/step/beta2_power"]


@pytest.mark.skipif(TF2, reason="Only TensorFlow 1 has tf.contrib")
def test_moving_statistics_stay_with_the_layer_that_updates_them():
    from tensorflow.contrib.layers import batch_norm

    def norm(x, is_training):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            return batch_norm(x, is_training=is_training, updates_collections=None, scope="bn")

    def f(x):
        norm(x, True)
        norm(x, False)
        return tf.global_variables()

    assert viewed(f)[1] == ["f/net/bn/beta", "f/net/bn/moving_mean", "f/net/bn/moving_variance"]


@pytest.mark.skipif(not TF2, reason="TensorFlow 1 gives a cell no scope in its loop")
def test_a_cells_weights_are_in_its_one_row():
    import keras

    cell = keras.layers.LSTMCell(5)
    model = keras.Sequential([keras.Input([3, 4]), keras.layers.RNN(cell, name="lstm")])
    rows = vz.summarize(model, np.ones([2, 3, 4], "float32")).rows
    assert [row.params for row in rows if row.type == "LSTMCell"] == [rows[0].params]


def test_the_inputs_of_a_flat_graph_stay_out_of_its_ranges(x):
    y = x
    for name in map("".join, itertools.product("abcdefghij", "klmnopqrs")):
        y = tf.abs(y, name=name)
    labels = tf.placeholder(tf.float32, name="labels")
    view = vz.view(tf.exp(y + labels))
    assert [view.name_of(fed) for fed in (x, labels)] == ["input:0", "labels:0"]
    assert view.name_of(x.consumers()[0]).startswith("ak-")
