"""The backend of the imported Keras, if it is not TensorFlow. Neither is imported for this."""

from __future__ import annotations

import sys


def other_backend() -> str | None:
    """Say which other backend the imported Keras has and what to do, or return None."""
    backend = getattr(getattr(sys.modules.get("keras"), "backend", None), "backend", None)
    if backend is None or backend() == "tensorflow":
        return None
    return (
        f"Keras runs on {backend()} here, and only TensorFlow's graphs can be viewed; "
        "set KERAS_BACKEND=tensorflow before Keras is imported"
    )
