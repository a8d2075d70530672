"""A line that adds ops between steps is named once, and what is built once is not."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.messages import listening, said

HEADING = "visualizable: the graph grows between steps; make these ops once, before the loop:"


class Training:
    def __init__(self):
        self.weights = [tf.Variable(1.0) for _ in range(6)]
        self.loss = tf.square(tf.add_n(self.weights))
        self.train = tf.train.GradientDescentOptimizer(0.01).minimize(self.loss)
        self.session = tf.Session()
        self.session.run(tf.global_variables_initializer())

    def step(self):
        self.session.run(self.train)


@pytest.fixture
def training(graph):
    with listening():
        made = Training()
        with made.session:
            yield made


def test_a_leak_is_reported_once_with_its_ops_for_each_step(training, capsys):
    for _ in range(12):
        training.step()
        training.session.run(training.loss)
        root = tf.sqrt(tf.abs(training.loss))
        training.session.run(root)
    assert said(capsys, __file__) == [
        HEADING,
        "  2 ops a step: HERE: root = tf.sqrt(tf.abs(training.loss))",
    ]


def test_a_leak_on_some_steps(training, capsys):
    for step in range(16):
        training.step()
        if step % 3 == 0:
            root = tf.sqrt(training.loss)
            for _ in range(5):
                training.session.run(root)
    assert said(capsys, __file__)[1:] == [
        "  1 op every 3 steps: HERE: root = tf.sqrt(training.loss)"
    ]


def test_a_chain_that_grows_without_training(training, capsys):
    total = training.loss
    for _ in range(8):
        total = total + 1
        training.session.run(total)
    assert said(capsys, __file__)[1:] == ["  2 ops a step: HERE: total = total + 1"]


def test_a_leak_between_the_steps_of_a_callable(graph, capsys):
    with listening():
        x = tf.placeholder(tf.float32, [1])
        step = tf.keras.backend.function([x], [x * 2])
        for _ in range(8):
            step([np.ones(1)])
            tf.sqrt(x)
    assert said(capsys, __file__)[1:] == ["  1 op a step: HERE: tf.sqrt(x)"]


def test_what_is_built_once_between_steps_is_no_leak(training, capsys):
    for step in range(12):
        training.step()
        if step == 2:
            tf.train.Saver()
        if step == 5:
            for _ in ("training", "validation", "test"):
                training.session.run(tf.sqrt(training.loss))
    assert said(capsys, __file__) == []


def test_loading_each_weight_is_no_leak(training, capsys):
    for weight in training.weights:
        value = tf.constant(2.0)
        training.session.run(weight.assign(value))
    assert said(capsys, __file__) == []


def test_training_one_model_after_another_is_no_leak(training, capsys):
    for _ in range(5):
        another = Training()
        with another.session:
            another.step(), another.step()
    assert said(capsys, __file__) == []


def test_new_variables_for_each_step_are_a_leak(training, capsys):
    for _ in range(6):
        training.step()
        tf.Variable(0.0, use_resource=False)
    assert said(capsys, __file__)[1:] == [
        "  4 ops a step: HERE: tf.Variable(0.0, use_resource=False)"
    ]


def test_setting_up_one_layer_after_another_is_no_leak(training, capsys):
    h = training.loss
    for _ in range(8):
        scale = tf.Variable(2.0)
        h = h * scale
        training.session.run(scale.initializer)
    assert said(capsys, __file__) == []
