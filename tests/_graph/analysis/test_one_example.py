"""With an open batch size, the FLOPs are those of the same model with a batch of 1."""

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz
from visualizable._graph.analysis.costs.flops import UNKNOWN_SIZE
from visualizable._graph.analysis.costs.one_example import OPEN_BATCH


def root(target, *args, **options):
    return vz.summarize(target, *args, compute_flops=True, **options).rows[0]


def dense(x):
    return tf.matmul(tf.reshape(x, [-1, 4]), tf.ones([4, 3]))  # 24 for each row


def dilated(x):
    return tf.nn.convolution(x, tf.ones([3, 4, 2]), "SAME", dilation_rate=[4])


MODELS = {
    "reshaped": dense,
    "dilated": dilated,
    "called": lambda x: tf.function(dense)(tf.tanh(x)),
    "mapped": lambda x: tf.map_fn(tf.tanh, tf.reshape(x, [-1, 4])),
}


@pytest.mark.parametrize("name", MODELS)
def test_forward_and_backward(name):
    open_batch, one = (
        root(MODELS[name], tf.TensorSpec([batch, 16, 4]), compute_vjp_flops=name != "mapped")
        for batch in (None, 1)
    )
    assert (open_batch.flops, open_batch.unknown) == (None, (OPEN_BATCH,))
    assert open_batch.flops_at_least == one.flops >= 64
    assert open_batch.vjp_flops_at_least == one.vjp_flops


def test_the_table_says_so_and_keeps_the_open_shapes(graph):
    data = tf.data.Dataset.from_tensors(tf.ones([16, 4])).batch(5)
    y = dense(tf.data.make_one_shot_iterator(data).get_next())
    text = vz.tabulate(y, compute_flops=True, console_kwargs={"width": 200})
    assert "≥ 384" in text and "those of one example" in text and "float32[?,3]" in text


def test_a_time_major_batch(graph):
    assert root(dense(tf.placeholder(tf.float32, [16, None, 4]))).flops_at_least == 16 * 24


def test_another_open_size_stays_unknown(graph):
    found = root(dense(tf.placeholder(tf.float32, [None, None, 4])))
    assert (found.flops_at_least, found.unknown) == (24, (UNKNOWN_SIZE,))


def test_a_graph_that_cannot_take_one_example_is_not_said_to(graph):
    x = tf.placeholder(tf.float32, [None, 16, 4])
    found = root([tf.matmul(half, tf.ones([4, 3])) for half in tf.split(tf.tanh(x), 2)])
    assert (found.flops_at_least, found.unknown) == (64 + 2 * 16 * 24, (UNKNOWN_SIZE,))


def test_a_size_that_is_stated_later_holds(graph):
    x = tf.tanh(tf.placeholder(tf.float32, [None, 4]))
    y = tf.identity(x)
    y.set_shape([8, 4])
    found = root(tf.matmul(y, tf.ones([4, 3])) + x[:, :1])
    assert (found.flops_at_least, found.unknown) == (4 + 8 * 24 + 24, (UNKNOWN_SIZE,))


def test_a_sum_over_unknown_axes_may_cost_nothing(graph):
    axes = tf.placeholder(tf.int32, [None])
    total = tf.reduce_sum(tf.placeholder(tf.float32, [4, 5]), axes, keepdims=True)
    total.set_shape([None, None])
    assert (root(total).flops, root(total).flops_at_least) == (None, 0)


@needs_tf2
def test_a_block_of_convnext(keras):  # noqa: F811
    def flops(batch):
        images = keras.Input((7, 7, 4), batch_size=batch)
        x = keras.layers.LayerNormalization()(keras.layers.DepthwiseConv2D(3)(images))
        x = keras.layers.Dense(4)(keras.layers.Dense(16, activation="gelu")(x))
        return root(keras.Model(images, x))

    assert flops(None).flops_at_least == flops(1).flops > 25 * 2 * 2 * 4 * 16


def test_what_gives_only_a_shape_is_not_counted(graph):
    x = tf.placeholder(tf.float32, [None, 4])
    y = tf.tanh(x)
    assert root(y + tf.zeros_like(tf.exp(x))).flops_at_least == 8
    assert root([y, tf.zeros_like(y)]).flops_at_least == 4


@needs_tf2
def test_a_masked_rnn(keras):  # noqa: F811
    def flops(batch):
        x = keras.Input((5, 4), batch_size=batch)
        return root(keras.Model(x, keras.layers.LSTM(2)(keras.layers.Masking()(x))))

    assert flops(None).flops_at_least == flops(1).flops_at_least > 5 * 2 * 6 * 8


def test_a_batch_from_a_dataset_whose_function_computes_with_its_argument(graph):
    def parse(number):
        return tf.cond(number > 2, lambda: tf.ones([3, 4]), lambda: tf.zeros([3, 4]))

    batches = tf.data.Dataset.range(9).map(parse).batch(2)
    result = dense(tf.data.make_one_shot_iterator(batches).get_next())
    assert root(result).flops_at_least == 3 * 24
