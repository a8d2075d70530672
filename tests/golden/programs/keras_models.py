"""A functional and a Sequential model, in the Keras that the argument names."""

import importlib
import random
import sys

import numpy as np
import pin
import tensorflow.compat.v2 as tf

import visualizable as vz

keras = tf.keras if sys.argv[1] == "tf.keras" else importlib.import_module(sys.argv[1])
layers = keras.layers
random.seed(0)
np.random.seed(0)


def residual(x):
    branch = layers.Conv2D(2, 3, padding="same", activation="relu")(x)
    return layers.Add()([x, branch])


def functional():
    image = keras.Input([4, 4, 2])
    features = residual(image)
    pooled = layers.GlobalAveragePooling2D()(features)
    logits = layers.Dense(3, name="head")(pooled)
    return keras.Model(image, logits)


def sequential(units, rate):
    model = keras.Sequential([layers.Dense(units, activation="relu", input_shape=[4])])
    model.add(layers.Dropout(rate))
    model.add(layers.Dense(2))
    return model


with vz.record():
    wired = functional()
    stacked = sequential(8, 0.1)
    edited = sequential(6, 0.5)

for log, model, shape in ("functional", wired, [1, 4, 4, 2]), ("sequential", stacked, [1, 4]):
    view = vz.view(model, tf.TensorSpec(shape))
    view.write(log)
    pin.view_ops(log, view)
    pin.live_table(log, model, tf.TensorSpec(shape))
    pin.formats(log, f"table {log} --flops", "text", "csv")
    pin.page(log, f"explore {log}")
pin.text("sequential", "diff", vz.diff(stacked, edited))
