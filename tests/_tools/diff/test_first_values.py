"""The first value of an eager variable is in no graph, and decides training all the same."""

import random

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2

import visualizable as vz

pytestmark = needs_tf2


@pytest.fixture(autouse=True)
def unseeded():
    yield
    tf.set_random_seed(None)


def step_with(first_value, seed=None):
    """Return the view of a step, built with these seeds or with none."""
    with vz.record():
        for seeder in (tf.set_random_seed, np.random.seed, random.seed):
            seeder(seed)
        weight = tf.Variable(first_value())
        return vz.view(tf.function(lambda: weight.assign_add(weight)).get_concrete_function())


def details(found):
    return [text for change in found.changes for text in change.details]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (lambda: 0.1, lambda: 10.0, "0.1 → 10"),
        (lambda: 0.99999, lambda: 0.9, "0.99999 → 0.9"),
        (lambda: tf.constant(0.001), lambda: tf.constant(0.1), "0.001 → 0.1"),
        (lambda: True, lambda: False, "True → False"),
        (lambda: tf.zeros([3]), lambda: tf.ones([3]), "0 → 1"),
        (lambda: tf.zeros([3]), lambda: tf.random.normal([3]), "0 → other values"),
    ],
)
def test_a_plain_value_needs_no_seed(old, new, change):
    assert details(vz.diff(step_with(old), step_with(new))) == [f"first value: {change}"]


DRAWS = {
    "TensorFlow": lambda scale: tf.random.normal([40], stddev=scale),
    "one of TensorFlow's": lambda scale: tf.random.normal([], stddev=scale),
    "NumPy": lambda scale: np.random.randn(40) * scale,
    "one of NumPy's": lambda scale: np.random.randn() * scale,
    "NumPy, as a tensor": lambda scale: tf.constant(np.random.randn(40) * scale),
    "Python": lambda scale: random.random() * scale,
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_drawn_value_is_compared_only_with_a_seed(draw):
    first = step_with(lambda: draw(0.1), seed=1)
    assert not vz.diff(first, step_with(lambda: draw(0.1), seed=1))
    assert details(vz.diff(first, step_with(lambda: draw(1.0), seed=1))) == ["first value: differs"]
    rerun = vz.diff(step_with(lambda: draw(0.1)), step_with(lambda: draw(0.1)))
    assert not rerun and "Not compared: the values of variables" in str(rerun)


def test_another_global_seed():
    views = (step_with(lambda: tf.random.normal([2]), seed) for seed in (1, 2))
    assert details(vz.diff(*views)) == ["seed: 1 → 2"]


def test_a_string_is_not_stored(tmp_path):
    step_with(lambda: "ZQ" + "secret").write(tmp_path, source=False)
    assert not any(b"ZQsecret" in path.read_bytes() for path in tmp_path.iterdir())
