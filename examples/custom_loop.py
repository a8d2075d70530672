"""A custom training loop with no `tf.function`: `visualizable run examples/custom_loop.py`."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

features = np.random.rand(256, 8).astype("float32")
classes = (features.sum(axis=1) > 4).astype("int64")
batches = tf.data.Dataset.from_tensor_slices((features, classes)).batch(32)

hidden = keras.layers.Dense(16, activation="relu")
head = keras.layers.Dense(2)
optimizer = keras.optimizers.Adam(0.01)
accuracy = keras.metrics.SparseCategoricalAccuracy()


def classify(x):
    h = hidden(x)
    if h.numpy().max() > 0.1:  # No `tf.function` could trace this.
        h = h / tf.reduce_max(h)
    return head(h)


for epoch in range(5):
    accuracy.reset_state()
    for x, labels in batches:
        with tf.GradientTape() as tape:
            logits = classify(x)
            errors = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            loss = tf.reduce_mean(errors)
        weights = hidden.trainable_weights + head.trainable_weights
        gradients = tape.gradient(loss, weights)
        optimizer.apply_gradients(zip(gradients, weights))
        accuracy.update_state(labels, logits)
    print(f"epoch {epoch}: accuracy {float(accuracy.result()):.2f}")
