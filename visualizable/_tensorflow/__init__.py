"""This package holds every hook, private name and version difference of TensorFlow."""

import importlib.util
import sys

if "tensorflow" not in sys.modules and importlib.util.find_spec("tensorflow") is None:
    raise ImportError(
        "visualizable needs TensorFlow 1.15 or 2.x, and none is installed. Run:\n"
        f"    {sys.executable} -m pip install tensorflow"
    )
