"""A small graph with something for each of Grappler's passes to do."""

import numpy as np
import tensorflow.compat.v1 as tf

IMAGES = np.ones([4, 32, 32, 3], "float32")
XLA_WRITES_LOOPS = tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 22)


def net(images):
    kernel = tf.Variable(tf.fill([3, 3, 3, 16], 0.01))
    bias = tf.Variable(tf.zeros([16]))
    features = tf.nn.conv2d(images, kernel, 1, "SAME")
    shifted = tf.nn.bias_add(features, bias)
    active = tf.nn.relu(shifted)
    scale = tf.constant(2.0) * tf.constant(3.0)
    grown = tf.exp(active)
    twin = tf.exp(active)
    total = grown + twin
    root = tf.sqrt(total)
    ratio = total / root
    unused = tf.sin(images)
    scaled = ratio * scale
    return scaled
