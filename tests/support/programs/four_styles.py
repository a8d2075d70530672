"""Flax's example model, in each way of writing it: two blocks of dense, batch norm and dropout."""

import tensorflow.compat.v1 as tf

import visualizable as vz


def linear(x, size):
    kernel = tf.Variable(tf.random.normal([int(x.shape[-1]), size]))
    bias = tf.Variable(tf.zeros([size]))
    return tf.matmul(x, kernel) + bias


def batch_norm(x):
    size = int(x.shape[-1])
    scale, offset = tf.Variable(tf.ones([size])), tf.Variable(tf.zeros([size]))
    mu = tf.Variable(tf.zeros([size]), trainable=False)
    sigma = tf.Variable(tf.ones([size]), trainable=False)
    return tf.nn.batch_normalization(x, mu, sigma, offset, scale, 1e-5)


def block(x, size):
    return tf.nn.relu(tf.nn.dropout(batch_norm(linear(x, size)), rate=0.2))


def functions(x):
    return block(block(x, 128), 10)


def classes(base, decorate):
    @decorate
    class Linear(base):
        def __init__(self, before, size):
            super().__init__()
            self.kernel = tf.Variable(tf.random.normal([before, size]))
            self.bias = tf.Variable(tf.zeros([size]))

        def __call__(self, x):
            return tf.matmul(x, self.kernel) + self.bias

    @decorate
    class BatchNorm(base):
        def __init__(self, size):
            super().__init__()
            self.scale, self.offset = tf.Variable(tf.ones([size])), tf.Variable(tf.zeros([size]))
            self.mean = tf.Variable(tf.zeros([size]), trainable=False)
            self.var = tf.Variable(tf.ones([size]), trainable=False)

        def __call__(self, x):
            return (x - self.mean) / tf.sqrt(self.var + 1e-5) * self.scale + self.offset

    @decorate
    class Block(base):
        def __init__(self, before, size):
            super().__init__()
            self.linear = Linear(before, size)
            self.bn = BatchNorm(size)

        def __call__(self, x):
            return tf.nn.relu(tf.nn.dropout(self.bn(self.linear(x)), rate=0.2))

    @decorate
    class Foo(base):
        def __init__(self):
            super().__init__()
            self.block1 = Block(32, 128)
            self.block2 = Block(128, 10)

        def __call__(self, x):
            return self.block2(self.block1(x))

        def encode(self, x):
            return self.block1(x)

    return Foo()


def vclasses():
    return classes(object, vz.vclass)


def modules():
    return classes(tf.Module, lambda cls: cls)


def keras_model(keras=None):
    keras = keras or tf.keras
    layers = keras.layers

    def block(size, name):
        parts = [layers.Dense(size), layers.BatchNormalization(), layers.Dropout(0.2)]
        return keras.Sequential(parts, name=name)

    return keras.Sequential([block(128, "block1"), block(10, "block2")])
