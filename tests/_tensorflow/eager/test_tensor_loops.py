"""An iteration of a loop that differentiates by tensors alone stands in for a step."""

import weakref

import pytest
import tensorflow as tf
from eager_listening import Notes, heard
from support.eager_views import needs_capture
from support.programs.eager_scripts import logged, only_run

import visualizable as vz
from visualizable._tensorflow.eager import held_values

pytestmark = needs_capture


def descend(made, bad_at=None):
    w = tf.ones([3])
    for step in range(1, 7):
        with tf.GradientTape() as tape:
            tape.watch(w)
            loss = tf.reduce_sum(w * w)
        rate = 0.0 if step == bad_at else 10.0
        w = w - tape.gradient(loss, w) / rate
        made.append(weakref.ref(w))
        assert all(one() is None for one in made[:-2])


def test_the_log_has_one_iteration(tmp_path):
    code = """
        image = tf.exp(tf.constant(X))
        for _ in range(4):
            with tf.GradientTape() as tape:
                tape.watch(image)
                loss = tf.reduce_sum(tf.tanh(image @ w))
            image = image + tf.sign(tape.gradient(loss, image))
    """
    run = only_run(logged(tmp_path, code))
    assert run.inputs == {"image"}
    assert [run.types[kind] for kind in ("Exp", "Tanh", "TanhGrad", "Sign")] == [0, 1, 1, 1]


def test_an_attack_inside_a_step_stays_part_of_that():
    w, x = tf.Variable(1.0), tf.constant(1.0)
    with heard(Notes()) as notes:
        for _ in range(3):
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = x * w
            x = x + tf.sign(tape.gradient(loss, x))
        with tf.GradientTape() as tape:
            loss = x * w
        w.assign_sub(tape.gradient(loss, w))
    assert [step.count("Sign") for step in notes.steps] == [3]


@pytest.mark.parametrize("step", [1, 4, 6])
def test_a_nan_is_found_at_its_iteration(step):
    with pytest.raises(vz.VisualizableError), vz.watch(nan=True) as watch:
        descend([], step)
    assert watch.nan.step == step and "/ rate" in watch.nan.origin.code


def test_a_healthy_loop_is_let_go_as_it_runs():
    with vz.watch(nan=True) as watch:
        descend([])
    assert watch.nan is None


def test_a_nan_is_reported_though_the_values_for_its_search_were_let_go(monkeypatch):
    monkeypatch.setattr(held_values, "MOST_BYTES", 2**14)
    w = tf.Variable(1.0)
    with pytest.raises(vz.VisualizableError, match="cannot be searched"), vz.watch(nan=True):
        gradients = []
        for batch in range(12):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sqrt(w * tf.random.uniform([2**12]) - float(not batch)))
            gradients.append(tape.gradient(loss, w))
        w.assign_sub(tf.add_n(gradients))
