"""A Keras classifier of rows with five numbers and five categories."""

import keras
import numpy as np
from keras import layers

NUMBERS = ["age", "income", "debt", "tenure", "visits"]
CATEGORIES = {"city": 300, "job": 40, "plan": 4, "device": 12, "channel": 6}

numbers = {name: keras.Input((1,), name=name) for name in NUMBERS}
categories = {name: keras.Input((), dtype="int32", name=name) for name in CATEGORIES}
embedded = [
    layers.Embedding(size, 8, name=f"{name}_vector")(categories[name])
    for name, size in CATEGORIES.items()
]
features = layers.Concatenate()([*numbers.values(), *embedded])
scaled = layers.BatchNormalization()(features)
hidden = layers.Dense(64, activation="relu")(scaled)
narrow = layers.Dense(16, activation="relu")(hidden)
leaves = layers.Dense(1, activation="sigmoid")(narrow)
model = keras.Model({**numbers, **categories}, leaves, name="churn")

model.compile("adam", "binary_crossentropy")
rows = {name: np.ones((8, 1), "float32") for name in NUMBERS}
rows.update({name: np.ones(8, "int32") for name in CATEGORIES})
model.fit(rows, np.ones((8, 1)), batch_size=8, verbose=0)
