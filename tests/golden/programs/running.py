"""What runs a graph: `find_nan`, `watch` and `schedule`."""

import numpy as np
import pin
import tensorflow.compat.v1 as tf

import visualizable as vz

tf.disable_v2_behavior()


def entropy(p):
    logs = tf.log(p)
    return -tf.reduce_sum(p * logs)


def net(x):
    scale = tf.constant(2.0) * 3.0
    first = tf.tanh(x * scale)
    twin = tf.tanh(x * scale)
    unused = tf.exp(x)
    return first + twin


pin.text("all", "find_nan", vz.find_nan(entropy, np.float32([0.5, 0.5, 0])))
pin.text("all", "find_nan, all finite", vz.find_nan(entropy, np.float32([0.5, 0.5])))

with vz.record():
    points = tf.placeholder(tf.float32, [2], name="points")
    weights = tf.Variable([1.0, 2.0])
    squares = tf.square(points * weights)
    distance = tf.sqrt(squares)
    loss = tf.reduce_mean(distance)
    train = tf.train.GradientDescentOptimizer(0.125).minimize(loss)

for title, last in ("a finite run", [1, 1]), ("a bad gradient", [1, 0]):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        try:
            with vz.watch(nan=True) as watched:
                for batch in [1, 2], [2, 1], last:
                    session.run([loss, train], {points: batch})
        except Exception as error:
            pin.text("all", f"watch of {title} raises {type(error).__name__}", error)
        pin.text("all", f"watch of {title}", watched)

pin.text("all", "schedule", pin.without_times(vz.schedule(net, np.ones([2, 4], "float32"))))
