"""This module imports TensorFlow for a command, without what that import prints."""

from __future__ import annotations

import os
import sys

from visualizable._tensorflow.installation import require_supported


def import_tensorflow() -> None:
    """Import and check TensorFlow. Nothing reaches stderr, where an error should stand alone."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            require_supported()
            from . import commands  # noqa: F401  (TensorFlow loads some parts only at first use.)

            sys.stderr.flush()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
