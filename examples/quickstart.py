"""Two decorated functions, and their graph written for TensorBoard."""

import tensorflow.compat.v1 as tf

from visualizable import vfun


@vfun
def layer(x):
    weights = tf.Variable(tf.random_normal([4, 2]))
    bias = tf.Variable(tf.zeros([2]))
    product = tf.matmul(x, weights)
    logits = product + bias
    return logits


@vfun
def squared_error(logits, labels):
    error = logits - labels
    squared = tf.square(error)
    loss = tf.reduce_mean(squared)
    return loss


def build():
    x = tf.placeholder(tf.float32, [None, 4], name="x")
    labels = tf.placeholder(tf.float32, [None, 2], name="labels")
    return squared_error(layer(x), labels)


if __name__ == "__main__":
    with tf.Graph().as_default() as graph:
        loss = build()
        tf.summary.FileWriter("logs/quickstart", graph).close()
    print(f"The loss is {loss.op.name}. To see the graph, run: tensorboard --logdir logs")
