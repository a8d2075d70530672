"""VGG-11 with weight decay, in the style of TensorFlow 1."""

import numpy as np
import tensorflow.compat.v1 as tf


def parameters(shape):
    weights = tf.get_variable("weights", shape)
    tf.add_to_collection("weights", weights)
    return weights, tf.get_variable("biases", shape[-1:])


def conv(x, filters, name):
    with tf.variable_scope(name):
        weights, biases = parameters([3, 3, x.shape[-1], filters])
        return tf.nn.relu(tf.nn.conv2d(x, weights, 1, "SAME") + biases)


def dense(x, units, name, activation=tf.nn.relu):
    with tf.variable_scope(name):
        weights, biases = parameters([x.shape[-1], units])
        return activation(x @ weights + biases)


def vgg(x):
    stages = [[64], [128], [256, 256], [512, 512], [512, 512]]
    for stage, widths in enumerate(stages, 1):
        for number, filters in enumerate(widths, 1):
            x = conv(x, filters, f"conv{stage}_{number}")
        x = tf.nn.max_pool2d(x, 2, 2, "SAME", name=f"pool{stage}")
    features = tf.reshape(x, [-1, 512])
    hidden = dense(features, 512, "fc6")
    return dense(hidden, 10, "fc7", tf.identity)


def main():
    images = tf.placeholder(tf.float32, [None, 32, 32, 3])
    labels = tf.placeholder(tf.int32, [None])
    logits = vgg(images)
    errors = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    weight_decay = 5e-4 * tf.add_n([tf.nn.l2_loss(w) for w in tf.get_collection("weights")])
    loss = tf.reduce_mean(errors) + weight_decay
    train_op = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(train_op, {images: np.zeros((2, 32, 32, 3)), labels: [0, 1]})


if __name__ == "__main__":
    tf.disable_eager_execution()
    main()
