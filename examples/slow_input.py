"""Train a small network behind a slow input pipeline, for the profile to point at.

visualizable run --profile examples/slow_input.py
visualizable run --profile examples/slow_input.py --parallel
"""

import sys
import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()


def read_image(index):
    time.sleep(0.002)  # This stands for a slow disk.
    return np.random.RandomState(index).rand(32, 32, 3).astype(np.float32)


def load(index):
    image = tf.numpy_function(read_image, [index], tf.float32)
    return tf.reshape(image, [32, 32, 3]), index % 10


def model(images):
    kernel = tf.get_variable("kernel", [3, 3, 3, 16])
    features = tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME"))
    pooled = tf.nn.max_pool2d(features, 4, 4, "VALID")
    weights = tf.get_variable("weights", [8 * 8 * 16, 10])
    return tf.matmul(tf.reshape(pooled, [-1, 8 * 8 * 16]), weights)


readers = 16 if "--parallel" in sys.argv else None
dataset = tf.data.Dataset.range(10_000).map(load, num_parallel_calls=readers).batch(32).prefetch(1)
images, labels = tf.data.make_one_shot_iterator(dataset).get_next()
loss = tf.losses.sparse_softmax_cross_entropy(labels, model(images))
train = tf.train.AdamOptimizer().minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(20):
        session.run(train)
