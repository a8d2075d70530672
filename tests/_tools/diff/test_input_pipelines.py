"""The dataset that feeds `fit` is compared, though it is built outside the graph."""

import numpy as np
import pytest
import tensorflow as tf
from support.helpers import needs_tf2
from support.processes import python

import visualizable as vz
from visualizable._tensorflow import private
from visualizable._tensorflow.keras.pipelines import of_input

EDITS = {
    "a constant": "map(lambda x: x + {} * tf.random.normal([2]))",
    "an op": "map([0, 0, tf.square, tf.abs][{}])",
    "a captured tensor": "map((lambda w: lambda x: x * w)(tf.constant({}.0)))",
    "a branch": "map(lambda x: tf.cond(x[0] > 0, lambda: x * {}, lambda: x))",
    "a called function": "map(lambda x: tf.function(lambda y: y * {})(x))",
    "an assertion": "map(lambda x: [tf.debugging.assert_less(x, {}.0), x][1])",
    "an inner dataset": "flat_map(lambda x: tf.data.Dataset.from_tensors(x).shuffle({}))",
    "a filter": "filter(lambda x: x[0] > {})",
    "a cache": "shuffle(8).apply(lambda data: data.cache() if {} == 2 else data)",
    "a batch": "batch({})",
    "a shuffle": "shuffle(8, reshuffle_each_iteration={} == 2)",
}


def settings(calls, size=40):
    with private.context.eager_mode():
        data = tf.compat.v2.data.Dataset.from_tensor_slices(np.random.rand(size, 2).astype("f"))
        return of_input(eval(f"data.{calls}", {"data": data, "tf": tf, "np": np}))


@needs_tf2
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_counts_and_a_rerun_does_not(name):
    with private.context.eager_mode():
        tf.random.set_seed(1)  # Then each random op gets the next seed.
        try:
            first, again, other = (settings(EDITS[name].format(number)) for number in (2, 2, 3))
        finally:
            tf.random.set_seed(None)
    assert first == again != other and None not in first.values()


def test_names_data_and_speed_do_not():
    plain = settings("map(lambda x: x * 2 + np.random.rand(50, 1)).batch(2)")
    mapped = "map(lambda y: tf.multiply(y, 2, name='a') + np.random.rand(50, 1), 2)"
    assert settings(f"{mapped}.cache().batch(2).prefetch(1)", size=50) == plain
    assert plain["input pipeline"] == "TensorSlice, Map, Batch"


def test_python_code_is_unknown():
    found = settings("map(lambda x: tf.numpy_function(lambda y: y, [x], tf.float32))")
    assert found["input pipeline.Map.function's Python code"] is None
    assert of_input(batch for batch in ()) == {"input pipeline": None}


FIT = """\
import numpy as np, tensorflow as tf
class Config(dict):
    __getattr__ = dict.__getitem__
config = Config(decay=0.5)
data = tf.data.Dataset.from_tensor_slices(np.ones((8, 2), "float32")).shuffle(8)
data = data.map(lambda x: (x * {}, x)).batch(4)
model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(2)])
model.compile("sgd", "mse")
schedule = tf.keras.callbacks.LearningRateScheduler(lambda epoch, rate: config.decay**epoch)
model.fit(data, epochs={}, callbacks=[schedule])
"""


@needs_tf2
def test_in_the_logs_of_fit(tmp_path):
    for name, blanks in {"a": (2, 1), "b": (3, 2)}.items():
        (tmp_path / "train.py").write_text(FIT.format(*blanks))
        python("-m", "visualizable", "run", "--logdir", name, "train.py", cwd=tmp_path)
    assert [
        text for one in vz.diff(tmp_path / "a", tmp_path / "b").changes for text in one.details
    ] == [
        "fit.epochs: 1 → 2",
        "input pipeline.Map.function: differs",
    ]


@needs_tf2
def test_that_of_a_loop_of_ones_own_is_said_to_be_left_out():
    with private.context.eager_mode():
        weight, optimizer = tf.Variable(1.0), tf.compat.v1.train.GradientDescentOptimizer(0.1)
        step = tf.function(
            lambda x: [optimizer.apply_gradients([(*tf.gradients(weight * x, weight), weight)]), x][
                1
            ]
        )
        traced = step.get_concrete_function(tf.TensorSpec([]))
        assert "Not compared: an input pipeline outside the graph" in str(vz.diff(traced, traced))
