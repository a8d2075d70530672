"""A plain Keras script that knows nothing of visualizable.

visualizable run examples/keras_unet.py
"""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers


def double_conv(x, filters):
    x = layers.Conv2D(filters, 3, padding="same", activation="relu")(x)
    return layers.Conv2D(filters, 3, padding="same", activation="relu")(x)


def residual(x, filters):
    change = double_conv(x, filters)
    return layers.add([x, change])


def build_unet():
    image = keras.Input((32, 32, 3))
    skip1 = layers.Conv2D(8, 3, padding="same", activation="relu")(image)
    down1 = layers.MaxPooling2D()(skip1)
    skip2 = layers.Conv2D(16, 3, padding="same", activation="relu")(down1)
    down2 = layers.MaxPooling2D()(skip2)
    middle = residual(down2, 16)
    up2 = layers.UpSampling2D()(middle)
    joined2 = layers.concatenate([up2, skip2])
    up1 = layers.Conv2DTranspose(8, 2, strides=2)(joined2)
    joined1 = layers.concatenate([up1, skip1])
    mask = layers.Conv2D(1, 1, activation="sigmoid")(joined1)
    return keras.Model(image, mask)


if __name__ == "__main__":
    unet = build_unet()
    unet.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    images = np.random.rand(16, 32, 32, 3).astype("float32")
    unet.fit(images, (images[..., :1] > 0.5).astype("float32"), batch_size=8, verbose=2)
