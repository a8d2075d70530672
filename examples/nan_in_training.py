"""A script whose weights turn to NaN, although its loss looks fine at that step.

visualizable run --nan examples/nan_in_training.py
"""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

points = np.random.RandomState(0).rand(100, 16, 2, 3).astype("float32")
points[41, 5, 1] = points[41, 5, 0]  # One pair has the same point twice.

pairs = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensor_slices(points)).get_next()
weights = tf.Variable(tf.random_normal([3, 4], seed=0))
gap = tf.matmul(pairs[:, 0] - pairs[:, 1], weights)
squares = tf.reduce_sum(gap * gap, axis=1)
distance = tf.sqrt(squares)
loss = tf.reduce_mean(tf.abs(distance - 1))
train = tf.train.AdamOptimizer().minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(100):
        session.run([loss, train])
