"""A script for `visualizable run`, which fails in a session."""

import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()


def embed(ids):
    table = tf.Variable(tf.ones([3, 2]))
    vectors = tf.gather(table, ids)
    return vectors


ids = tf.placeholder(tf.int32, [None])
total = tf.reduce_sum(embed(ids))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run(total, {ids: [1, 7]})
