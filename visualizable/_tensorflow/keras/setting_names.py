"""The names of the training settings that a log stores. Reading them needs no TensorFlow."""

from __future__ import annotations

from typing import Dict, Optional

Settings = Dict[str, Optional[str]]  # A value that is not known is None.

CODE = "<code>"  # This begins the last part of the name of a digest of the user's code.
PIPELINE = "input pipeline"


def numbered(name: str, number: int) -> str:
    """Name one of several settings of a kind: `loss`, `loss 2` and so on."""
    return name if number == 1 else f"{name} {number}"
