"""This package holds every hook, private name and version difference of TensorFlow."""

import importlib.util
import re
import sys

from .._errors import VisualizableError

if "tensorflow" not in sys.modules and importlib.util.find_spec("tensorflow") is None:
    raise ImportError(
        "visualizable needs TensorFlow 1.15 or 2.x, and none is installed. Run:\n"
        f"    {sys.executable} -m pip install tensorflow"
    )

_OLDEST = (1, 15)


def require_supported() -> None:
    """Import TensorFlow, and raise an error if it is older than this package supports."""
    import tensorflow

    version = getattr(tensorflow, "__version__", "")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if numbers and numbers < _OLDEST:
        raise VisualizableError(f"TensorFlow 1.15 or 2.x is needed, but {version} is installed.")
