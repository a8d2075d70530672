"""Which statements that make ops are stored with all their strings."""

import pytest

from visualizable._graph.view.sharing.op_statements import is_only_for_ops

FILE = """
import numpy as np, os, helper
import tensorflow.compat.v1 as v1
from keras.layers import Dense
slim = v1.contrib.slim
"""


@pytest.mark.parametrize(
    "code",
    [
        "y = v1.layers.dense(x, 4, kernel_initializer='he_normal')",
        "model.add(Dense(4, activation='relu'))",
        "y = slim.conv2d(helper.scale(x), scope='c{}'.format(i))",
        "y = tf.constant(np.load('w.npy')) * scales['w'] + len('abc')",
        "with v1.variable_scope(f'h{i}'):",
        "elif v1.equal(x, 'a'):",
    ],
)
def test_whole(code):
    assert is_only_for_ops(code, FILE)


@pytest.mark.parametrize(
    "code",
    [
        "y = v1.constant(load(url, token='a'))",
        "y = v1.constant(helper.load({'key': b'a'}))",
        "y = v1.constant(load(f'a{key}'), name=os.environ.get(name))",
        "y = v1.constant(load('a{}'.format(key)))",
        "data = v1.data.Dataset.from_generator(lambda: batches('a'), v1.float32)",
        "settings = dict(token='a', w=v1.Variable(1.0))",
        "def build(token='a', start=v1.zeros(1)):",
        "v1.Session().run(v1.abs(x), {words: 'a'})",
        "y = v1.abs(x); token = 'a'",
        "if token == 'a': y = v1.abs(x)",
        "y = v1.abs(",
    ],
)
def test_blanked(code):
    assert not is_only_for_ops(code, FILE)
