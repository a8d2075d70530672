"""A small classifier that trains, saves and restores.

It saves under the keys that the undecorated code used, so either version reads the checkpoint.
"""

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable import original_var_list, vclass, vfun

LOGDIR = "logs/classifier"


@vclass
class Dense:
    def __init__(self, inputs, outputs):
        self.weights = tf.Variable(tf.random_normal([inputs, outputs], stddev=inputs**-0.5))
        self.bias = tf.Variable(tf.zeros([outputs]))

    def __call__(self, x):
        product = tf.matmul(x, self.weights)
        out = product + self.bias
        return out


@vclass
class Classifier:
    def __init__(self):
        self.hidden = Dense(2, 32)
        self.head = Dense(32, 2)

    def __call__(self, points):
        features = tf.nn.relu(self.hidden(points))
        return self.head(features)


@vfun
def training(logits, labels):
    errors = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    loss = tf.reduce_mean(errors)
    step = tf.train.AdamOptimizer(0.03).minimize(loss)
    return step


@vfun
def evaluation(logits, labels):
    guesses = tf.argmax(logits, 1)
    correct = tf.equal(guesses, labels)
    accuracy = tf.reduce_mean(tf.cast(correct, tf.float32))
    return accuracy


def build():
    tf.set_random_seed(0)
    points = tf.placeholder(tf.float32, [None, 2], name="points")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    logits = Classifier()(points)
    return training(logits, labels), evaluation(logits, labels)


def rings(seed):
    """Points, and whether each lies outside a circle."""
    points = np.random.RandomState(seed).normal(size=(512, 2))
    return {"points:0": points, "labels:0": np.hypot(*points.T) > 1.2}


def main():
    with tf.Graph().as_default(), tf.Session() as session:
        step, accuracy = build()
        session.run(tf.global_variables_initializer())
        for seed in range(1, 200):
            session.run(step, rings(seed))
        print(f"trained:  accuracy {session.run(accuracy, rings(0)):.3f}")
        tf.summary.FileWriter(LOGDIR, session.graph).close()
        checkpoint = tf.train.Saver(original_var_list()).save(session, f"{LOGDIR}/model")

    with tf.Graph().as_default(), tf.Session() as session:
        _, accuracy = build()
        tf.train.Saver(original_var_list()).restore(session, checkpoint)
        print(f"restored: accuracy {session.run(accuracy, rings(0)):.3f}")


if __name__ == "__main__":
    main()
