"""A variational autoencoder in Keras, with a training step of its own."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers


class Sampler(layers.Layer):
    def call(self, mean, log_variance):
        noise = tf.random.normal(tf.shape(mean))
        return mean + tf.exp(log_variance / 2) * noise


def make_encoder():
    pixels = keras.Input((784,))
    hidden = layers.Dense(256, activation="relu")(pixels)
    mean = layers.Dense(8)(hidden)
    log_variance = layers.Dense(8)(hidden)
    return keras.Model(pixels, (mean, log_variance))


def make_decoder():
    code = keras.Input((8,))
    hidden = layers.Dense(256, activation="relu")(code)
    logits = layers.Dense(784)(hidden)
    return keras.Model(code, logits)


def divergence(mean, log_variance):
    terms = tf.square(mean) + tf.exp(log_variance) - log_variance - 1
    return tf.reduce_sum(terms, -1) / 2


def reconstruction(images, logits):
    errors = tf.nn.sigmoid_cross_entropy_with_logits(images, logits)
    return tf.reduce_sum(errors, -1)


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder, self.sampler, self.decoder = make_encoder(), Sampler(), make_decoder()
        self.tracker = keras.metrics.Mean(name="mean_loss")

    def train_step(self, images):
        with tf.GradientTape() as tape:
            mean, log_variance = self.encoder(images)
            code = self.sampler(mean, log_variance)
            logits = self.decoder(code)
            loss = tf.reduce_mean(reconstruction(images, logits) + divergence(mean, log_variance))
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        self.tracker.update_state(loss)
        return {"loss": self.tracker.result()}


model = VAE()
model.compile("adam")
model.fit(np.zeros((8, 784), "float32"), batch_size=8, verbose=0)
