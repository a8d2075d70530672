"""Prints the table and the schedule of a small CNN, and saves its pages."""

import numpy as np
import tensorflow.compat.v1 as tf

import visualizable as vz


def conv(x, channels):
    kernel = tf.Variable(tf.random.normal([5, 5, int(x.shape[-1]), channels], stddev=0.1))
    bias = tf.Variable(tf.zeros([channels]))
    features = tf.nn.conv2d(x, kernel, 1, "SAME")
    shifted = tf.nn.bias_add(features, bias)
    active = tf.nn.relu(shifted)
    pooled = tf.nn.max_pool2d(active, 2, 2, "VALID")
    return pooled


def cnn(images):
    low = conv(images, 32)
    high = conv(low, 64)
    flat = tf.reshape(high, [-1, 7 * 7 * 64])
    weights = tf.Variable(tf.random.normal([7 * 7 * 64, 10], stddev=0.01))
    logits = tf.matmul(flat, weights)
    return tf.nn.softmax(logits)


def rings(count):
    """Pictures of 28 by 28 pixels."""
    distance = np.hypot(*np.mgrid[-14:14, -14:14])
    return np.float32([np.cos(distance / (1 + n / 4)) for n in range(count)])[..., None]


if __name__ == "__main__":
    images = rings(32)
    print(vz.tabulate(cnn, images, compute_flops=True))
    vz.explore(cnn, images).save("logs/explorer.html")
    schedule = vz.schedule(cnn, images, xla=True)
    schedule.save("logs/schedule.html")
    print(schedule)
    print("Open logs/explorer.html and logs/schedule.html in a browser.")
