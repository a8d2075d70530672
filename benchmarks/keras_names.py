"""How many layers of Keras models lead to the line that wired them, and which blocks are boxes."""

from __future__ import annotations

import importlib
import runpy
import sys
from types import FrameType
from typing import Any, Callable

from common import ROOT, announce, tf  # isort: skip

import numpy as np

import visualizable as vz


def wiring_lines(build: Callable[[], Any], files: str) -> list[Any]:
    """Build a model with no record, and list the line in `files` that called each of its layers."""
    lines: dict[int, tuple[str, int]] = {}

    def profile(frame: FrameType | None, event: str, argument: Any) -> None:
        if event == "call" and frame and frame.f_code.co_name == "__call__":
            layer = frame.f_locals.get("self")
            while frame and files not in frame.f_code.co_filename:
                frame = frame.f_back
            if frame and hasattr(layer, "get_weights"):
                lines[id(layer)] = frame.f_code.co_filename, frame.f_lineno

    sys.setprofile(profile)
    try:
        model = build()
    finally:
        sys.setprofile(None)
    return [lines[id(layer)] for layer in model.layers[1:]]


def measure(label: str, build: Callable[[], Any], files: str) -> None:
    expected = wiring_lines(build, files)
    with vz.record():
        model = build()
    view = vz.view(model, np.ones((1, *model.input_shape[1:]), "f"))
    by_layer = {node.live.split("/")[1]: node for node in view._facts.nodes if "/" in node.live}
    right, blocks = 0, []
    for layer, (file, line) in zip(model.layers[1:], expected):
        node = by_layer[layer.name]
        origin = view.where(node.name)
        right += origin.file == file and 0 <= line - origin.line <= origin.code.count("\n")
        if type(layer).__name__ == "Add":
            blocks.append(node.name.rsplit("/", 2)[0])
    boxed = sum("/" in block and blocks.count(block) == 1 for block in blocks)
    print(f"{label}: {right} of {len(expected)} layers have their line, ", end="")
    print(f"{boxed} of {len(blocks)} residual blocks are a box")


if __name__ == "__main__":
    announce()
    build_unet = runpy.run_path(str(ROOT / "examples" / "keras_unet.py"))["build_unet"]
    is_old = tf.__version__.startswith("1.")
    for package in ("tensorflow.keras", "keras") if is_old else ("tf_keras", "keras"):
        keras = importlib.import_module(package)
        build_unet.__globals__.update(keras=keras, layers=keras.layers)
        measure(f"{package}, U-Net", build_unet, "keras_unet.py")
        for name, file in (("ResNet50", "resnet"), ("MobileNetV2", "mobilenet_v2")):
            application = getattr(keras.applications, name)
            measure(f"{package}, {name}", lambda: application(weights=None), f"applications/{file}")  # noqa: B023
