"""The program that wrote the sample checkpoints, from `train`."""

import tensorflow.compat.v1 as tf

from visualizable import vclass, vfun


@vfun
def layer(x):
    w = tf.Variable(1.0)
    return x * w


@vclass
class Net:
    def __init__(self):
        self.bias = tf.Variable(0.0)
        self.loss = layer(layer(tf.get_variable("scale", [], tf.float32))) + self.bias


@vfun
def train():
    net = Net()
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(net.loss)


@vfun
def sample():
    net = Net()
    return net.loss


@vfun
def head(x):
    w = tf.Variable(1.0, name="w")
    b = tf.Variable(0.0)
    return x * w + b


@vfun
def gan():
    """It has named variables, some numbered, and scopes of the user's. It wrote `*-named`."""
    g_w = tf.Variable(1.0, name="g_w")
    with tf.variable_scope("target"):
        x = head(head(g_w * tf.get_variable("scale", [], tf.float32)))
        offset = tf.Variable(0.0)
    tf.train.ExponentialMovingAverage(0.9).apply([g_w, offset])
    with tf.variable_scope("train"):
        tf.train.AdamOptimizer().minimize(head(x + offset), tf.train.get_or_create_global_step())
