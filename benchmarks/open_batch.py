"""The FLOPs of ten `keras.applications` models with an open batch size, and with a batch of 1."""

from __future__ import annotations

import keras
from common import announce

import visualizable as vz

SIZES = {
    "ConvNeXtTiny": 224,
    "DenseNet121": 224,
    "EfficientNetB0": 224,
    "EfficientNetV2B0": 224,
    "InceptionV3": 299,
    "MobileNetV2": 224,
    "MobileNetV3Small": 224,
    "NASNetMobile": 224,
    "ResNet50": 224,
    "Xception": 299,
}


def flops(name: str, batch: int | None) -> int | None:
    images = keras.Input((SIZES[name], SIZES[name], 3), batch_size=batch)
    model = getattr(keras.applications, name)(weights=None, input_tensor=images)
    whole = vz.summarize(model, compute_flops=True).rows[0]
    return whole.flops_at_least if batch is None else whole.flops


if __name__ == "__main__":
    announce()
    found = {name: (flops(name, None), flops(name, 1)) for name in SIZES}
    for name, (open_batch, one) in found.items():
        print(f"{name}: {open_batch:,} with an open batch, {one:,} with a batch of 1")
    if any(open_batch != one for open_batch, one in found.values()):
        raise SystemExit("The FLOPs differ.")
