"""A small training graph with something for each gesture of the explorer."""

import numpy as np
import tensorflow.compat.v1 as tf

import visualizable as vz

FEED = np.arange(8, dtype="float32").reshape(2, 4) / 8


def block(x):
    w = tf.Variable(tf.random.normal([4, 4], seed=1))
    product = tf.matmul(x, w)
    activated_with_a_long_name = tf.tanh(product)
    return activated_with_a_long_name


def head(x):
    scale = tf.constant([1.0, 2.0, 3.0, 4.0])
    with tf.device("/cpu:0"):
        scaled = x * scale
    loss = tf.reduce_sum(scaled)  # </script><img src=x onerror="console.error('ran')">
    return loss


def model(x):
    for _ in range(12):
        x = block(x)
    return head(x)


def training():
    """The input, the loss and the step."""
    with vz.record(), tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [2, 4])
        loss = model(x)
        step = tf.train.AdamOptimizer(0.1).minimize(loss)
        tf.constant("</script><img src=x onerror=\"console.error('ran')\">", name="text")
        tf.global_variables_initializer()
    return x, loss, step
