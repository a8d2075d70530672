"""Whatever eager TensorFlow has run becomes a graph, which imports and gives the same values."""

import numpy as np
import pytest
import tensorflow as tf
from support.eager_views import names_of, needs_capture, run_again
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz

pytestmark = needs_capture
IMAGES = np.linspace(0.1, 0.9, 96, dtype="f").reshape(2, 4, 4, 3)


def fused(x, **options):
    return tf.compat.v1.nn.fused_batch_norm(x, x[0, 0, 0], x[0, 0, 1], **options)


def square(x):
    return x[0, 0, :3] + tf.eye(3)


CASES = {
    # The kernel's outputs contradict the op's shape function.
    "fused batch norm": lambda x: fused(x)[0] ** 2,
    "frozen batch norm": lambda x: fused(
        x, mean=x[1, 0, 0], variance=x[1, 1, 0], is_training=False
    )[0],
    "eigenvalues": lambda x: tf.linalg.eigvalsh(square(x)),
    "rank": lambda x: tf.linalg.matrix_rank(square(x)),
    "fractional pool": lambda x: tf.nn.fractional_max_pool(x, [1, 1.4, 1.4, 1], seed=1)[0],
    # The shape function refuses inputs that the kernel takes.
    "scalar dims": lambda x: tf.fill(3, x[0, 0, 0, 0]),
    "nested axes": lambda x: tf.raw_ops.Sum(input=tf.stop_gradient(x), axis=[[0]]),
    "empty pool": lambda x: tf.nn.avg_pool2d(tf.stop_gradient(x), 7, 4, "VALID"),
    # A graph refuses the attribute or the name.
    "size of -1": lambda x: tf.raw_ops.EnsureShape(input=x, shape=[-1, 4, 4, 3]),
    "no shape": lambda x: tf.raw_ops.EnsureShape(input=x, shape=None),
    "empty name": lambda x: tf.add(x, x, name=""),
    "number as name": lambda x: tf.add(x, x, name=3),
    "odd name": lambda x: tf.add(x, x, name="a b:é"),
}


def assert_runs_again(compute):
    x = tf.constant(IMAGES)
    with vz.record():
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = compute(x)
        gradient = tape.gradient(y, x) if y.dtype.is_floating else None
    results = [y] if gradient is None else [y, gradient]
    for again, real in zip(run_again(vz.view(results)), results):
        np.testing.assert_allclose(again, real, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_what_only_eager_code_accepts(case):
    assert_runs_again(CASES[case])


@pytest.mark.parametrize("training", [True, False])
def test_layers_that_normalize(keras, training):  # noqa: F811
    layers = keras.layers
    model = keras.Sequential([layers.BatchNormalization(), layers.LayerNormalization()])
    model.build(IMAGES.shape)
    assert_runs_again(lambda x: model(x, training=training) ** 3)


def test_cached_zeros_are_a_constant_from_the_first_time():
    x, types = tf.ones([2, 257, 263]), []
    for _ in range(2):
        with vz.record():
            with tf.GradientTape() as tape:
                tape.watch(x)
                total = tf.reduce_sum(tf.unstack(x)[0])
            gradient = tape.gradient(total, x)
        view = vz.view(gradient)
        types.append([node.op for node in view.graph_def.node])
        assert names_of(view, "Placeholder") == ["x"]
        np.testing.assert_array_equal(run_again(view)[0], gradient)
    assert types[0] == types[1]


def test_an_array_is_one_input_until_it_changes():
    buffer, twin = np.ones(300, "f"), np.ones(200, "f")
    states = buffer[-buffer.ctypes.data % 64 // 4 :][:200]  # TensorFlow shares aligned memory.
    with vz.record():
        total = tf.sin(states) + tf.cos(states) + tf.tanh(twin)
        states += 1
        later = total + tf.exp(states)
    assert names_of(vz.view(total), "Placeholder") == ["states", "twin"]
    assert len(names_of(vz.view(later), "Placeholder")) == 3
    np.testing.assert_allclose(run_again(vz.view(later))[0], later, rtol=1e-5)
