"""A script for `visualizable run --nan`, whose third step has a bad gradient."""

import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

points = tf.placeholder(tf.float32, [2])
weights = tf.Variable([1.0, 2.0])
distance = tf.sqrt(tf.square(points * weights))
loss = tf.reduce_mean(distance)
train = tf.train.GradientDescentOptimizer(0.125).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for batch in [1, 2], [2, 1], [1, 0]:
        session.run([loss, train], {points: batch})
