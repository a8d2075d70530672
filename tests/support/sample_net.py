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
