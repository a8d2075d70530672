"""ResNet50 as Keras ships it, with random weights."""

import keras
import numpy as np

model = keras.applications.ResNet50(weights=None)
model.predict(np.zeros((1, 224, 224, 3)), verbose=0)
